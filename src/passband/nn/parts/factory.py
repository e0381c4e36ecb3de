"""The ``PartFactory`` that designs choose their part of a ``SpectralConv`` from."""

from dataclasses import dataclass
from typing import Any

from passband.base.errors import PassbandError
from passband.designs.base.design import Design
from passband.graph.laplacians import Laplacian
from passband.nn.parts.part import Part
from passband.nn.parts.relational import OnRelations
from passband.nn.parts.spatial import Aggregated, Given, OnGraph
from passband.nn.parts.spectral import Curves, ZoomedCurves


@dataclass(frozen=True)
class Parts:
    laplacian: Laplacian
    add_self_loops: bool | None
    """None leaves it to each design."""
    tolerance: float | None

    def curves(self, design: Any) -> Part:
        return Curves(design, self._laplacian_of(design), self.tolerance)

    def zoomed_curves(self, design: Any) -> Part:
        return ZoomedCurves(design, self._laplacian_of(design), self.tolerance)

    def aggregation(self, design: Any) -> Part:
        return Aggregated(design)

    def relations(self, design: Any) -> Part:
        return OnRelations(design)

    def given(self, design: Any) -> Part:
        return Given(design)

    def on_graph(self, design: Any) -> Part:
        return OnGraph(design)

    def _laplacian_of(self, design: Design) -> Laplacian:
        has_loops = design.self_loops if self.add_self_loops is None else self.add_self_loops
        if has_loops and design.relative:
            raise PassbandError(
                f"{design.label} scales by the largest eigenvalue, and takes no add_self_loops"
            )
        return self.laplacian.with_self_loops() if has_loops else self.laplacian
