from dataclasses import dataclass

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import check_between
from passband.designs.base.design import Basis


@dataclass(frozen=True)
class Heat(Basis):
    """The heat kernel ``exp(-time·λ)``. One support."""

    time: float = 1.0

    name = "heat"

    def __post_init__(self) -> None:
        check_between("time", self.time, 0, np.inf)

    def shapes(self, x: Array) -> Array:
        return np.exp(-self.time * x)[None]
