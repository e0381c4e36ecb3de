"""Sparse products whose edges have a value for each head."""

from typing import Any

from passband.kernels.codegen import Variable
from passband.kernels.edge_loops import EdgeLoops, over_edges
from passband.kernels.jit import kernel
from passband.kernels.openmp import Team
from passband.kernels.tiles import each_tile


@over_edges
def _multiply(loops: EdgeLoops) -> None:
    values, x, addend, out = loops.take(4)
    for tile in each_tile(loops):
        with loops.rows() as row:
            total = Variable(tile.load_or_zero(addend, row.at_most(addend.rows - 1)))
            for source, edge in tile.edges(row, by_column=[x], by_head=[values]):
                total.set(total + tile.spread(values[edge]) * tile.load(x[source]))
            tile.store(out[row], total)


@kernel
def multiply(team: Team, arguments: tuple[Any, ...]) -> None:
    """``out = M x + addend``. The addend has no rows, one for all, or one for each of out's."""
    _multiply(team, arguments)


@over_edges
def _edge_dots(loops: EdgeLoops) -> None:
    at_target, at_source, out = loops.take(3)
    for tile in each_tile(loops):
        with loops.rows() as row:
            own = tile.load(at_target[row])
            for source, edge in tile.edges(row, by_column=[at_source], by_head=[out]):
                tile.store_sums(out[edge], own * tile.load(at_source[source]))


@kernel
def edge_dots(team: Team, arguments: tuple[Any, ...]) -> None:
    """For each edge and head, the inner product of the features at the edge's two ends."""
    _edge_dots(team, arguments)
