from dataclasses import dataclass

import numpy as np

from passband.base.arrays import Array
from passband.designs.base.design import PolynomialBasis


@dataclass(frozen=True)
class MLP(PolynomialBasis):
    """``C = I``: the graph is ignored."""

    name = "mlp"

    def steps(self) -> Array:
        return np.empty((0, 3))
