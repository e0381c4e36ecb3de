from dataclasses import dataclass

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import check_count
from passband.designs.base.basis import Basis


@dataclass(frozen=True)
class BSpline(Basis):
    """``count`` cubic B-splines on even, clamped knots over ``[0, λmax]``. They sum to one."""

    count: int = 6

    name = "bspline"
    relative = True

    def __post_init__(self) -> None:
        check_count("count", self.count, 4, 256)

    @property
    def parts(self) -> list[str]:
        return [f"B{k}" for k in range(self.count)]

    def shapes(self, x: Array) -> Array:
        from scipy.interpolate import BSpline as Spline  # A slow import that no other design needs.

        knots = np.pad(np.linspace(0, 1, self.count - 2), 3, mode="edge")
        return Spline(knots, np.eye(self.count), 3)(x).T
