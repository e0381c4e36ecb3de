"""What layers need to know about a spectrum: whether there is one, and where it ends."""

from hashlib import sha256
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.graph.edges import EdgeList
from passband.graph.graph import Graph
from passband.graph.largest import member_lambda_max
from passband.nn.inputs.cache import largest_by_digest
from passband.nn.inputs.checks import check_range
from passband.nn.inputs.edges import Edges
from passband.nn.ops.pattern import Pattern

_MOST_DIGESTS = 2**19


def undirected_graph(edges: Edges) -> Graph:
    """The ``Graph`` that a profile of these edges would use."""
    pattern = edges.graph.pattern

    def build(weights: Tensor | None) -> Graph:
        sources, targets, values = _arrays(pattern, weights)
        return Graph(EdgeList(sources, targets, pattern.shape[0], values))

    return edges.graph.derive("graph", build, _constant(edges.weights))


def require_undirected(edges: Edges, label: str) -> None:
    """A series diverges outside its interval, as on a directed graph's complex eigenvalues."""
    pattern = edges.graph.pattern

    def fault(weights: Tensor | None) -> str:
        sources, targets, values = _arrays(pattern, weights)
        if values is not None and not (np.isfinite(values) & (values >= 0)).all():
            return "edge weights that are finite and not negative"
        # A and its transpose agree on a random vector only if they are equal.
        probe = np.random.default_rng(0).uniform(1, 2, pattern.shape[0])
        there, back = (
            np.bincount(rows, probe[columns] * (1 if values is None else values), len(probe))
            for rows, columns in ((targets, sources), (sources, targets))
        )
        if np.allclose(there, back, rtol=1e-6, atol=0):
            return ""
        return (
            "an undirected graph, with each edge listed both ways at one weight: see to_undirected"
        )

    if need := edges.graph.derive("undirected", fault, _constant(edges.weights)):
        raise PassbandError(f"{label} needs {need}")


def true_lambda_max(edges: Edges, kind: str, batch: Tensor | None) -> Tensor:
    """λmax of each graph in the batch. No gradient flows through it."""
    pattern = edges.graph.pattern

    def build(weights: Tensor | None, batch: Tensor | None) -> Tensor:
        if batch is not None:
            check_range("batch", batch, 2**31, "graphs")
        labels = np.zeros(pattern.shape[0], int) if batch is None else batch.cpu().numpy()
        largest = np.ones(int(labels.max(initial=0)) + 1)
        if len(labels):
            present, values = _member_values(pattern, weights, labels, kind)
            largest[present] = values
        return torch.from_numpy(largest).to(edges.dtype).to(pattern.sources.device)

    return edges.graph.derive(("λmax", kind, edges.dtype), build, _constant(edges.weights), batch)


def _member_values(
    pattern: Pattern, weights: Tensor | None, labels: Array, kind: str
) -> tuple[Array, list[float]]:
    """The labels that occur, ascending, and the λmax of each one's graph."""
    sources, targets, values = _arrays(pattern, weights)
    if (np.diff(labels.astype(np.int64, copy=False)) < 0).any() or not pattern.sources.is_cpu:
        order = np.argsort(labels, kind="stable")
        place, labels = np.argsort(order).astype(np.int32), labels[order]
        sources, targets = place[sources], place[targets]
        pattern = Pattern(torch.from_numpy(sources), torch.from_numpy(targets), pattern.shape)
    offsets = np.r_[0, np.flatnonzero(np.diff(labels)) + 1, len(labels)]

    indptr, indices, order = pattern.rows
    degrees, counts = np.diff(indptr), np.diff(indptr[offsets])
    local = indices - np.repeat(offsets[:-1].astype(np.int32), counts)
    if (local.view(np.uint32) >= np.repeat(np.diff(offsets).astype(np.uint32), counts)).any():
        raise PassbandError("an edge joins two different graphs of the batch")
    in_rows = np.empty(0) if values is None else values[order] if len(order) else values
    digests = []
    for (first, last), (start, stop) in zip(
        pairwise(offsets.tolist()), pairwise(indptr[offsets].tolist()), strict=True
    ):
        digest = sha256(f"{kind} {last - first}".encode())
        for part in (degrees[first:last], local[start:stop], in_rows[start:stop]):
            digest.update(part.data)
        digests.append(digest.digest())

    known = [largest_by_digest.get(digest, -1.0) for digest in digests]
    if min(known) < 0:
        # Explicit weights make duplicates add up, as they do in the layer.
        values = np.ones(len(sources)) if values is None else values
        graph = Graph(EdgeList(sources, targets, len(labels), values, offsets=offsets))
        known = member_lambda_max(graph, kind)[offsets[:-1]].tolist()
        if len(largest_by_digest) > _MOST_DIGESTS:
            largest_by_digest.clear()
        largest_by_digest.update(zip(digests, known, strict=True))
    return labels[offsets[:-1]], known


def _constant(weights: Tensor | None) -> Tensor | None:
    return None if weights is None else weights.detach()


def _arrays(pattern: Pattern, weights: Tensor | None) -> tuple[Array, Array, Array | None]:
    values = None if weights is None else weights.cpu().double().numpy()
    return pattern.sources.cpu().numpy(), pattern.targets.cpu().numpy(), values
