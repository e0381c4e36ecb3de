"""Refuse work that would not fit in memory, before it starts."""

from passband.base import cgroups
from passband.base.errors import TooLargeError

_ALWAYS_FITS = 2**28


def available_bytes() -> int:
    """The memory that is free on the machine, or in the container if that is less."""
    import psutil  # Only large requests pay for this import.

    on_machine, in_container = int(psutil.virtual_memory().available), cgroups.free_memory()
    return on_machine if in_container is None else min(on_machine, in_container)


def fits(size: float) -> bool:
    return size <= _ALWAYS_FITS or size <= available_bytes()


def require_memory(size: float, work: str, advice: str = "") -> None:
    if not fits(size):
        raise TooLargeError(
            f"{work} needs an estimated {size / 1e9:,.1f} GB of memory and "
            f"{available_bytes() / 1e9:,.1f} GB is free{'; ' if advice else ''}{advice}"
        )
