"""A checked request for a profile, and the choice between the two methods."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from passband.analysis.sampling import affordable_vectors, seconds_per_vector
from passband.base.errors import check_count
from passband.base.memory import fits
from passband.base.ranks import Ranks
from passband.designs.base.design import Design
from passband.filters.filtering import check_method
from passband.graph.graph import Graph
from passband.graph.laplacians import Laplacian, as_laplacian
from passband.graph.spectrum import component_sizes, eigenbasis_bytes
from passband.graph.windows import DEFAULT_BANDS, MOST_BANDS
from passband.kernels.devices import check_device

# Rough costs on two cores. Only their ratios to the estimator's matter.
_SECONDS_PER_CUBED_NODE = 1e-10
_SECONDS_PER_PRODUCT = 1e-9
# "auto" takes the exact method if that is at most this many seconds slower than the estimate, plus
# a little for each matrix.
_PATIENCE = 0.3
_PATIENCE_PER_MATRIX = 0.03


@dataclass(frozen=True)
class Request:
    graph: Graph
    designs: dict[str, Design]
    laplacian: Laplacian
    seed: int
    exact: bool
    bands: int | None
    """None, for one column a distinct eigenvalue, only if ``exact``."""
    reason: str
    """Why "auto" chose as it did; empty if the user chose."""
    device: str | None = None
    ranks: Ranks = field(default_factory=Ranks)

    def provenance(self, detail: str, remark: str = "") -> dict[str, Any]:
        """The fields that every result has."""
        method = "exact" if self.exact else "estimate"
        return {
            "graph": self.graph.describe(),
            "laplacian": self.laplacian.name,
            "method": method,
            "bands": self.bands,
            "note": "; ".join(filter(None, [f"{method}: {detail}{self.reason}", remark])),
        }

    def estimate_detail(
        self, terms: int, vectors: int, shortfalls: Iterable[float], goal: float
    ) -> str:
        """An estimate's effort and, if that missed the goal, the worst support's error."""
        detail = f"{self.bands} bands, {terms} terms, {vectors:,} random vectors"
        short, name = max(zip(shortfalls, self.support_names()["names"], strict=True))
        if short > 1:
            detail += f"; worst band ({name}) within {short * goal:.1%} of the peak"
        return detail

    def support_names(self) -> dict[str, tuple[str, ...]]:
        """The fields that name a result's rows."""
        rows = [(label, part) for label, design in self.designs.items() for part in design.parts]
        return {
            "names": tuple(f"{label} {part}" if part else label for label, part in rows),
            "designs": tuple(label for label, _ in rows),
        }


def make_request(
    graph: Graph,
    designs: dict[str, Design],
    method: str,
    bands: int | None,
    seed: int,
    laplacian: str,
    device: Any = None,
) -> Request:
    check_method(method)
    kind = as_laplacian(laplacian)
    check_count("seed", seed, 0)
    if bands is not None:
        check_count("bands", bands, 2, MOST_BANDS)
    exact, reason = method == "exact", ""
    if method == "auto":
        exact = _exact_is_cheap(graph, designs, kind)
        reason = f" (auto: eigenvectors {'are cheap' if exact else 'would cost more'} here)"
    if bands is None and not exact:
        bands = DEFAULT_BANDS
    return Request(
        graph,
        designs,
        kind,
        int(seed),
        exact,
        bands and int(bands),
        reason,
        check_device(device),
    )


def _exact_is_cheap(graph: Graph, designs: dict[str, Design], kind: Laplacian) -> bool:
    spatial = [design for design in designs.values() if not design.is_spectral(kind)]
    matrices = [len(design.parts) * design.draw_count(graph) for design in spatial]
    estimate = min(affordable_vectors(graph), 256) * seconds_per_vector(graph)
    allowed = estimate + _PATIENCE + _PATIENCE_PER_MATRIX * sum(matrices)
    # A hub's component is at least as large as its neighbourhood: no need to search for it.
    if float(np.diff(graph.indptr).max()) ** 3 * _SECONDS_PER_CUBED_NODE > allowed:
        return False
    sizes, counts = component_sizes(graph)
    entries = counts * sizes.astype(np.float64) ** 2
    per_entry = (6 + 2 * graph.num_edges / graph.num_nodes) * _SECONDS_PER_PRODUCT
    cost = float(entries @ sizes) * _SECONDS_PER_CUBED_NODE
    for design, count in zip(spatial, matrices, strict=True):
        cost += count * per_entry * (entries.sum() if design.local else graph.num_nodes**2)
    return cost <= allowed and fits(eigenbasis_bytes(graph))
