"""What a design is. A ``Basis`` is spectral: curves of λ. A ``SpatialSupport`` is matrices."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import DTypeLike

from passband.base.arrays import Array
from passband.graph.graph import Graph
from passband.graph.series import terms_at


@dataclass(frozen=True)
class Support(ABC):
    """A design: one or several supports ``C_s`` of the layer ``σ(Σ C_s H W_s)``."""

    name: ClassVar[str]

    @property
    def label(self) -> str:
        """The name, with the settings that differ from their defaults."""
        values = [(field, getattr(self, field.name)) for field in fields(self) if field.repr]
        settings = [
            f"{field.name}={value:{'g' if isinstance(value, float) else ''}}"
            for field, value in values
            if value != field.default
        ]
        return f"{self.name}({', '.join(settings)})" if settings else self.name

    @property
    def parts(self) -> list[str]:
        """A short name for each support. A design with a single support needs none."""
        return [""]


@dataclass(frozen=True)
class Basis(Support):
    """A spectral design, ``C_s = U diag(Φ_s(λ)) Uᵀ``."""

    relative: ClassVar[bool] = False
    """Whether the curves take ``λ / λmax`` in place of λ."""

    @abstractmethod
    def shapes(self, x: Array) -> Array:
        """The curves at a vector of λ, or of ``λ / λmax`` if ``relative``: ``(supports, m)``."""

    def curves(self, frequencies: Any, lambda_max: Any = 2.0) -> Array:
        """``Φ_s(λ)``, shape ``(supports, m)``. ``lambda_max`` may differ from λ to λ."""
        x = np.atleast_1d(np.asarray(frequencies, np.float64))
        # Without edges the combinatorial spectrum is all zero, and any scale will do.
        return self.shapes(x / np.where(lambda_max > 0, lambda_max, 1) if self.relative else x)


@dataclass(frozen=True)
class PolynomialBasis(Basis):
    """A basis whose terms start from the identity and grow by ``a·Lx + b·x + c·previous``."""

    @abstractmethod
    def steps(self) -> Array:
        """One row ``(a, b, c)`` for each term after the first."""

    def mixing(self) -> Array | None:
        """Each support as a sum of terms, ``(supports, terms)``. By default each term is one."""
        return None

    def shapes(self, x: Array) -> Array:
        terms, mixing = terms_at(self.steps(), x), self.mixing()
        return terms if mixing is None else mixing @ terms


class Operator(Protocol):
    """A square matrix that multiplies ``(nodes, lanes)`` panels."""

    @property
    def T(self) -> "Operator": ...

    def __matmul__(self, panel: Array) -> Array: ...


@dataclass(frozen=True)
class Draws:
    """One support on one graph: ``count`` equally likely matrices, each made on request."""

    matrix: Callable[[int], Operator]
    count: int = 1

    @classmethod
    def fixed(cls, matrix: Operator) -> "Draws":
        return cls(lambda _: matrix)


@dataclass(frozen=True)
class SpatialSupport(Support):
    """A design that is given by its matrices, with ``C[target, source]``."""

    local: ClassVar[bool] = True
    """Whether the matrices are sparse and never join two components."""

    @abstractmethod
    def on(self, graph: Graph, dtype: DTypeLike, seed: int) -> list[Draws]:
        """Each of the design's supports on this graph."""

    def draw_count(self, graph: Graph) -> int:
        return 1

    def theory(self, frequencies: Array, degree: float) -> Array | None:
        """The response on a regular graph of this degree, at normalized frequencies, if known."""
        return None
