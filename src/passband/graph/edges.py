"""Edge records as they were listed, and the rules that turn them into an undirected graph."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array
from passband.base.errors import PassbandError, TooLargeError
from passband.base.memory import require_memory
from passband.base.words import counted
from passband.graph.attributes import Attributes, read_only
from passband.graph.categories import Categories, NodeKinds
from passband.graph.columns import Column
from passband.graph.listed import ListedEdges
from passband.kernels.threads import parallel_map

# The kernels index with int32, and store each edge both ways.
MAX_NODES = 2**31 - 2
MAX_RECORDS = 2**30 - 1
_SORTED_IN_HALVES = 2**17
_FEW_RECORDS = 2**12


@dataclass(frozen=True)
class EdgeList:
    """The input of a ``Graph``: edges between nodes ``0 .. num_nodes - 1``, and the nodes' data.

    A record is one listing of an edge. Records may repeat, and may be loops.
    """

    sources: Array
    targets: Array
    num_nodes: int
    weights: Array | None = None
    names: Array | None = None
    features: Any = None
    labels: Any = None
    offsets: Array | None = None
    """For a collection, the first node of each graph, then the number of nodes."""
    notes: tuple[str, ...] = ()
    """What a reader did that the user should hear about."""
    attributes: Attributes = field(default_factory=Attributes)
    owns_arrays: bool = False
    """Whether no user can reach the ends and weights, so that a ``Graph`` need not copy them."""
    types: Categories | None = None
    """Each record's type of edge."""
    times: Array | None = None
    """Each record's time as float64. A date is in seconds since 1970."""
    edge_features: tuple[str, ...] = ()
    """The numeric ``attributes`` that models use by default."""
    is_directed: bool | None = None
    """What the source declares. With None, a ``Graph`` judges it from the records."""
    kinds: NodeKinds | None = None
    node_attributes: Attributes = field(default_factory=Attributes)
    """Columns of any type that the source gives its nodes, from which a task makes features."""
    columns: tuple[Column, ...] = ()
    """What a reader took each column of its tables to mean."""
    masks: dict[str, Array] | None = None
    """The nodes in "train", "validation" and "test", if the source has a split."""

    def select(self, records: Array) -> EdgeList:
        """With only these records, given as a mask or as positions."""
        return replace(
            self,
            sources=self.sources[records],
            targets=self.targets[records],
            weights=None if self.weights is None else self.weights[records],
            attributes=self.attributes.select(records),
            types=None if self.types is None else self.types.take(records),
            times=None if self.times is None else self.times[records],
        )


class WeightError(PassbandError):
    """A bad weight. Readers turn ``record`` into a row of the file."""

    record = 0


def check_size(nodes: int, records: int) -> None:
    """Refuse a graph past the limits, before anything of its size is allocated."""
    if nodes > MAX_NODES or records > MAX_RECORDS:
        raise TooLargeError(
            f"{nodes:,} nodes and {records:,} edge records are past the limit of "
            f"{MAX_NODES:,} nodes and {MAX_RECORDS:,} records"
        )
    require_memory(64 * nodes + 48 * records, f"a graph of {nodes:,} nodes")


def check_weights(edges: EdgeList) -> None:
    if edges.weights is None:
        return
    bad = np.flatnonzero(~(np.isfinite(edges.weights) & (edges.weights >= 0)))
    if len(bad):
        record = int(bad[0])
        ends = np.array([edges.sources[record], edges.targets[record]])
        source, target = (ends if edges.names is None else edges.names[ends]).tolist()
        weight = "NaN" if np.isnan(edges.weights[record]) else f"{edges.weights[record]:g}"
        error = WeightError(
            f"edge ({source!r}, {target!r}) has weight {weight}; "
            "weights must be finite and not negative"
        )
        error.record = record
        raise error


def to_listed(edges: EdgeList) -> ListedEdges:
    """The checked records, in arrays that a later change to the user's own cannot reach."""
    check_size(edges.num_nodes, len(edges.sources))
    check_weights(edges)

    def kept(values: Array, dtype: type) -> Array:
        copy = None if edges.owns_arrays else True
        return read_only(np.array(values, dtype, copy=copy, order="C"))

    weights = None if edges.weights is None else kept(edges.weights, np.float64)
    ends = kept(edges.sources, np.int32), kept(edges.targets, np.int32)
    times = None if edges.times is None else kept(edges.times, np.float64)
    return ListedEdges(*ends, weights, edges.attributes, edges.types, times, edges.edge_features)


