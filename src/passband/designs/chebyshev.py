from dataclasses import dataclass

from passband.base.arrays import Array
from passband.base.errors import check_count
from passband.designs.base.basis import PolynomialBasis
from passband.designs.base.design import SearchRange
from passband.graph.series import shifted_steps


@dataclass(frozen=True)
class Chebyshev(PolynomialBasis):
    """ChebNet: ``Φ_k = T_k(2λ/λmax - 1)`` for k below ``terms``, with the graph's true λmax."""

    terms: int = 5

    name = "chebnet"
    relative = True
    simplicity = {"node": 70, "graph": 70}
    always_searched = ("node", "graph")
    search_ranges = {"terms": SearchRange(5, 2, 6)}

    def __post_init__(self) -> None:
        check_count("terms", self.terms, 1, 256)

    @property
    def parts(self) -> list[str]:
        return [f"T{k}" for k in range(self.terms)]

    def steps(self) -> Array:
        return shifted_steps(self.terms, 1)
