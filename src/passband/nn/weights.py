"""How passband's own layers start."""

import math

import torch
from torch import Tensor


@torch.no_grad()
def initialize(weight: Tensor, bias: Tensor | None) -> None:
    """Glorot's uniform range for each ``(in, out)`` matrix, as in PyG, and a bias of zero."""
    bound = math.sqrt(6 / sum(weight.shape[-2:]))
    weight.uniform_(-bound, bound)
    if bias is not None:
        bias.zero_()
