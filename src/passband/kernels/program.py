"""Writing programs for ``sweep``, in terms of whole matrices.

A program fixes widths, but reads addresses and numbers of rows from a table, so one program serves
every call of a layer. The table holds the ``SYSTEM`` entries, then the caller's inputs, six entries
for each sparse matrix, and the addresses of the arrays that the program asks for.
"""

import struct
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from passband.base.arrays import Array
from passband.kernels import gemm, spmm
from passband.kernels.gemm import TILE_ROWS
from passband.kernels.panels import CACHE_LINE
from passband.kernels.sweep import ROUTINES

Slot = tuple[int, int]
"""A section of the table, and a position in it."""

SYSTEM, INPUT, SPARSE, ALLOCATED = range(4)
# Zero, the number of chunks, the workspace's three parts, and the bytes from one chunk's own part
# of it to the next.
_ZERO, _CHUNKS, _SHARED, _TILE, _SUMS, _CHUNK_BYTES = ((SYSTEM, i) for i in range(6))

# Threads share the copying and summing of weights with more entries than this.
_SERIAL_ENTRIES = 2**15


class Argument(NamedTuple):
    """A number that is worked out for each tile. ``sweep`` has the formula."""

    slot: Slot = _ZERO
    constant: int = 0
    per_first_row: int = 0
    per_row: int = 0
    per_chunk: Slot = _ZERO


_ROWS = Argument(per_row=1)


class DenseTile(NamedTuple):
    """The current tile of a C-contiguous matrix. With a stride of zero, one row stands for all."""

    address: Argument
    width: int
    stride: int


NOTHING = DenseTile(Argument(), 0, 0)


class Strided(NamedTuple):
    """A small matrix with any strides, such as a weight or its gradient."""

    address: Argument
    shape: tuple[int, int]
    strides: tuple[int, int]

    @property
    def T(self) -> Strided:
        return Strided(self.address, self.shape[::-1], self.strides[::-1])


class Sparse(NamedTuple):
    starts: Argument
    stops: Argument
    indices: Argument
    values: Argument
    entries: Argument
    diagonal: Argument
    width: int


class Program(NamedTuple):
    instructions: Array
    matrices: tuple[Any, ...]
    """The names of the sparse matrices that the table must describe."""
    arrays: tuple[tuple[int, tuple[int, ...], tuple[int, ...] | None], ...]
    """The arguments of each call of ``allocate``."""
    workspace: tuple[int, int, int]
    """The bytes that all chunks share, and that each needs for a tile and for its sums."""
    work: tuple[int, int]
    """About how many numbers are read for each row, and for each sparse entry."""
    is_one_pass: bool
    used: frozenset[int]
    """The inputs that the program reads."""


