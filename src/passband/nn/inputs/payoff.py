"""When a call is large enough for the kernels to pay.

A small call spends most of its time in Python, and PyG's layers run less Python than ours.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from passband.nn import compat
from passband.nn.ops import card, launch

SMALLEST_WORK = {"cpu": 3 * 2**17, "cuda": 2**25}
"""The least edges × channels for which the kernels are used. A card's is an estimate."""

# On the CPU, PyG takes about as long over an edge with fewer channels as over one with this many.
_FEWEST_CHANNELS = 32
_PRECISE = torch.float32, torch.float64
_INDICES = torch.int64, torch.int32


def pays(layer: Any, arguments: Sequence[Any]) -> bool:
    """Whether a call with these arguments is faster on the kernels. It reads no entries."""
    if torch.jit.is_tracing():  # type: ignore[attr-defined]
        # The tracer warns when sizes are compared. A later check sends traced calls to PyG's code.
        return True
    x, edges = _features_and_edges(arguments)
    if x is None:
        # The layer holds its features, as a table of embeddings does.
        return all(tensor.is_cpu for tensor in arguments if isinstance(tensor, Tensor))
    if not launch.has_kernels(x):
        return _pays_on_card(layer, x, edges or 0)
    if edges is None:
        # The layer holds its graph, or builds it.
        return True
    channels = max(_FEWEST_CHANNELS, x.shape[-1], _outputs(layer) or 0)
    return edges * channels + x.numel() >= SMALLEST_WORK["cpu"]


def _pays_on_card(layer: Any, x: Tensor, edges: int) -> bool:
    # Attention sends its outputs along the edges. Other layers send those or their inputs.
    channels = _outputs(layer) or x.shape[-1]
    channels = channels if "heads" in vars(layer) else min(channels, x.shape[-1])
    if edges * channels < SMALLEST_WORK["cuda"] or x.dtype not in _PRECISE:
        return False
    # Looking up a graph waits for the card, which is forbidden while a CUDA graph is captured.
    if x.is_cuda and torch.cuda.is_current_stream_capturing():
        return False
    return not torch.is_autocast_enabled("cuda") and card.has_kernels(x)


def _features_and_edges(arguments: Sequence[Any]) -> tuple[Tensor | None, int | None]:
    """The first matrix of floats, and the number of edges in all the graphs."""
    x, edges = None, None
    for tensor in arguments:
        if not isinstance(tensor, Tensor) or tensor.ndim < 2:
            continue
        if x is None and tensor.is_floating_point():
            x = tensor
        elif tensor.layout is not torch.strided:
            edges = (edges or 0) + compat.count_entries(tensor)
        elif tensor.dtype in _INDICES and tensor.shape[0] == 2:
            edges = (edges or 0) + tensor.shape[1]
    return x, edges


def _outputs(layer: Any) -> int | None:
    settings = vars(layer)
    outputs, heads = settings.get("out_channels"), settings.get("heads")
    return outputs * (heads if type(heads) is int else 1) if type(outputs) is int else None
