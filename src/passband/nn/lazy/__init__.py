"""The general path: any PyG layer runs its own code, on tensors that put off the work."""
