"""What a design states about itself. Profiles, layers, training, the search and advice all ask."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, get_args

import numpy as np
from numpy.typing import DTypeLike

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.base.names import CurveMode, NetworkMode
from passband.graph import series
from passband.graph.graph import Graph
from passband.graph.lambda_max import lambda_max, member_lambda_max, upper_bound
from passband.graph.laplacians import NORMALIZED, Laplacian
from passband.graph.matrices import NormalizedAdjacency
from passband.graph.relations import Relation
from passband.kernels.sparse import SparseMatrix


class Operator(Protocol):
    """A square matrix that multiplies ``(nodes, lanes)`` panels."""

    @property
    def T(self) -> Operator: ...

    def __matmul__(self, panel: Array) -> Array: ...


@dataclass(frozen=True)
class Draws:
    """One support on one graph: ``count`` equally likely matrices, each made on request."""

    matrix: Callable[[int], Operator]
    count: int = 1

    @classmethod
    def fixed(cls, matrix: Operator) -> Draws:
        return cls(lambda _: matrix)


class DefaultNetwork(NamedTuple):
    """The network that a design was published in.

    Attributes:
        mode: On nodes: "full" stacks graph layers, "once" has one before an MLP, and the others
            end an MLP with a curve.
        batch_norm: Whether batch normalization follows each activation.
        is_linear: Whether its layer is just ``Σ C H W`` for supports that do not learn. Only then
            can the features be filtered ahead of training.
    """

    mode: NetworkMode = "full"
    activation: Literal["relu", "elu"] = "relu"
    batch_norm: bool = False
    is_linear: bool = True

    @property
    def ends_in_curve(self) -> bool:
        return self.mode in get_args(CurveMode)


class SearchRange(NamedTuple):
    """The values that a search tries for one of a design's own settings. It starts at ``first``."""

    first: float
    low: float
    high: float
    step: float = 1


class PartFactory(Protocol):
    """The ways in which ``SpectralConv`` can apply supports. A design calls the one it needs.

    ``nn`` implements this and ``LayerFactory``, so that designs need no torch.
    """

    def curves(self, design: Any) -> Any:
        """A recurrence in the Laplacian, for a ``Basis``."""

    def zoomed_curves(self, design: Any) -> Any:
        """The same with a learned zoom, for a basis that has ``h`` and ``at_zoomed``."""

    def aggregation(self, design: Any) -> Any:
        """One sum over the neighbours, for an ``Aggregation``."""

    def relations(self, design: Any) -> Any:
        """One support for each direction and type of edge."""

    def given(self, design: Any) -> Any:
        """A user's matrix or operator."""

    def on_graph(self, design: Any) -> Any:
        """The matrices of ``Design.on``. That suits any design, and is the slowest."""


class LayerFactory(Protocol):
    """The layers that can stand at one place of a network. A design calls the one it needs."""

    is_last: bool

    def convolution(self, design: Any) -> Any:
        """``SpectralConv`` on the design's supports."""

    def dense(self) -> Any:
        """A linear layer that ignores the graph."""

    def attention(self) -> Any:
        """``GATConv``."""

    def isomorphism(self, design: Any) -> Any:
        """``GINConv`` around an MLP of two layers."""

    def free(self, eigenvectors: int) -> Any:
        """``FreeSpectralConv``."""


