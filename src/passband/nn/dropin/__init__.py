"""PyG's layers with a faster ``forward``."""
