"""Finding ``Σ C H W`` in any PyG layer, by running its own code on tensors that are computed late."""
