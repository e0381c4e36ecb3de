from typing import Unpack

from torch import Tensor

from passband.base.names import LayerMode
from passband.designs.cayley import Cayley
from passband.nn.spectral import LayerOptions, SpectralConv


class CayleyConv(SpectralConv):
    """CayleyNet: ``c_0 + 2 Re Σ_k c_k ((hλ - i)/(hλ + i))^k`` for k = 1..order, with h learned.

    It is ``SpectralConv`` on ``Cayley(h, order)``, and takes the same options. The cost is linear
    in the edges, and grows as ``√h``.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        order: int = 3,
        h: float = 1.0,
        *,
        mode: LayerMode = "full",
        bias: bool = True,
        **options: Unpack[LayerOptions],
    ) -> None:
        super().__init__(
            in_channels, out_channels, Cayley(h, order), mode=mode, bias=bias, **options
        )

    @property
    def h(self) -> Tensor:
        """The zoom as it stands."""
        return self.parts[0].log_zoom.exp()
