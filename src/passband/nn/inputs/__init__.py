"""From what a layer is called with to checked, cached matrices."""
