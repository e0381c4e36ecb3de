"""Sparse steps and sums of polynomials as single calls of the kernel. Nothing is differentiable.

The kernel takes bare addresses, so every shape and precision is checked here or in ``plans``.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from passband.kernels import sweep
from passband.kernels.program import Program, system_entries, workspace_bytes
from passband.nn.ops import buffers, launch, plans
from passband.nn.ops.compressed import CompressedRows, compress, may_compress
from passband.nn.ops.pattern import Matrix
from passband.nn.ops.plans import Factors, Steps

# Larger weights leave the second-level cache, and BLAS overtakes the kernel.
_MOST_WEIGHT_BYTES = 2**20
# Without a sparse product to share each tile with, BLAS overtakes it sooner.
_MOST_PLAIN_BYTES = 2**16
# Plain dense products were measured against MKL only, and need OpenMP to use several threads.
_BEATS_BLAS = torch.backends.mkl.is_available() and launch.has_openmp()
_ZEROS = {torch.float32: np.float32(0), torch.float64: np.float64(0)}

Recurrence = tuple[Matrix | None, Steps, int]
"""A summand's matrix and steps, and which of the distinct features it takes."""


class FusedSum(NamedTuple):
    """A sum of polynomials that the kernel can do, without its features and weights."""

    layout: plans.Layout
    recurrences: Sequence[Recurrence]
    rows: list[int]
    """Of the result, and of each x."""
    compressed: list[CompressedRows | None]

    def forward(self, tensors: Sequence[Tensor], bias: Tensor | None) -> Tensor:
        """``tensors`` are each x, then each summand's weights."""
        return self._run(plans.forward(self.layout, bias is not None), tensors, bias)[0]

    def backward(
        self, tensors: Sequence[Any], gradient: Tensor, needs: tuple[bool, ...]
    ) -> list[Tensor | None]:
        """The gradients of the tensors and the bias. An x may be None if no weights need it."""
        itemsize, features, before = self.layout
        count, summands = len(features), []
        for (which, steps, shape, _), weights in zip(before, tensors[count:], strict=True):
            x, expected = tensors[which], (self.rows[1 + which], features[which][0])
            if not (_is_like(weights, gradient, shape) and _is_like(x, gradient, expected)):
                raise RuntimeError("a tensor changed its shape or type after the forward pass")
            # A hook on saved tensors may have given the weights other strides.
            summands.append((which, steps, shape, weights.stride()))
        layout = itemsize, features, tuple(summands)
        found = iter(self._run(plans.backward(layout, needs), tensors, gradient))
        gradients = [next(found) if is_needed else None for is_needed in needs]
        for i, weights in enumerate(tensors[count:], count):
            if weights.ndim == 2 and (part := gradients[i]) is not None:
                gradients[i] = part.sum_to_size(weights.shape)
        return gradients

    def _run(self, program: Program, tensors: Sequence[Any], last: Tensor | None) -> list[Tensor]:
        count = len(self.compressed)
        features = enumerate(tensors[:count], len(self.rows))
        inputs = [_plain(x) if i in program.used else None for i, x in features]
        inputs += *tensors[count:], _plain(last)
        matrices: list[Any] = []
        for i, is_transposed in program.matrices:
            matrix: Any = self.compressed[i] if is_transposed is None else self.recurrences[i][0]
            matrices.append(matrix.T if is_transposed else matrix)
        return _run(program, self.rows, inputs, matrices, tensors[-1])


