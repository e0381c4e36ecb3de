from dataclasses import dataclass

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import check_between, check_count
from passband.filters.support import Basis


@dataclass(frozen=True)
class Cayley(Basis):
    """CayleyNet: 1, then ``cos kθ`` and ``-sin kθ`` for k = 1..order.

    ``θ = atan2(-1, hλ) - atan2(1, hλ)``. A larger zoom h spends the curves on lower frequencies.
    """

    h: float = 1.0
    order: int = 3

    name = "cayleynet"

    def __post_init__(self) -> None:
        check_between("h", self.h, 0, np.inf)
        check_count("order", self.order, 0, 128)

    @property
    def parts(self) -> list[str]:
        waves = [f"{wave}{k}" for k in range(1, self.order + 1) for wave in ("cos", "sin")]
        return ["const", *waves]

    def shapes(self, x: Array) -> Array:
        theta = np.arctan2(-1, self.h * x) - np.arctan2(1, self.h * x)
        curves = [np.ones_like(x)]
        for k in range(1, self.order + 1):
            curves += [np.cos(k * theta), -np.sin(k * theta)]
        return np.array(curves)
