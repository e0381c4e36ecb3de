from dataclasses import dataclass
from typing import Any

import numpy as np

from passband.base.arrays import Array, to_finite
from passband.base.errors import check_between, check_count
from passband.designs.base.basis import Basis

_CENTRES = (0.0, 0.5, 1.0, 1.5, 2.0)


@dataclass(frozen=True, init=False)
class BandPass(Basis):
    """A bank of Gaussians ``exp(-(λ - centre)² / 2 width²)``: ``BandPass(0.4, 1.6, width=0.1)``."""

    centres: tuple[float, ...] = _CENTRES
    width: float = 0.25

    name = "bandpass"

    def __init__(self, *centres: Any, width: float = 0.25) -> None:
        values = to_finite(centres or _CENTRES, "the centres").ravel().astype(float)
        check_count("the number of centres", len(values), 1, 256)
        check_between("width", width, 1e-12, 1e12)
        check_between("a centre", np.abs(values).max(), -1, 1e12)
        object.__setattr__(self, "centres", tuple(values.tolist()))
        object.__setattr__(self, "width", width)

    @property
    def parts(self) -> list[str]:
        return [f"at {centre:g}" for centre in self.centres]

    def shapes(self, x: Array) -> Array:
        return np.exp(-0.5 * (np.subtract.outer(self.centres, x) / self.width) ** 2)
