"""Results, and the ways to show and store them."""
