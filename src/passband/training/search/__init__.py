"""The model "auto": the advisor's design, then a search on validation."""
