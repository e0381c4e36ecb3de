"""The entry points: ``profile``, ``full_profile`` and ``spectral_matrix``."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from passband.analysis.energy import label_energy
from passband.analysis.estimate import Estimate
from passband.analysis.estimate_full import FullEstimate
from passband.analysis.exact import Exact
from passband.analysis.measures import Axis, Row
from passband.analysis.request import Request, make_request
from passband.analysis.sampling import FEWEST_VECTORS
from passband.base.arrays import Array
from passband.base.errors import PassbandError, check_between, check_count, naming_device_memory
from passband.base.names import DirectionName, LaplacianName, MethodName
from passband.base.progress import progress_bar
from passband.base.ranks import Ranks, joined
from passband.designs.base.design import Design
from passband.designs.base.relational import with_relations
from passband.designs.registry import SIX_DESIGNS, resolve_all
from passband.filters.matrices import support_matrices
from passband.graph.fourier import eigenvectors
from passband.graph.graph import Graph, as_graph
from passband.graph.relations import Relations, direction_remark
from passband.graph.spectrum import eigenbasis
from passband.graph.windows import DEFAULT_BANDS
from passband.results.profiles import FullProfile, Profile

# Beyond this, a matrix over the distinct eigenvalues is too large to be a default.
_MOST_AUTO_COLUMNS = 256


@naming_device_memory()
def profile(
    graph: Any,
    support: Any = SIX_DESIGNS,
    method: MethodName = "auto",
    bands: int | None = None,
    seed: int = 0,
    *,
    laplacian: LaplacianName = "normalized",
    directed: bool | DirectionName = False,
    edge_types: bool | Sequence[str] = True,
    tolerance: float | None = None,
    vectors: int | None = None,
    labels: bool = False,
    progress: bool = True,
    device: Any = None,
    distributed: bool = False,
) -> Profile:
    """What each support does to each frequency of the graph.

    Args:
        graph: A ``Graph``, or anything that makes one.
        support: A name ("gcn", "gin:eps=-1"), a design (``Chebyshev(5)``), a function of λ, a
            matrix or a ``LinearOperator``; or a list of these, or a dict from labels to them.
        method: "exact" uses eigenvectors and "estimate" random vectors. "auto" goes by cost.
        bands: How many smooth windows to pool the spectrum into. By default an exact profile has
            one column for each distinct eigenvalue, and an estimate has 33 bands.
        seed: For the random vectors and for random supports.
        laplacian: "normalized" or "combinatorial".
        directed: Give each design one support for incoming edges and one for outgoing edges, as
            ``train`` does. The frequencies stay those of the undirected graph.
        edge_types: Likewise for each type of edge, or for those that are named.
        tolerance: The error to aim for in bands of 5 eigenvalues or more, as a share of the peak.
            By default 1%, within a budget of vectors that falls as the graph grows.
        vectors: Use this many random vectors, rounded up, instead of a tolerance.
        labels: Also find the spectrum of the graph's labels.
        progress: Show a bar on a terminal if the work takes long.
        device: A torch device, such as "cuda", for an estimate's recurrence.
        distributed: Share an estimate's vectors out among the ranks of a ``torchrun`` job. Each
            must make this call, and gets the result of a single process.

    >>> from passband import path
    >>> profile(path(3), "gcn").response.round(3)
    array([[ 0.994,  0.5  , -0.161]])
    """
    graph = as_graph(graph)
    designs, remark = _designs(graph, support, directed, edge_types)
    request = _request(graph, designs, method, bands, seed, laplacian, tolerance, vectors, device)
    with joined(distributed) as ranks, progress_bar(progress and not ranks.own) as bar:
        request = _among(ranks, request)
        run = Exact(request, bar) if request.exact else Estimate(request, tolerance, vectors, bar)
        rows, axis = run.rows(), run.axis
        label_shares = None
        if labels:
            bar.stage("Spectrum of the labels")
            label_shares = label_energy(request)
    table: dict[str, Any] = {
        f.name: np.array([getattr(row, f.name) for row in rows]) for f in fields(Row)
    }
    table["theory"] = _theory(request, axis)
    for values in table.values():
        if values.ndim == 2:
            values[:, ~axis.occupied] = np.nan
    table["response_at_zero"] = _at_zero(request) if request.bands else None
    return Profile(**table, label_energy=label_shares, **_common_fields(request, run, remark))


@naming_device_memory()
def full_profile(
    graph: Any,
    support: Any = SIX_DESIGNS,
    method: MethodName = "auto",
    bands: int | None = None,
    seed: int = 0,
    *,
    laplacian: LaplacianName = "normalized",
    directed: bool | DirectionName = False,
    edge_types: bool | Sequence[str] = True,
    tolerance: float | None = None,
    vectors: int | None = None,
    progress: bool = True,
    device: Any = None,
    distributed: bool = False,
) -> FullProfile:
    """How much each support carries from each input frequency to each output frequency.

    The arguments are those of ``profile``, with two differences: the default tolerance is 2% of
    the largest entry, and "auto" takes 33 bands if there are over 256 distinct eigenvalues.
    """
    graph = as_graph(graph)
    designs, remark = _designs(graph, support, directed, edge_types)
    request = _request(graph, designs, method, bands, seed, laplacian, tolerance, vectors, device)
    request = pooled_if_many(request) if method == "auto" else request
    run: Exact | FullEstimate
    with joined(distributed) as ranks, progress_bar(progress and not ranks.own) as bar:
        request = _among(ranks, request)
        if request.exact:
            run = Exact(request, bar)
            matrix = np.sqrt(run.energies())
            stderr = np.zeros_like(matrix)
        else:
            run = FullEstimate(request, tolerance, vectors, bar)
            matrix, stderr = run.matrix, run.stderr
    empty = ~np.outer(run.axis.occupied, run.axis.occupied)
    matrix[:, empty] = stderr[:, empty] = np.nan
    return FullProfile(matrix=matrix, stderr=stderr, **_common_fields(request, run, remark))


def spectral_matrix(
    graph: Any, support: Any, seed: int = 0, laplacian: LaplacianName = "normalized"
) -> Array:
    """The raw ``UᵀCU`` for each support, in the order of ``spectrum``: ``(supports, n, n)``.

    Unlike a profile, it depends on the choice of eigenvectors wherever an eigenvalue repeats.
    """
    graph = as_graph(graph)
    basis = eigenvectors(graph, laplacian)
    matrices = support_matrices(graph, support, seed, laplacian)
    return np.array([basis.T @ (matrix @ basis) for matrix in matrices])


def _designs(
    graph: Graph, support: Any, directed: bool | DirectionName, edge_types: bool | Sequence[str]
) -> tuple[dict[str, Design], str]:
    """By label, with their supports for direction and types; and what becomes of the direction."""
    relations = Relations.choose(graph, directed, edge_types)
    designs: dict[str, Design] = {}
    for label, design in resolve_all(support).items():
        # A user's own matrix stays as it is.
        first, *further = with_relations(design, relations) if design.takes_relations else [design]
        designs |= {label: first} | {f"{label} edges": each for each in further}
    return designs, direction_remark(graph.is_directed, bool(directed))


def _request(
    graph: Graph,
    designs: dict[str, Design],
    method: str,
    bands: int | None,
    seed: int,
    laplacian: str,
    tolerance: float | None,
    vectors: int | None,
    device: Any,
) -> Request:
    if tolerance is not None and vectors is not None:
        raise PassbandError("give a tolerance or a number of vectors, not both")
    if tolerance is not None:
        check_between("tolerance", tolerance, 0, 1)
    if vectors is not None:
        check_count("vectors", vectors, FEWEST_VECTORS, 2**16)
    return make_request(graph, designs, method, bands, seed, laplacian, device)


def _among(ranks: Ranks, request: Request) -> Request:
    asked = request.graph.describe(), list(request.designs), request.exact, request.seed
    ranks.require_same(asked, "graphs or settings")
    return replace(request, ranks=ranks)


def _common_fields(
    request: Request, run: Exact | Estimate | FullEstimate, remark: str
) -> dict[str, Any]:
    return {
        "frequencies": run.axis.frequencies,
        "density": run.axis.density,
        "vectors": 0 if isinstance(run, Exact) else run.vectors,
        "seed": request.seed,
        **request.support_names(),
        **request.provenance(run.detail, remark),
    }


def _theory(request: Request, axis: Axis) -> Array:
    """The theories are linear in λ, so a band's mean is their value at its mean frequency."""
    graph, rows = request.graph, list[Array]()
    weighted = float(graph.degrees.mean())
    frequencies = request.laplacian.as_normalized(axis.centroids, weighted)
    for design in request.designs.values():
        degree = weighted if design.uses_edge_weights else 2 * graph.num_edges / graph.num_nodes
        curves = design.theory(frequencies, degree)
        unknown = np.full((len(design.parts), len(frequencies)), np.nan)
        rows.append(unknown if curves is None else curves)
    return np.vstack(rows)


def _at_zero(request: Request) -> Array:
    """NaN for the supports that are not spectral."""
    each = [
        design.curves(0)[:, 0]
        if design.is_spectral(request.laplacian)
        else [np.nan] * len(design.parts)
        for design in request.designs.values()
    ]
    return np.concatenate(each)


def pooled_if_many(request: Request) -> Request:
    """In bands, if it has none and a matrix over its distinct eigenvalues would be large."""
    if request.bands is not None:
        return request
    distinct = len(eigenbasis(request.graph, request.laplacian).distinct[0])
    return replace(request, bands=DEFAULT_BANDS) if distinct > _MOST_AUTO_COLUMNS else request