def directed_adjacency(
    listed: ListedEdges, nodes: int, records: Array | slice = slice(None)
) -> Any:
    """A CSR array with a row for each source and no loops. Only weighted repeats add up."""
    sources, targets = listed.sources[records], listed.targets[records]
    keep = sources != targets
    values = keep if listed.weights is None else listed.weights[records] * keep
    matrix = sp.csr_array((values, (sources, targets)), (nodes, nodes))
    matrix.eliminate_zeros()
    return matrix


def symmetrize(
    listed: ListedEdges, nodes: int, is_undirected: bool
) -> tuple[Array, Array, Array | None, list[str]]:
    """The graph's CSR ``indptr``, ``indices`` and weights (None if all are 1), and what it dropped.

    ``is_undirected`` says that the source declares so, and lists a - b and b - a as two edges.
    """
    sources, targets, weights = listed.sources, listed.targets, listed.weights
    # The result is the same for reversed edges, and is built faster from ordered sources.
    if _is_mostly_ordered(targets) and not _is_mostly_ordered(sources):
        sources, targets = targets, sources
    keep = sources != targets
    loops = len(keep) - np.count_nonzero(keep)
    if weights is not None:
        keep &= weights > 0
    kept = np.count_nonzero(keep)

    if weights is None:
        indptr, indices = _distinct_pairs(sources, targets, keep, nodes)
    else:
        if kept < len(keep):
            sources, targets, weights = sources[keep], targets[keep], weights[keep]
        directed = sp.csr_array((weights, (sources, targets)), (nodes, nodes))
        reverse = directed.T.tocsr()
        # A matrix that is declared symmetric still lists each edge both ways.
        adds_up = is_undirected and (directed != reverse).nnz
        both = directed + reverse if adds_up else directed.maximum(reverse)
        indptr, indices, weights = both.indptr, both.indices, both.data
        with np.errstate(over="ignore"):
            if not np.isfinite(weights.sum()):
                raise PassbandError("the weights add up to more than a float64 holds; rescale them")
        weights = None if (weights == 1).all() else weights

    counts: list[tuple[str, Any, str]] = [
        ("dropped {}", loops, "self-loop"),
        ("dropped {} of weight 0", len(keep) - kept - loops, "record"),
    ]
    changes = [text.format(counted(count, noun)) for text, count, noun in counts if count]
    return indptr.astype(np.int32), indices.astype(np.int32, copy=False), weights, changes


def _is_mostly_ordered(nodes: Array) -> bool:
    """Judged from a sample. False for a short list, whose order does not affect the speed."""
    if len(nodes) <= _FEW_RECORDS:
        return False
    return bool((np.diff(nodes[:: len(nodes) // 256]) >= 0).mean() > 0.9)


def _distinct_pairs(sources: Array, targets: Array, keep: Array, nodes: int) -> tuple[Array, Array]:
    """The CSR ``indptr`` and ``indices`` that hold each pair to ``keep`` once in each direction."""
    if _is_mostly_ordered(sources):
        # The sum leaves out the entries that are False.
        directed = sp.csr_array((keep, (sources, targets)), (nodes, nodes))
        both = directed + directed.T
        return both.indptr, both.indices
    if not keep.all():
        sources, targets = sources[keep], targets[keep]
    # On shuffled records, one vectorized sort of packed pairs beats SciPy's scattered writes.
    pairs = np.empty((2, len(sources), 2), "<i4")
    pairs[0, :, 0] = pairs[1, :, 1] = targets
    pairs[0, :, 1] = pairs[1, :, 0] = sources
    keys = pairs.view("<i8").ravel()
    halves = [keys]
    if len(keys) > _SORTED_IN_HALVES:
        keys.partition(len(sources))
        halves = np.split(keys, 2)
    parallel_map(np.ndarray.sort, halves)
    is_new = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_new[1:])
    if not is_new.all():
        keys = keys[is_new]
    # A key has its row in the upper 32 bits, and its column in the lower ones.
    indices, indptr = keys.astype(np.int32), np.zeros(nodes + 1, np.int64)
    keys >>= 32
    np.cumsum(np.bincount(keys, minlength=nodes), out=indptr[1:])
    return indptr, indices