@dataclass(frozen=True)
class Design:
    """One or several supports ``C_s`` of the layer ``σ(Σ C_s H W_s)``, and the network around it.

    The fields of a subclass are its settings, as in ``chebnet:terms=3``.

    Attributes:
        uses_edge_weights: If not, every edge counts as 1.
        uses_graph: If not, direction and types of edge mean nothing to it either.
        self_loops: Whether each node is given an edge to itself before anything is normalized.
        has_curves: Whether the supports are functions of a Laplacian, which ``curves`` gives.
        relative: Whether those take ``λ / λmax`` in place of λ.
        local: Whether the matrices of ``on`` are sparse and never join two components.
        is_tied_to_graph: Whether its weights mean nothing on another graph.
        network: Its default network.
        simplicity: For "node" and "graph" tasks, its place in the advisor's order, which prefers
            low numbers among equal scores. Without one it is ranked only on request.
        always_searched: The tasks on which "auto" tries it, whatever the advice.
        never_searched: The tasks on which "auto" tries it only if it is the advisor's pick.
        search_ranges: Those of its settings that a search varies.
    """

    # These have no annotations, which would make them fields. A subclass may make one a field.
    uses_edge_weights = True
    uses_graph = True
    self_loops = False
    has_curves = False
    relative = False
    local = True
    is_tied_to_graph = False
    network = DefaultNetwork()

    name: ClassVar[str] = ""
    simplicity: ClassVar[Mapping[str, int]] = {}
    always_searched: ClassVar[tuple[str, ...]] = ()
    never_searched: ClassVar[tuple[str, ...]] = ()
    search_ranges: ClassVar[Mapping[str, SearchRange]] = {}

    @property
    def label(self) -> str:
        """The name, with the settings that differ from their defaults."""
        values = [(field, getattr(self, field.name)) for field in fields(self) if field.repr]
        settings = [
            f"{field.name}={value:{'g' if isinstance(value, float) else ''}}"
            for field, value in values
            if not np.array_equal(value, field.default)  # type: ignore[arg-type]
        ]
        name = self.name or type(self).__name__.lower()
        return f"{name}({', '.join(settings)})" if settings else name

    @property
    def parts(self) -> list[str]:
        """A short name for each support. A design with a single support needs none."""
        return [""]

    def check(self) -> None:
        """Refuse settings under which the supports cannot be computed."""

    # The supports, as matrices.

    def on(
        self, graph: Graph, dtype: DTypeLike, seed: int, laplacian: Laplacian = NORMALIZED
    ) -> list[Draws]:
        """Each of the design's supports on this graph, with ``C[target, source]``."""
        raise PassbandError(f"{self.label} has no supports until it is trained; probe it then")

    def draw_count(self, graph: Graph) -> int:
        return 1

    def theory(self, frequencies: Array, degree: float) -> Array | None:
        """Each support's response on a regular graph of this degree, if that is linear in λ."""
        return None

    def power_series(self) -> tuple[NormalizedAdjacency, Array] | None:
        """A matrix M and ``(supports, powers)`` coefficients, if the supports are sums of M^k.

        The advisor then shares M's powers between designs. Supports that learn give their start.
        """
        return None

    # The supports of direction and of edge types.

    @property
    def relation_adjacency(self) -> NormalizedAdjacency | None:
        """How it weighs the neighbours within one relation. None if it cannot tell those apart."""
        return None

    @property
    def takes_relations(self) -> bool:
        """Whether direction and types of edge can become supports of its own."""
        return self.uses_graph and self.relation_adjacency is not None

    def on_relation(self, relation: Relation, graph: Graph, dtype: DTypeLike, seed: int) -> Draws:
        assert self.relation_adjacency is not None
        return Draws.fixed(self.relation_adjacency.matrix(relation, dtype))

    # The supports, as curves.

    def shapes(self, x: Array) -> Array:
        """The curves at a vector of λ, or of ``λ / λmax`` if ``relative``: ``(supports, m)``."""
        raise PassbandError(
            f"{self.label} has no curve, since what it passes depends on the graph; "
            "see profile() or support_matrices()"
        )

    def curves(self, frequencies: Any, lambda_max: Any = 2.0) -> Array:
        """``Φ_s(λ)``, shape ``(supports, m)``. ``lambda_max`` may differ from λ to λ."""
        x = np.atleast_1d(np.asarray(frequencies, np.float64))
        # Without edges the combinatorial spectrum is all zero, and any scale will do.
        return self.shapes(x / np.where(lambda_max > 0, lambda_max, 1) if self.relative else x)

    def own_laplacian(self, laplacian: Laplacian) -> Laplacian:
        """The matrix that its curves are functions of, when the user has chosen this Laplacian."""
        return laplacian.with_self_loops() if self.self_loops else laplacian

    def is_spectral(self, laplacian: Laplacian) -> bool:
        """Whether it applies the same curves to this Laplacian's frequencies on every graph."""
        return self.has_curves and self.own_laplacian(laplacian) == laplacian

    def as_series(
        self, graph: Graph, laplacian: Laplacian, tolerance: float, dtype: DTypeLike
    ) -> tuple[SparseMatrix, series.SeriesFit]:
        """Its Laplacian moved onto [-1, 1], and its curves as a Chebyshev series in that."""
        kind = self.own_laplacian(laplacian)
        top: Any
        if self.relative:
            top = (
                member_lambda_max(graph, kind) if graph.num_graphs > 1 else lambda_max(graph, kind)
            )
            top, reach = np.where(top > 0, top, 1), 1.0
        else:
            top = reach = upper_bound(graph, kind)
        return kind.matrix(graph, dtype, 2 / top, -1), self.fit_up_to(reach, tolerance)

    def fit_up_to(self, top: float, tolerance: float) -> series.SeriesFit:
        """The curves from 0 to ``top`` as a Chebyshev series."""
        return series.fit(lambda x: self.shapes((x + 1) * top / 2), tolerance, series.MOST_TERMS)

    # Training.

    def part(self, parts: PartFactory) -> Any:
        return parts.on_graph(self)

    def layer(self, layers: LayerFactory) -> Any:
        return layers.convolution(self)

    def trainable(self) -> tuple[Design, tuple[float, ...] | None]:
        """The design whose supports a layer weighs, and the coefficients to start from, if any."""
        return self, None

    def check_network(self, settings: Mapping[str, Any]) -> None:
        """Refuse settings of a network that do not suit this design."""

    # The stored form.

    @property
    def spec(self) -> str:
        """The text that gives a built-in design again, such as ``chebnet:terms=3``."""
        settings: list[str] = []
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, tuple) and value != field.default:
                settings += map(str, value)
            elif not np.array_equal(value, field.default):  # type: ignore[arg-type]
                settings.append(f"{field.name}={value}")
        return f"{self.name}:{','.join(settings)}".rstrip(":")

    def to_data(self, largest: Callable[[], float]) -> dict[str, Any]:
        """A user's own design as plain values, so that a run opens without the user's code.

        ``largest`` gives the highest frequency at which the design must hold.
        """
        raise PassbandError(
            f"a run cannot store {self.label}; train a Basis, or a function that makes a torch "
            "module"
        )
