"""A random projection of many channels onto a few, which keeps each band's expected energy."""

import math

import torch
from torch import Tensor

from passband.analysis.sampling import sign_array

_MOST_AXES = 64
_SAMPLED_ROWS = 512


def signs(shape: tuple[int, ...], random: torch.Generator) -> Tensor:
    seed = int(torch.randint(2**62, (), generator=random))
    return torch.from_numpy(sign_array(math.prod(shape), [seed])).view(shape)


class Sketch:
    """Adds a signal's principal axes into ``width`` columns, in turn and with random signs.

    The signal's components along those axes are orthogonal, so the signs barely change the total
    energy. In a plain random projection, the random weight of one strong channel would scale all
    the bands up or down together.
    """

    def __init__(self, example: Tensor, width: int, random: torch.Generator) -> None:
        self._width, self._random = width, random
        self._axes: Tensor | None = None
        if example.shape[1] > width:
            rows = example[:: max(len(example) // _SAMPLED_ROWS, 1)].cpu().nan_to_num(0, 0, 0)
            rows = (rows / (float(rows.abs().max()) or 1)).float()
            span = torch.eye(min(rows.shape[1], _MOST_AXES))
            if rows.shape[1] > _MOST_AXES:
                span = torch.linalg.qr(rows.T @ signs((len(rows), _MOST_AXES), random)).Q
                rows = rows @ span
            self._axes = span @ torch.linalg.eigh((rows.T @ rows).double())[1].flip(1).float()

    def __call__(self, signal: Tensor) -> Tensor:
        """The signal, projected onto at most ``width`` columns."""
        axes, width = self._axes, self._width
        if axes is None:
            return signal
        channels, count = axes.shape
        turns = torch.eye(width)[torch.arange(count) % width] * signs((count, 1), self._random)
        folding = axes @ turns
        if count < channels:
            rest = signs((channels, width), self._random) / width**0.5
            folding += rest - axes @ (axes.T @ rest)
        return signal @ folding.to(signal)
