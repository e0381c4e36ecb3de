from dataclasses import dataclass

from passband.designs.base.aggregation import Aggregation


@dataclass(frozen=True)
class Mean(Aggregation):
    """``C = (D+I)^-1 (A+I)``: the mean over a node and its neighbours."""

    name = "mean"
    self_loops = True
    degree_powers = (-1.0, 0.0)
