"""A support applied to all the eigenvectors, a slab of them at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.designs.base.design import Operator
from passband.graph.graph import Graph
from passband.graph.laplacians import Laplacian
from passband.graph.spectrum import Eigenbasis, components
from passband.kernels.sparse import SparseMatrix

_SLAB_COLUMNS = 128


@dataclass(frozen=True)
class Slab:
    """Some eigenvectors of each of ``count`` components of equal size, and their images."""

    inputs: Array
    """Which eigenvalues they belong to: ``(count, columns)``."""
    outputs: Array
    """Which eigenvalues the images can reach: ``(count, size)``."""
    vectors: Array
    """``u``, shape ``(count, size, columns)``."""
    images: Array
    """``C u``, likewise."""
    laplacian: Any
    """L on these nodes."""
    transform: Callable[[Array], Array]
    """``Uᵀ`` on these nodes."""


class Slabs:
    def __init__(self, graph: Graph, kind: Laplacian, basis: Eigenbasis) -> None:
        self._graph, self._basis = graph, basis
        self._laplacian = kind.matrix(graph).scipy
        self._block_laplacians = self._by_block(self._laplacian)

    def of(self, support: Operator) -> Iterator[Slab]:
        matrix = support.scipy if isinstance(support, SparseMatrix) else support
        if isinstance(support, SparseMatrix) and self._stays_within_components(support):
            return self._within_components(matrix)
        return self._across_components(matrix)

    def _by_block(self, matrix: Any) -> list[Any]:
        ordered = matrix[self._basis.order][:, self._basis.order]
        return [ordered[block.span, block.span] for block in self._basis.blocks]

    def _stays_within_components(self, support: SparseMatrix) -> bool:
        if support.indices is self._graph.indices:
            return True
        label = components(self._graph)
        return np.array_equal(np.repeat(label, np.diff(support.indptr)), label[support.indices])

    def _within_components(self, matrix: Any) -> Iterator[Slab]:
        parts = self._basis.blocks, self._by_block(matrix), self._block_laplacians
        for block, support, laplacian in zip(*parts, strict=True):
            count, size, _ = block.vectors.shape
            positions = np.arange(block.span.start, block.span.stop).reshape(count, size)
            transform = partial(np.matmul, block.vectors.mT)
            for first in range(0, size, _SLAB_COLUMNS):
                columns = slice(first, first + _SLAB_COLUMNS)
                vectors = np.ascontiguousarray(block.vectors[:, :, columns])
                images = (support @ vectors.reshape(count * size, -1)).reshape(vectors.shape)
                yield Slab(positions[:, columns], positions, vectors, images, laplacian, transform)

    def _across_components(self, support: Any) -> Iterator[Slab]:
        def transform(images: Array) -> Array:
            return self._basis.forward(images[0])[None]

        positions = np.arange(self._graph.num_nodes)[None]
        for first in range(0, positions.size, _SLAB_COLUMNS):
            inputs = positions[:, first : first + _SLAB_COLUMNS]
            vectors = self._basis.dense(inputs[0])
            images = (support @ vectors)[None]
            yield Slab(inputs, positions, vectors[None], images, self._laplacian, transform)
