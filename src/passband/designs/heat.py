from dataclasses import dataclass

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import check_between
from passband.designs.base.basis import Basis
from passband.designs.base.design import DefaultNetwork


@dataclass(frozen=True)
class Heat(Basis):
    """The heat kernel ``exp(-time·λ)``. One support."""

    time: float = 1.0

    name = "heat"
    network = DefaultNetwork("shared")

    def __post_init__(self) -> None:
        check_between("time", self.time, 0, 1e12)

    def shapes(self, x: Array) -> Array:
        return np.exp(-self.time * x)[None]
