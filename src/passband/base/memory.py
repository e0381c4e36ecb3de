"""Refuse work that would not fit in memory, before it starts."""

from pathlib import Path

from passband.base.errors import TooLargeError

_ALWAYS_FITS = 2**28
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_bytes() -> int:
    import psutil  # Only large requests pay for this import.

    available = int(psutil.virtual_memory().available)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(available, int(limit)) if limit.isdigit() else available


def fits(size: float) -> bool:
    return size <= _ALWAYS_FITS or size <= available_bytes()


def require_memory(size: float, work: str, advice: str = "") -> None:
    if not fits(size):
        raise TooLargeError(
            f"{work} needs an estimated {size / 1e9:,.1f} GB of memory and "
            f"{available_bytes() / 1e9:,.1f} GB is free{'; ' if advice else ''}{advice}"
        )
