"""The graph of one ``propagate``, and the matrices that its messages turn into."""

from typing import Any

import torch
from torch import Tensor

from passband.base.errors import PassbandError
from passband.nn.inputs.cache import Prepared
from passband.nn.inputs.edges import read_edges
from passband.nn.ops.card import degrees
from passband.nn.ops.pattern import Matrix, Pattern
from passband.nn.ops.sparse import step

# Below this many numbers, torch gathers and scatters them before a kernel would have started.
WORTH_A_KERNEL = 2**16


class Known:
    """What has been derived from tensors during one call of a layer.

    The cache compares a tensor's content at every use. Within a call, its address is enough,
    because the trace sees every change and then forgets all of this.
    """

    def __init__(self) -> None:
        self._by_address: dict[tuple[Any, ...], tuple[Tensor, dict[Any, Any]]] = {}
        self.forget = self._by_address.clear

    def about(self, tensor: Tensor, lasting: dict[Any, Any] | None = None) -> dict[Any, Any]:
        """A place for results on this tensor. One that outlives the call can be given."""
        is_block = tensor.layout is torch.strided and tensor.is_contiguous()
        key = (tensor.data_ptr(), tensor.numel(), tensor.dtype) if is_block else (id(tensor),)
        if lasting is not None or key not in self._by_address:
            # Holding the tensor keeps its address from being used again.
            self._by_address[key] = tensor, {} if lasting is None else lasting
        return self._by_address[key][1]

    def graph(self, edges: Tensor, shape: tuple[int, int], reverse: bool = False) -> Any:
        """The ``Prepared`` graph, or None if it is not valid. PyG will then say what is wrong."""
        found = self.about(edges)
        if (shape, reverse) not in found:
            try:
                found[shape, reverse] = read_edges(edges, None, edges, shape, reverse).graph
            except PassbandError:
                return None
        return found[shape, reverse]


class Links:
    """The edges that messages pass along."""

    def __init__(self, graph: Prepared, known: Known, steps: set[str], given: Any = ()) -> None:
        self.graph, self.pattern, self._known = graph, graph.pattern, known
        self.steps = steps
        """What was done, in words for the user."""
        self._given = given

    def matrix(self, weights: Tensor | None, is_mean: bool, dtype: torch.dtype) -> Matrix:
        """The matrix of a sum or mean, for ``(edges, heads)`` weights or none."""
        pattern = self.pattern
        if weights is None:
            return self._unweighted(pattern, is_mean, dtype)
        if weights.shape[1] > 1 or (weights.requires_grad and torch.is_grad_enabled()):
            return self._weighted(pattern, weights, is_mean)
        found, key = self._known.about(weights), (pattern, is_mean)
        if key not in found:
            # Weights that the layer was given tend to return. Those made in ``message`` do not.
            address = weights.data_ptr()
            if any(type(t) is Tensor and _address(t) == address for t in self._given):
                found[key] = self.graph.derive(
                    ("weighted", is_mean), lambda w: self._weighted(pattern, w, is_mean), weights
                )
            else:
                # The backward pass reads them again, so they must be safe from later changes.
                found[key] = self._weighted(pattern, weights.clone(), is_mean)
        return found[key]

    def is_worth_a_kernel(self, width: int) -> bool:
        return self.pattern.size * width >= WORTH_A_KERNEL

    def gather(self, x: Tensor, at_target: bool, total: Tensor | None = None) -> Tensor:
        """The row of x at one end of each edge, plus any ``total``."""
        pattern = self.pattern if at_target else self.pattern.T
        if not self.is_worth_a_kernel(x.shape[1]):
            rows = x.index_select(0, pattern.remember("long targets", pattern.targets.long))
            return rows if total is None else rows + total
        matrix = self._unweighted(incidence(pattern), False, x.dtype)
        return step(matrix.T, x, (1.0, 0.0, 1.0), total)

    def scatter(self, rows: Tensor, weights: Tensor | None, is_mean: bool) -> Tensor:
        """For each target, the weighted sum or mean of its edges' rows."""
        pattern = incidence(self.pattern)
        if weights is None:
            return step(self._unweighted(pattern, is_mean, rows.dtype), rows)
        return step(self._weighted(pattern, weights, is_mean), rows)

    def _unweighted(self, pattern: Pattern, is_mean: bool, dtype: torch.dtype) -> Matrix:
        def build() -> Matrix:
            if not is_mean:
                return Matrix(
                    pattern, pattern.targets.new_ones(1, dtype=dtype).expand(pattern.size)
                )
            counts = degrees(pattern)
            return Matrix(pattern, counts.to(dtype).reciprocal_().index_select(0, pattern.targets))

        return self.graph.derive((pattern, is_mean, dtype), build)

    def _weighted(self, pattern: Pattern, weights: Tensor, is_mean: bool) -> Matrix:
        if is_mean:
            weights = weights * self._unweighted(self.pattern, True, weights.dtype).values[:, None]
        return Matrix(pattern, weights if weights.shape[1] > 1 else weights.squeeze(1))


def incidence(pattern: Pattern) -> Pattern:
    """The pattern that carries each edge to its target."""

    def build() -> Pattern:
        edges = torch.arange(pattern.size, dtype=torch.int32, device=pattern.targets.device)
        return Pattern(edges, pattern.targets, (pattern.shape[0], pattern.size))

    return pattern.remember("incidence", build)


def _address(tensor: Tensor) -> int:
    return tensor.data_ptr() if tensor.layout is torch.strided else 0
