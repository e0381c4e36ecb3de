"""What a ``Graph`` keeps of the edges that it was built from."""

from dataclasses import dataclass

from passband.base.arrays import Array
from passband.base.words import counted
from passband.graph.attributes import Attributes
from passband.graph.categories import Categories


@dataclass(frozen=True, eq=False, repr=False)
class ListedEdges:
    """Edges in the order they were listed, with loops, repeats and direction. All is read-only.

    Attributes:
        sources, targets: The positions of each edge's nodes, as int32.
        weights: As float64, or None if none were listed.
        attributes: For each name, an array with a row for each listed edge.
        types: Their ``names``, and the ``codes`` that give each edge's; or None.
        times: As float64, with dates in seconds since 1970; or None.
        features: The names of the numeric attributes that models use by default.
    """

    sources: Array
    targets: Array
    weights: Array | None
    attributes: Attributes
    types: Categories | None
    times: Array | None
    features: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.sources)

    def __repr__(self) -> str:
        edges = counted(len(self), "edge" if self.weights is None else "weighted edge")
        names = f"; attributes {', '.join(self.attributes)}" if self.attributes else ""
        return f"<ListedEdges: {edges}{names}>"
