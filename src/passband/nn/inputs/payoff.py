"""The rule for when a layer on a CUDA card takes the kernels, and not PyG's code."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from passband.nn import compat
from passband.nn.ops import card

SMALLEST_WORK = 2**25
"""The least edges × channels. With less, a step takes as long as its Python, and PyG has less."""

_PRECISE = torch.float32, torch.float64
_INDICES = torch.int64, torch.int32


def pays_on_card(layer: Any, arguments: Iterable[Any]) -> bool:
    """Whether a call with these arguments is faster on a card's kernels. It reads no entries."""
    x, edges = None, 0
    for tensor in arguments:
        if not isinstance(tensor, Tensor) or tensor.ndim < 2:
            continue
        if x is None and tensor.is_floating_point():
            x = tensor
        elif tensor.layout is not torch.strided:
            edges = max(edges, compat.count_entries(tensor))
        elif tensor.dtype in _INDICES and tensor.shape[0] == 2:
            edges = max(edges, tensor.shape[1])
    if x is None or edges * _message_width(layer, x) < SMALLEST_WORK or x.dtype not in _PRECISE:
        return False
    # Looking up a graph waits for the card, which is forbidden while a CUDA graph is captured.
    if x.is_cuda and torch.cuda.is_current_stream_capturing():
        return False
    return not torch.is_autocast_enabled("cuda") and card.has_kernels(x)


def _message_width(layer: Any, x: Tensor) -> int:
    """Attention sends its outputs along the edges. Other layers send those or their inputs."""
    settings, inputs = vars(layer), x.shape[-1]
    outputs, heads = settings.get("out_channels"), settings.get("heads")
    if type(outputs) is not int:
        return inputs
    return outputs * heads if type(heads) is int else min(inputs, outputs)
