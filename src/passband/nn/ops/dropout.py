"""Dropout for training. torch's own draws its mask one number at a time on the CPU."""

from typing import Any

import torch
from torch import Tensor

from passband.kernels.dropout import drop
from passband.nn.ops import buffers, launch
from passband.nn.ops.batched import slicewise


def dropout(x: Tensor, rate: float, relu: bool = False) -> Tensor:
    """Dropout of x, or of ``relu(x)`` with ``relu``. The mask is seeded from torch's generator."""
    if not rate:
        return x.relu() if relu else x
    if x.layout is torch.sparse_csr:
        places, values = (x.crow_indices(), x.col_indices()), dropout(x.values(), rate, relu)
        return torch.sparse_csr_tensor(*places, values, x.shape, check_invariants=False)
    if x.layout is not torch.strided:
        return dropout(x.to_sparse_csr(), rate, relu)
    if not launch.has_kernels(x) or x.element_size() < 4 or torch.compiler.is_compiling():
        return torch.nn.functional.dropout(x.relu() if relu else x, rate)
    return _DropoutFunction.apply(
        x, x.detach() if relu else None, int(torch.randint(2**62, ())), rate
    )


class _DropoutFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, gate: Tensor | None, key: int, rate: float) -> Tensor:
        out = buffers.empty(x.shape, x)
        values, target = buffers.array(x).reshape(-1), buffers.array(out).reshape(-1)
        gates = values[:0] if gate is None else buffers.array(gate).reshape(-1)
        launch.launch(drop, 2 * len(values), values, gates, target, key, float(rate))
        ctx.mask = key, rate
        # The output can serve as the ReLU's gate. The next layer saves it anyway, so x is freed.
        ctx.save_for_backward(out if gate is not None and gate.is_set_to(x) else gate)
        return out

    @staticmethod
    @slicewise
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return _DropoutFunction.apply(gradient, *ctx.saved_tensors, *ctx.mask), None, None, None
