from dataclasses import dataclass

from passband.designs.base.aggregation import Aggregation


@dataclass(frozen=True)
class GCN(Aggregation):
    """``C = (D+I)^-1/2 (A+I) (D+I)^-1/2``. On a p-regular graph, ``1 - λp/(p+1)``."""

    name = "gcn"
    self_loops = True
    degree_powers = (-0.5, -0.5)
    simplicity = {"node": 30, "graph": 30}