def prepare(
    recurrences: Sequence[Recurrence], tensors: Sequence[Tensor], bias: Tensor | None
) -> FusedSum | None:
    """The sum, if the kernel can do it and is the faster way."""
    count, dtype = len(tensors) - len(recurrences), tensors[0].dtype
    if dtype not in _ZEROS:
        return None
    for tensor in tensors if bias is None else (*tensors, bias):
        if tensor.dtype is not dtype or not launch.has_kernels(tensor) or tensor.is_neg():
            return None
    shapes, itemsize = [x.shape for x in tensors[:count]], dtype.itemsize
    if any(len(shape) != 2 or not shape[1] for shape in shapes):
        return None
    matrix, steps, which = recurrences[0]
    rows = matrix.pattern.shape[0] if matrix and steps else shapes[which][0]
    summands, largest = [], [0] * count
    for (matrix, steps, which), weights in zip(recurrences, tensors[count:], strict=True):
        shape = weights.shape
        if not weights.data_ptr() or 0 in shape:
            return None
        if matrix and steps and not _takes(matrix, rows, shapes[which][0], dtype):
            return None
        if len(shape) == 3:
            largest[which] = max(largest[which], shape[2])
        summands.append((which, steps, shape, weights.stride()))
    if bias is not None and bias.shape != (shape[2] if len(shape) == 3 else shapes[which][1],):
        return None
    features, compressed = [], []
    for x, (length, width), outputs in zip(tensors, shapes, largest, strict=False):
        sparse = compress(x) if may_compress(x, outputs) else None
        if sparse is None and width * outputs * itemsize > _MOST_WEIGHT_BYTES:
            return None
        features.append((width, length == rows, sparse is not None))
        compressed.append(sparse)
    if not (any(compressed) or any(steps for _, steps, _ in recurrences)):
        entries = max(shape[1] * outputs for shape, outputs in zip(shapes, largest, strict=True))
        if not _BEATS_BLAS or entries * itemsize > _MOST_PLAIN_BYTES:
            return None
    layout = itemsize, tuple(features), tuple(summands)
    return FusedSum(layout, recurrences, [rows, *(shape[0] for shape in shapes)], compressed)


def step(
    matrix: Matrix, factors: Factors, x: Tensor, previous: Tensor | None, bias: Tensor | None
) -> Tensor:
    """``a·Mx + b·x + c·previous + bias``, for a matrix with one value for each edge."""
    rows, (length, *shape), dtype = matrix.pattern.shape[0], x.shape, x.dtype
    if previous is None:
        factors = factors[0], factors[1], 0.0
    if bias is not None and bias.shape != x.shape[1:]:
        bias = bias.expand(1, *shape)[0]
    if not (
        _takes(matrix, rows, length, dtype)
        and (rows == length or not factors[1])
        and _is_like(previous, x, (rows, *shape))
        and _is_like(bias, x, tuple(shape))
    ):
        raise ValueError(f"a step of {matrix.pattern.shape} does not suit {dtype} {tuple(x.shape)}")
    program = plans.step(dtype.itemsize, tuple(shape), factors, bias is not None)
    return _run(program, [rows], [_plain(x), _plain(previous), _plain(bias)], [matrix], x)[0]


def _takes(matrix: Matrix, rows: int, columns: int, dtype: torch.dtype) -> bool:
    values, diagonal = matrix.values, matrix.diagonal
    if diagonal is not None and (diagonal.dtype, diagonal.shape, rows) != (dtype, (rows,), columns):
        return False
    pattern = matrix.pattern
    return (values.dtype, values.numel(), pattern.shape) == (dtype, pattern.size, (rows, columns))


def _is_like(tensor: Tensor | None, like: Tensor, shape: tuple[int, ...]) -> bool:
    if tensor is None:
        return True
    return tensor.shape == shape and tensor.dtype is like.dtype and tensor.is_cpu


def _plain(tensor: Tensor | None) -> Tensor | None:
    """The tensor's entries in C order. torch has tensors of zeros that own no memory."""
    if tensor is None or (tensor.is_contiguous() and tensor.data_ptr()):
        return tensor
    return buffers.empty(tensor.shape, tensor).copy_(tensor)


def _run(
    program: Program,
    rows: list[int],
    inputs: list[Tensor | None],
    matrices: list[Matrix | CompressedRows],
    like: Tensor,
) -> list[Tensor]:
    """Run a program, and return the arrays that it asked for."""
    table = rows + [0 if tensor is None else tensor.data_ptr() for tensor in inputs]
    held, entries = [], 0
    for matrix in matrices:
        sparse = matrix if isinstance(matrix, CompressedRows) else CompressedRows.of(matrix)
        table += sparse.fields
        entries += sparse.size
        held.append(sparse)
    arrays = [
        buffers.empty((rows[length], *shape), like)
        if strides is None
        else like.new_empty_strided(shape, strides)
        for length, shape, strides in program.arrays
    ]
    table += [array.data_ptr() for array in arrays]
    work = program.work[0] * max(rows) + program.work[1] * entries
    _, chunks = launch.divide(work, program.is_one_pass)
    size = workspace_bytes(program, chunks) // like.element_size()
    workspace = buffers.empty((size,), like) if size else like
    table = system_entries(program, chunks, workspace.data_ptr()) + table
    arguments = program.instructions, np.array(table, np.int64), _ZEROS[like.dtype]
    launch.launch(sweep.sweep, work, *arguments, one_pass=program.is_one_pass)
    return arrays
