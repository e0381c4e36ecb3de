"""What both methods deliver, before it is put together into a result."""

from dataclasses import dataclass

from passband.base.arrays import Array


@dataclass(frozen=True)
class Axis:
    """The columns of a profile."""

    frequencies: Array
    density: Array
    centroids: Array
    """The mean frequency within each column."""
    occupied: Array


@dataclass(frozen=True)
class Row:
    """One support's profile. The fields are those of ``Profile``."""

    response: Array
    gain: Array
    stderr: Array
    gain_stderr: Array
    deviation: Array
    spread: float = 0.0
    spread_stderr: float = 0.0
