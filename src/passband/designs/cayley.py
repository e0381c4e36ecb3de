from dataclasses import dataclass
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import check_between, check_count
from passband.designs.base.basis import Basis
from passband.designs.base.design import PartFactory


@dataclass(frozen=True)
class Cayley(Basis):
    """CayleyNet: 1, then ``cos kθ`` and ``-sin kθ`` for k = 1..order.

    ``θ = atan2(-1, hλ) - atan2(1, hλ)``. A larger zoom h spends the curves on lower frequencies.
    """

    h: float = 1.0
    order: int = 3

    name = "cayleynet"
    simplicity = {"node": 90, "graph": 90}
    # Its long series make a trial several times slower than any other design's.
    never_searched = ("node", "graph")

    def __post_init__(self) -> None:
        check_between("h", self.h, 0, 1e12)
        check_count("order", self.order, 0, 128)

    @property
    def parts(self) -> list[str]:
        waves = [f"{wave}{k}" for k in range(1, self.order + 1) for wave in ("cos", "sin")]
        return ["const", *waves]

    def shapes(self, x: Array) -> Array:
        return self.at_zoomed(self.h * x)

    def at_zoomed(self, zoomed: Any, xp: Any = np) -> Any:
        """The curves at ``hλ``. With ``xp=torch`` they are differentiable in h."""
        one = xp.ones_like(zoomed)
        theta = xp.arctan2(-one, zoomed) - xp.arctan2(one, zoomed)
        curves = [one]
        for k in range(1, self.order + 1):
            curves += [xp.cos(k * theta), -xp.sin(k * theta)]
        return xp.stack(curves)

    def part(self, parts: PartFactory) -> Any:
        return parts.zoomed_curves(self)
