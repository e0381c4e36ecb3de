"""The edges that GAT attends over, sorted by target so that each softmax reads adjacent entries."""

from dataclasses import dataclass

import torch
from torch import Tensor

from passband.nn.inputs.edges import Edges
from passband.nn.ops import launch
from passband.nn.ops.pattern import Pattern


@dataclass(frozen=True)
class Attended:
    pattern: Pattern
    origin: Tensor | None
    """Each edge's position in PyG's list of edges, or None if the order is the same."""

    def from_listed(self, values: Tensor) -> Tensor:
        return values if self.origin is None else values.index_select(0, self.origin)

    def to_listed(self, values: Tensor) -> Tensor:
        if self.origin is None:
            return values.clone()
        return torch.empty_like(values).index_copy_(0, self.origin.long(), values)

    def edge_index(self, reverse: bool) -> Tensor:
        ends = [self.to_listed(self.pattern.sources), self.to_listed(self.pattern.targets)]
        return torch.stack(ends[::-1] if reverse else ends)


def attended(edges: Edges, has_loops: bool) -> Attended:
    """With ``has_loops``, the given loops are dropped and one is added for each node, as in PyG."""

    def build() -> Attended:
        pattern = edges.graph.pattern
        if has_loops:
            ends = pattern.sources, pattern.targets
            if len(pattern.own_loops):
                is_kept = ends[0] != ends[1]
                ends = ends[0][is_kept], ends[1][is_kept]
            loops = torch.arange(min(pattern.shape), dtype=torch.int32, device=ends[0].device)
            pattern = Pattern(
                torch.cat([ends[0], loops]), torch.cat([ends[1], loops]), pattern.shape
            )
        if not launch.has_kernels(pattern.sources) or not len(pattern.rows.order):
            return Attended(pattern, None)
        origin = torch.from_numpy(pattern.rows.order)
        sources = torch.from_numpy(pattern.rows.indices)
        return Attended(Pattern(sources, pattern.targets[origin], pattern.shape), origin)

    return edges.graph.derive(("attended", has_loops), build)
