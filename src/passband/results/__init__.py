"""Plain result classes, and their JSON."""
