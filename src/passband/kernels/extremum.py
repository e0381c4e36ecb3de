"""Each row's largest message ``weights[e, head] · x[column]``. With the factor -1, the least.

The forward pass records, in one bit for each edge and channel, which messages equal the result. So
the backward pass reads one row of features for each edge, and does not need the result.
"""

import math
from typing import Any

from llvmlite import ir

from passband.kernels.codegen import INTEGER, Value, Variable
from passband.kernels.edge_loops import EdgeLoops, RowMajor, over_edges
from passband.kernels.jit import kernel
from passband.kernels.lanewise import as_numbers, compare, constant, larger, where
from passband.kernels.openmp import Team
from passband.kernels.tiles import Tile, each_tile


def _weighted(loops: EdgeLoops, tile: Tile, value: Value, weights: RowMajor, edge: Value) -> Value:
    result = Variable(value)
    with loops.code.when(weights.rows):
        result.set(value * tile.spread(weights[edge]))
    return result


def _words(row: Value) -> Value:
    return Value(row.builder, row.builder.bitcast(row.raw, INTEGER.as_pointer()))


def _packed(mask: Value) -> Value:
    bits = mask.builder.bitcast(mask.raw, ir.IntType(mask.raw.type.count))
    return Value(mask.builder, mask.builder.zext(bits, INTEGER))


def _unpacked(bits: Value, lanes: int) -> Value:
    low = bits.builder.trunc(bits.raw, ir.IntType(lanes))
    return Value(bits.builder, bits.builder.bitcast(low, ir.VectorType(ir.IntType(1), lanes)))


@over_edges
def _extremum(loops: EdgeLoops) -> None:
    ties, weights, x, counts, out = loops.take(5)
    for tile in each_tile(loops):
        with loops.rows() as row:
            peak = Variable(constant(-math.inf, tile.zero()))
            for source, edge in tile.edges(row, by_column=[x], by_head=[weights], whole=[ties]):
                message = _weighted(loops, tile, tile.load(x[source]), weights, edge) * loops.factor
                is_number = compare(message, "==", message)
                peak.set(where(is_number, larger(message, peak), message))
            best = where(loops.degree(row) < 1, tile.zero(), peak * loops.factor)
            tile.store(out[row], best)
            with loops.code.when(counts.rows):
                # torch counts the zero that the result starts from as one of the ties.
                count = Variable(as_numbers(compare(best, "==", 0.0), best))
                for source, edge in loops.edges(row):
                    message = _weighted(loops, tile, tile.load(x[source]), weights, edge)
                    is_tie = compare(message, "==", best)
                    _words(ties[edge])[tile.index] = _packed(is_tie)
                    count.set(where(is_tie, count + 1.0, count))
                tile.store(counts[row], count)


@kernel
def extremum(team: Team, arguments: tuple[Any, ...]) -> None:
    """Unless ``counts`` is left out, it gets the number of ties, and ``ties`` their bits."""
    _extremum(team, arguments)


@over_edges
def _pull_back(loops: EdgeLoops) -> None:
    ties, weights, x, shares, of_weights, of_x = loops.take(6)
    for tile in each_tile(loops):
        with loops.rows() as row:
            total, by_head = Variable(tile.zero()), [weights, of_weights]
            for target, edge in tile.edges(row, by_column=[shares], by_head=by_head, whole=[ties]):
                is_tie = _unpacked(_words(ties[edge])[tile.index], tile.lanes)
                # A product, as in torch, so that all messages of a NaN get a NaN gradient.
                share = tile.load(shares[target]) * as_numbers(is_tie, total)
                total.set(total + _weighted(loops, tile, share, weights, edge))
                with loops.code.when(of_weights.rows):
                    tile.store_sums(of_weights[edge], share * tile.load(x[row]))
            tile.store(of_x[row], total)


@kernel
def pull_back(team: Team, arguments: tuple[Any, ...]) -> None:
    """On the transposed pattern. ``shares`` is the result's gradient over the number of ties."""
    _pull_back(team, arguments)
