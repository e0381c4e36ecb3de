from typing import Any, Unpack, get_args

import torch

from passband.base.errors import unknown_name
from passband.base.names import CurveMode
from passband.nn.spectral import LayerOptions, SpectralConv


class SpectralFilter(SpectralConv):
    """``H' = Σ_s θ_s C_s H``: a learned curve that mixes no channels, as in BernNet and GPR-GNN.

    It is ``SpectralConv`` with the identity for its weight, and takes the same options. ``mode``
    is "shared" for one curve, or "channel" for a curve in each channel.
    """

    def __init__(
        self,
        channels: int,
        basis: Any,
        *,
        mode: CurveMode = "shared",
        bias: bool = False,
        **options: Unpack[LayerOptions],
    ) -> None:
        if mode not in get_args(CurveMode):
            raise unknown_name("mode", mode, get_args(CurveMode))
        super().__init__(channels, channels, basis, mode=mode, bias=bias, **options)
        del self.weight
        self.register_buffer("weight", torch.eye(channels), persistent=False)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        torch.nn.init.eye_(self.weight)