class ProgramWriter:
    _indptr: Argument

    def __init__(self, inputs: int, itemsize: int) -> None:
        self._inputs, self._itemsize = inputs, itemsize
        self._packing: list[list[Argument | int]] = []
        self._passes: list[list[Argument | int]] = []
        self._matrices: list[Hashable] = []
        self._arrays: list[tuple[int, tuple[int, ...], tuple[int, ...] | None]] = []
        self._shared = self._tile = self._most_sums = self._row_work = self._entry_work = 0
        self._start_pass()

    def dense(self, slot: Slot, width: int) -> DenseTile:
        return DenseTile(Argument(slot, per_first_row=width * self._itemsize), width, width)

    def sparse(self, name: Hashable, width: int = 0) -> Sparse:
        if name not in self._matrices:
            self._matrices.append(name)
        first, steps = 6 * self._matrices.index(name), (4, 4, 0, 0, 0, 0)
        fields = [Argument((SPARSE, first + i), 0, step) for i, step in enumerate(steps)]
        return Sparse(fields[0], fields[1], fields[2], fields[3], fields[4], fields[5], width)

    def allocate(
        self, rows: int, shape: tuple[int, ...], strides: tuple[int, ...] | None = None
    ) -> Slot:
        """A new array. Without strides, input ``rows`` is its length and ``shape`` is a row's."""
        self._arrays.append((rows, shape, strides))
        return ALLOCATED, len(self._arrays) - 1

    def tile(self, width: int) -> DenseTile:
        """Memory for a result that only the next instructions read. All such results share it."""
        self._tile = max(self._tile, self._bytes(TILE_ROWS * width))
        return DenseTile(Argument(_TILE, per_chunk=_CHUNK_BYTES), width, width)

    def packed(self, weight: Strided) -> DenseTile:
        """A weight in C order. If it needs a copy, that is made before the first pass."""
        rows, width = weight.shape
        address = weight.address
        if (rows > 1 and weight.strides[0] != width) or (width > 1 and weight.strides[1] != 1):
            address = Argument(_SHARED, self._shared)
            self._shared += self._bytes(rows * width)
            copying = self._copy(weight, Strided(address, weight.shape, (width, 1)))
            self._packing.append(self._small_pass(weight.shape, copying))
        return DenseTile(address, width, width)

    def step(
        self,
        matrix: Sparse,
        factors: Sequence[float],
        x: DenseTile,
        previous: DenseTile,
        addend: DenseTile,
        out: DenseTile,
        scale: Argument = NOTHING.address,
    ) -> None:
        """``out = (a·Mx + b·x + c·previous)·scale + addend``. An earlier pass must have made x."""
        a, b, c = struct.unpack("3q", struct.pack("3d", *factors))
        if not matrix.width and self._indptr.slot == _ZERO:
            self._indptr = Argument(matrix.starts.slot)
        whole, c = x.address._replace(per_first_row=0), 0 if previous is NOTHING else c
        operands = Argument(per_first_row=1), whole, previous.address, a, b, c, scale
        result = addend.address, addend.stride, out.address
        self._add(spmm.multiply, _ROWS, out.width, *matrix[:6], *operands, *result)
        self._entry_work = max(self._entry_work, out.width + 16)
        self._pass_work += out.width + 16

    def multiply(
        self, x: DenseTile | Sparse, weight: DenseTile, addend: DenseTile, out: DenseTile
    ) -> None:
        """``out = x @ weight + addend``."""
        if isinstance(x, Sparse):
            return self.step(x, (1.0, 0.0, 0.0), weight, NOTHING, addend, out)
        operands = x.address, x.stride, 1, weight.address, addend.address, addend.stride
        self._pass_work += x.width * out.width // 8 + out.width
        return self._add(
            gemm.multiply, _ROWS, out.width, x.width, *operands, out.address, *_next_tiles(x, out)
        )

    def scale(self, x: DenseTile, scales: DenseTile, addend: DenseTile, out: DenseTile) -> None:
        """``out = x * scales + addend``."""
        operands = x.address, scales.address, addend.address, addend.stride, out.address
        self._pass_work += out.width
        self._add(gemm.scale, _ROWS, out.width, *operands)

    def column_sums(self, x: DenseTile, y: DenseTile, out: Strided) -> None:
        """``out = Σ_i x[i] * y[i]`` over the whole pass, or ``Σ_i x[i]`` if y is ``NOTHING``."""
        sums = self._sums_for(out)
        self._pass_work += x.width
        self._add(gemm.add_column_sums, _ROWS, x.width, x.stride, x.address, y.address, sums)

    def inner_products(self, x: DenseTile | Sparse, y: DenseTile, out: Strided) -> None:
        """``out = xᵀy`` over the whole pass."""
        if isinstance(x, Sparse):
            self._entry_work = max(self._entry_work, y.width + 16)
            return self._add(spmm.scatter, _ROWS, y.width, *x[:4], y.address, self._sums_for(out))
        # Vectors run along the second factor. It should be the wider, or suit the output's order.
        if (min(x.width, 64), out.strides[1]) > (min(y.width, 64), out.strides[0]):
            x, y, out = y, x, out.T
        sums = self._sums_for(out)
        operands = x.address, 1, x.stride, y.address, sums, y.width, sums
        self._pass_work += x.width * y.width // 8
        return self._add(gemm.multiply, x.width, y.width, _ROWS, *operands, *_next_tiles(x, y))

    def end_pass(self, rows: int) -> None:
        """Run the instructions so far on as many rows as this input says."""
        if self._body:
            cleared = Argument(_SUMS, per_chunk=_CHUNK_BYTES), Argument(constant=self._sums)
            header = 1, TILE_ROWS, Argument((INPUT, rows)), self._indptr, *cleared
            self._passes += [[*header, *self._body], *self._reductions]
            self._most_sums = max(self._most_sums, self._sums)
            self._row_work = max(self._row_work, self._pass_work)
        self._start_pass()

    def finish(self) -> Program:
        sections = np.cumsum([0, 6, self._inputs, 6 * len(self._matrices)]).tolist()
        words: list[int] = []
        slots: set[Slot] = set()
        for items in self._packing + self._passes:
            start = len(words)
            words.append(0)
            for item in items:
                if isinstance(item, Argument):
                    slot, per_chunk = (sections[part] + i for part, i in (item[0], item[4]))
                    slots.add(item.slot)
                    words += slot, *item[1:4], per_chunk
                else:
                    words.append(item)
            words[start] = len(words) - start
        return Program(
            np.array(words, np.int64),
            tuple(self._matrices),
            tuple(self._arrays),
            (self._shared, self._tile, self._most_sums),
            (self._row_work, self._entry_work),
            len(self._packing + self._passes) == 1,
            frozenset(i for part, i in slots if part == INPUT),
        )

    def _start_pass(self) -> None:
        self._body: list[Argument | int] = []
        self._reductions: list[list[Argument | int]] = []
        self._indptr = Argument()
        self._sums: int = 0
        self._pass_work: int = 0

    def _add(self, routine: Callable[..., None], *arguments: Argument | int) -> None:
        self._body += _instruction(routine, *arguments)

    def _sums_for(self, out: Strided) -> Argument:
        """Zeros for each chunk to add to. After the pass, their total is written to ``out``.

        The chunks are added in order, so the result does not depend on which thread took which.
        """
        width, first = out.shape[1], Argument(_SUMS, self._sums)
        self._sums += self._bytes(out.shape[0] * width)
        rows = first._replace(per_first_row=width * self._itemsize)
        others, stride = Argument(_CHUNKS, -1), Argument(_CHUNK_BYTES)
        adding = _instruction(gemm.add_chunks, others, Argument(per_row=width), stride, rows)
        copying = self._copy(Strided(first, out.shape, (width, 1)), out)
        self._reductions.append(self._small_pass(out.shape, adding + copying))
        return first._replace(per_chunk=_CHUNK_BYTES)

    def _copy(self, x: Strided, out: Strided) -> list[Argument | int]:
        operands: list[Argument | int] = []
        for address, _, (down, along) in (x, out):
            operands += address._replace(per_first_row=down * self._itemsize), down, along
        return _instruction(gemm.copy, _ROWS, x.shape[1], *operands)

    def _small_pass(
        self, shape: tuple[int, int], body: list[Argument | int]
    ) -> list[Argument | int]:
        is_shared, none = int(shape[0] * shape[1] > _SERIAL_ENTRIES), Argument()
        return [is_shared, 16, Argument(constant=shape[0]), none, none, none, *body]

    def _bytes(self, count: int) -> int:
        return -(-count * self._itemsize // CACHE_LINE) * CACHE_LINE


def _next_tiles(*matrices: DenseTile) -> Iterator[Argument | int]:
    """For each matrix, the address of the tile after the current one, and its width."""
    for address, width, _ in matrices:
        yield address._replace(constant=address.constant + TILE_ROWS * address.per_first_row)
        yield width if address.per_first_row else 0


def _instruction(routine: Callable[..., None], *values: Argument | int) -> list[Argument | int]:
    assert len(values) == routine.__code__.co_argcount - 1
    arguments = (v if isinstance(v, Argument) else Argument(constant=v) for v in values)
    return [ROUTINES.index(routine), len(values), *arguments]


def system_entries(program: Program, chunks: int, workspace: int) -> list[int]:
    """The start of the table, given the address of ``workspace_bytes`` bytes."""
    shared, tile, sums = program.workspace
    return [0, chunks, workspace, workspace + shared, workspace + shared + tile, tile + sums]


def workspace_bytes(program: Program, chunks: int) -> int:
    shared, tile, sums = program.workspace
    return shared + chunks * (tile + sums)
