"""The true λmax of each graph in a batch."""

from hashlib import sha256
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.graph.edges import EdgeList
from passband.graph.graph import Graph
from passband.graph.lambda_max import member_lambda_max
from passband.graph.laplacians import Laplacian
from passband.nn.inputs.cache import largest_by_digest
from passband.nn.inputs.checks import MOST_GRAPHS, check_range
from passband.nn.inputs.edges import Edges
from passband.nn.inputs.rayleigh import quotient_terms, top_eigenvectors
from passband.nn.inputs.undirected import constant, edge_arrays
from passband.nn.ops.pattern import Pattern

_MOST_DIGESTS = 2**19


def true_lambda_max(edges: Edges, kind: Laplacian, batch: Tensor | None) -> Tensor:
    """λmax of each graph in the batch, with its first derivative for the edge weights."""
    pattern = edges.graph.pattern

    def build(weights: Tensor | None, batch: Tensor | None) -> Tensor:
        if batch is None:
            batch = pattern.sources.new_zeros(pattern.shape[0])
        check_range("batch", batch, MOST_GRAPHS, "graphs")
        labels = batch.cpu().long().numpy()
        largest = np.ones(int(labels.max(initial=0)) + 1)
        if not len(labels):
            return torch.from_numpy(largest).to(edges.dtype).to(batch.device)
        members = _Members(pattern, constant(weights), labels)
        largest[members.labels] = members.lambda_max(kind)
        values = torch.from_numpy(largest).to(edges.dtype).to(batch.device)
        if weights is None or not weights.requires_grad:
            return values
        vector = values.new_tensor(top_eigenvectors(members.graph(), kind)[members.places])
        ends, terms = quotient_terms(pattern.sources, pattern.targets, weights, vector, kind)
        return values.index_add(0, batch[ends].long(), terms - terms.detach())

    return edges.graph.derive(("λmax", kind, edges.dtype), build, edges.weights, batch)


class _Members:
    """The graphs of a batch on the CPU, renumbered so that each one's nodes are consecutive."""

    def __init__(self, pattern: Pattern, weights: Tensor | None, labels: Array) -> None:
        sources, targets, self._weights = edge_arrays(pattern, weights)
        self.places = np.arange(len(labels), dtype=np.int32)
        if (np.diff(labels) < 0).any() or not pattern.sources.is_cpu:
            order = np.argsort(labels, kind="stable")
            self.places, labels = np.argsort(order).astype(np.int32), labels[order]
            ends = (torch.from_numpy(self.places[nodes]) for nodes in (sources, targets))
            pattern = Pattern(next(ends), next(ends), pattern.shape)
        self._pattern = pattern
        self._offsets = np.r_[0, np.flatnonzero(np.diff(labels)) + 1, len(labels)]
        self.labels = labels[self._offsets[:-1]]

    def graph(self) -> Graph:
        sources, targets, _ = edge_arrays(self._pattern, None)
        # Explicit weights make duplicates add up, as they do in the layer.
        weights = np.ones(len(sources)) if self._weights is None else self._weights
        return Graph(EdgeList(sources, targets, len(self.places), weights, offsets=self._offsets))

    def lambda_max(self, kind: Laplacian) -> list[float]:
        digests = self._digests(kind)
        known = [largest_by_digest.get(digest, -1.0) for digest in digests]
        if min(known) < 0:
            known = member_lambda_max(self.graph(), kind)[self._offsets[:-1]].tolist()
            if len(largest_by_digest) > _MOST_DIGESTS:
                largest_by_digest.clear()
            largest_by_digest.update(zip(digests, known, strict=True))
        return known

    def _digests(self, kind: Laplacian) -> list[bytes]:
        """Of each graph's content, wherever in the batch it stands."""
        (indptr, indices, order), offsets = self._pattern.rows, self._offsets
        degrees, counts = np.diff(indptr), np.diff(indptr[offsets])
        local = indices - np.repeat(offsets[:-1].astype(np.int32), counts)
        if (local.view(np.uint32) >= np.repeat(np.diff(offsets).astype(np.uint32), counts)).any():
            raise PassbandError("an edge joins two different graphs of the batch")
        weights = np.empty(0) if self._weights is None else self._weights
        weights = weights[order] if len(order) and len(weights) else np.ascontiguousarray(weights)
        digests = []
        spans = pairwise(offsets.tolist()), pairwise(indptr[offsets].tolist())
        for (first, last), (start, stop) in zip(*spans, strict=True):
            digest = sha256(f"{kind.name} {last - first}".encode())
            for part in (degrees[first:last], local[start:stop], weights[start:stop]):
                digest.update(part.data)
            digests.append(digest.digest())
        return digests
