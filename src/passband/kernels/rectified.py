"""``LeakyReLU(z)`` on each edge, summed over the rows or scored against each head's vector.

``z = own[row] + other[column] + at_edge[edge] @ projection``, and any term may be left out. The
backward kernels compute z again, and sum its gradient over each row. So they run on the transposed
pattern, with ``own`` and ``other`` exchanged, for the gradient of the sources. The kernels'
factor is the slope.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from passband.kernels.codegen import Value, Variable
from passband.kernels.edge_loops import EdgeLoops, RowMajor, over_edges
from passband.kernels.jit import kernel
from passband.kernels.lanewise import leak, where
from passband.kernels.openmp import Team
from passband.kernels.tiles import Span, Tile, each_tile, fold


class _Terms(NamedTuple):
    """The arguments that all four kernels start with."""

    loops: EdgeLoops
    own: RowMajor
    other: RowMajor
    at_edge: RowMajor
    """Empty if there is a projection."""
    to_project: RowMajor
    projection: RowMajor

    def of_row(
        self,
        tile: Tile,
        row: Value,
        by_column: Sequence[RowMajor] = (),
        by_edge: Sequence[RowMajor] = (),
        by_head: Sequence[RowMajor] = (),
    ) -> Iterator[tuple[Value, Value, Value]]:
        """A loop that gives each entry's column, edge and z, and prefetches as ``Tile.edges``."""
        code, own = self.loops.code, tile.load_or_zero(self.own, row)
        wanted = [self.other, *by_column], [self.at_edge, *by_edge], by_head, [self.to_project]
        for column, edge in tile.edges(row, *wanted):
            term = Variable(tile.load_or_zero(self.at_edge, edge))
            with code.loop(0, self.projection.rows) as i:
                term.set(term + tile.load(self.projection[i]) * self.to_project[edge][i])
            yield column, edge, own + tile.load_or_zero(self.other, column) + term


class _Outputs(NamedTuple):
    """The terms' gradients, which come next for both backward kernels. Any may be left out."""

    at_edge: RowMajor
    to_project: RowMajor
    """Starts as zeros."""
    projection: RowMajor
    """A partial sum for each part of the rows. Starts as zeros."""
    own: RowMajor

    def add(self, z: _Terms, tile: Tile, edge: Value, change: Value) -> None:
        """Pass on the gradient of one edge's z to that edge's terms."""
        code, depth = z.loops.code, z.projection.rows
        with code.when(self.at_edge.rows):
            tile.store(self.at_edge[edge], change)
        with code.when(self.to_project.rows), code.loop(0, depth) as i:
            entry, row = Span(code, i, 1), self.to_project[edge]
            entry.store(row, entry.load(row) + fold(change * tile.load(z.projection[i]), 1))
        with code.when(self.projection.rows), code.loop(0, depth) as i:
            place = self.projection[z.loops.part * depth + i]
            tile.store(place, tile.load(place) + change * z.to_project[edge][i])


@over_edges
def _sums(loops: EdgeLoops) -> None:
    z, (out,) = _Terms(loops, *loops.take(5)), loops.take(1)
    for tile in each_tile(loops):
        with loops.rows() as row:
            total = Variable(tile.zero())
            for _, _, value in z.of_row(tile, row):
                total.set(total + leak(value, loops.factor, value))
            tile.store(out[row], total)


@kernel
def sums(team: Team, arguments: tuple[Any, ...]) -> None:
    _sums(team, arguments)


@over_edges
def _pull_back_sums(loops: EdgeLoops) -> None:
    z, out = _Terms(loops, *loops.take(5)), _Outputs(*loops.take(4))
    by_row, by_column = loops.take(2)
    for tile in each_tile(loops):
        with loops.rows() as row:
            total = Variable(tile.zero())
            for column, edge, value in z.of_row(tile, row, [by_column], [out.at_edge]):
                gradient = tile.load(where(by_row.rows < 1, by_column[column], by_row[row]))
                change = leak(value, loops.factor, gradient)
                total.set(total + change)
                out.add(z, tile, edge, change)
            with loops.code.when(out.own.rows):
                tile.store(out.own[row], total)


@kernel
def pull_back_sums(team: Team, arguments: tuple[Any, ...]) -> None:
    """The sums' gradient is given either for the rows or for the columns."""
    _pull_back_sums(team, arguments)


@over_edges
def _scores(loops: EdgeLoops) -> None:
    z, (vectors, out) = _Terms(loops, *loops.take(5)), loops.take(2)
    for tile in each_tile(loops):
        vector = tile.load(vectors[0])
        with loops.rows() as row:
            for _, edge, value in z.of_row(tile, row, by_head=[out]):
                tile.store_sums(out[edge], vector * leak(value, loops.factor, value))


@kernel
def scores(team: Team, arguments: tuple[Any, ...]) -> None:
    _scores(team, arguments)


@over_edges
def _pull_back_scores(loops: EdgeLoops) -> None:
    z, out = _Terms(loops, *loops.take(5)), _Outputs(*loops.take(4))
    code, (vectors, gradient, of_vectors) = loops.code, loops.take(3)
    for tile in each_tile(loops):
        vector, of_vector = tile.load(vectors[0]), Variable(tile.zero())
        with loops.rows() as row:
            total = Variable(tile.zero())
            for _, edge, value in z.of_row(tile, row, (), [out.at_edge], [gradient]):
                gated = leak(value, loops.factor, tile.spread(gradient[edge]))
                of_vector.set(of_vector + gated * value)
                total.set(total + gated * vector)
                out.add(z, tile, edge, gated * vector)
            with code.when(out.own.rows):
                tile.store(out.own[row], total)
        with code.when(of_vectors.rows):
            tile.store(of_vectors[loops.part], of_vector)


@kernel
def pull_back_scores(team: Team, arguments: tuple[Any, ...]) -> None:
    """The vectors' gradient is a partial sum for each part of the rows."""
    _pull_back_scores(team, arguments)
