"""Several tensors of node features as blocks of one matrix, which has a row for every node.

A model may take its features in parts: one for each kind of node, a second input such as ``x_0``,
or the rows of embedding tables. Packed together they are one signal on the graph.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from passband.nn.inputs.features import dense


@dataclass(frozen=True)
class Packing:
    """
    Attributes:
        parts: Each tensor once, with the node that its first row belongs to.
        shares_columns: Whether a column means the same in all parts. Otherwise each part gets
            columns of its own.
    """

    parts: tuple[tuple[Tensor, int], ...]
    nodes: int
    shares_columns: bool = False

    @classmethod
    def of(cls, parts: list[tuple[Tensor, int]], nodes: int) -> Packing:
        return cls(tuple({id(part[0]): part for part in parts}.values()), nodes)

    def packed(self) -> Tensor:
        first = self.parts[0][0]
        if self._is_plain:
            return first
        width = max(columns.stop for _, _, columns in self.blocks())
        whole = torch.zeros(self.nodes, width, dtype=first.dtype, device=first.device)
        for part, rows, columns in self.blocks():
            whole[rows, columns] = dense(part).reshape(len(part), -1)
        return whole

    def unpacked(self, whole: Tensor) -> dict[int, Tensor]:
        """What stands for each part in a matrix of the packed shape, by the part's id."""
        if self._is_plain:
            return {id(self.parts[0][0]): whole}
        return {
            id(part): whole[rows, columns].reshape(part.shape).to(part.dtype, copy=True)
            for part, rows, columns in self.blocks()
        }

    @property
    def is_block_diagonal(self) -> bool:
        return not (self._is_plain or self.shares_columns)

    @property
    def _is_plain(self) -> bool:
        """A single tensor that covers all the nodes keeps its own shape, whatever that is."""
        return len(self.parts) == 1 and self.parts[0][0].shape[:1] >= (self.nodes,)

    def blocks(self) -> Iterator[tuple[Tensor, slice, slice]]:
        """Each part, and its rows and columns in the packed matrix."""
        column = 0
        for part, row in self.parts:
            width = part.shape[1:].numel()
            yield part, slice(row, row + len(part)), slice(column, column + width)
            column += 0 if self.shares_columns else width


def side_by_side(inputs: list[Tensor]) -> Packing:
    """Of tensors that each cover all the nodes."""
    return Packing.of([(x, 0) for x in inputs], len(inputs[0]) if inputs[0].ndim else 0)
