from dataclasses import dataclass
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.designs.base.basis import PolynomialBasis
from passband.designs.base.design import LayerFactory


@dataclass(frozen=True)
class MLP(PolynomialBasis):
    """``C = I``: the graph is ignored."""

    name = "mlp"
    uses_edge_weights = uses_graph = False
    simplicity = {"node": 10, "graph": 10}

    def steps(self) -> Array:
        return np.empty((0, 3))

    def layer(self, layers: LayerFactory) -> Any:
        return layers.dense()
