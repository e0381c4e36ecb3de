from dataclasses import dataclass

from passband.designs.base.aggregation import Aggregation
from passband.designs.base.design import DefaultNetwork


@dataclass(frozen=True)
class Neighbours(Aggregation):
    """``C = D^-1/2 A D^-1/2 = I - L``, applied once and followed by an MLP.

    A node's own features play no part. That suits nodes that are known by what they link to, so the
    advisor ranks it where direction helps.
    """

    name = "neighbours"
    degree_powers = (-0.5, -0.5)
    network = DefaultNetwork("once")
