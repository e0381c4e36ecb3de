"""The masks of torch's own dropout, bit for bit. torch draws them one number at a time."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor

from passband.kernels.twister import WORDS, bernoulli
from passband.nn.ops import buffers, launch

# With fewer numbers, reading and writing the generator's state costs more than torch's draws.
_FEWEST = 2048
# The start of a CPU generator's state. ``left`` is one more than the number of unused words.
_STATE = np.dtype(
    [("seed", "u8"), ("left", "i4"), ("is_seeded", "i4"), ("next", "u8"), ("words", "u8", WORDS)]
)


def dropout_mask(like: Tensor, rate: float) -> Tensor | None:
    """What ``torch.nn.functional.dropout`` would now multiply this tensor by.

    The generator moves on as it would. None if torch should do it.
    """
    suits = like.dtype in (torch.float32, torch.float64) and launch.has_kernels(like)
    if not (suits and 0 < rate < 1 and like.numel() >= _FEWEST and like.is_contiguous()):
        return None
    return _draw(like, rate, torch.default_generator) if _matches_torch(like.dtype) else None


def _draw(like: Tensor, rate: float, generator: torch.Generator) -> Tensor:
    saved = generator.get_state()
    fields = saved.numpy()[: _STATE.itemsize].view(_STATE)[0]
    state, mask = np.empty(2 * WORDS, np.uint32), buffers.empty(like.shape, like)
    state[:WORDS], out = fields["words"], buffers.array(mask).reshape(-1)
    limit, scale = math.ceil((1 - rate) * 2**53), float(1 / out.dtype.type(1 - rate))
    place = bernoulli(state, WORDS + 1 - int(fields["left"]), limit, scale, out)
    fields["words"], fields["left"], fields["next"] = state[:WORDS], WORDS + 1 - place, place
    generator.set_state(saved)
    return mask


@cache
def _matches_torch(dtype: torch.dtype) -> bool:
    """Whether this build of torch draws in the way that the kernel does. Some use MKL's numbers."""
    ours, theirs = (torch.Generator().manual_seed(0) for _ in range(2))
    saved = ours.get_state().numpy()
    if len(saved) < _STATE.itemsize or saved[: _STATE.itemsize].view(_STATE)["left"] != 1:
        return False
    expected = torch.empty(WORDS + 7, dtype=dtype, device="cpu").bernoulli_(0.7, generator=theirs)
    is_equal = torch.equal(_draw(expected, 1 - 0.7, ours), expected.div_(0.7))
    return is_equal and torch.equal(ours.get_state(), theirs.get_state())
