from typing import Any

import torch

from passband.base.errors import unknown_name
from passband.nn.spectral import MODES, SpectralConv


class SpectralFilter(SpectralConv):
    """``H' = Σ_s θ_s C_s H``: a learned curve that mixes no channels, as in BernNet and GPR-GNN.

    It is ``SpectralConv`` with the identity for its weight, and takes the same options. ``mode``
    is "shared" for one curve, or "channel" for a curve in each channel.
    """

    def __init__(self, channels: int, basis: Any, *, mode: str = "shared", **options: Any) -> None:
        if mode not in MODES[1:]:
            raise unknown_name("mode", mode, MODES[1:])
        options.setdefault("bias", False)
        super().__init__(channels, channels, basis, mode=mode, **options)
        del self.weight
        self.register_buffer("weight", torch.eye(channels), persistent=False)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        torch.nn.init.eye_(self.weight)
