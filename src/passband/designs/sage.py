from dataclasses import dataclass

import numpy as np

from passband.base.arrays import Array
from passband.designs.base.aggregation import Aggregation


@dataclass(frozen=True)
class SAGE(Aggregation):
    """GraphSAGE: ``I`` for the node itself, and ``D^-1 A`` for the mean of its neighbours.

    As in PyG, edge weights play no part.
    """

    name = "sage"
    uses_edge_weights = False
    degree_powers = (-1.0, 0.0)
    # It has no ``simplicity``, so the advisor ranks it only on request. Its surrogate is so like
    # ChebNet's that it wins by chance, on data where the trained network then does worse.

    @property
    def parts(self) -> list[str]:
        return ["self", "neighbours"]

    def mixing(self) -> Array:
        return np.eye(2)
