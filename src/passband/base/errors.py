"""The errors that bad input raises."""

import difflib
import math
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from traceback import walk_tb

_TORCH_EXTRA = ("torch", "torch_geometric", "safetensors", "filelock", "optuna")


class PassbandError(ValueError):
    """Bad input. The message is one line that names the cause."""


class TooLargeError(PassbandError, MemoryError):
    """The input is past a stated limit, or the work would not fit in memory."""


class UnavailableError(PassbandError, ImportError):
    """A package of the torch extra is missing, or does not work with what else is installed."""


def unknown_name(kind: str, name: object, known: Collection[str]) -> PassbandError:
    """An error that offers the nearest known name and lists them all."""
    nearest = difflib.get_close_matches(str(name).lower(), known, n=1)
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    return PassbandError(f"unknown {kind} {name!r}: {hint}choose from {', '.join(known)}")


def check_count(name: str, value: object, least: int, most: int | None = None) -> None:
    """Refuse anything but a whole number from ``least`` to ``most``."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or int(value) < least or (most is not None and int(value) > most):  # type: ignore[call-overload]
        span = f"at least {least}" if most is None else f"from {least} to {most:,}"
        raise PassbandError(f"{name} must be a whole number, {span}; got {value!r}")


def check_flag(name: str, value: object) -> None:
    if value not in (True, False):
        raise PassbandError(f"{name} must be True or False; got {value!r}")


def as_float(value: object) -> float:
    """NaN for anything but a number that a float can hold, so that every comparison fails."""
    try:
        return float(value) if isinstance(value, Real) else math.nan
    except OverflowError:
        return math.nan


def check_between(name: str, value: object, low: float, high: float) -> None:
    """Refuse anything but a number strictly between ``low`` and ``high``."""
    if not low < as_float(value) < high:
        raise PassbandError(f"{name} must be a number between {low:g} and {high:g}; got {value!r}")


@contextmanager
def naming_device_memory() -> Iterator[None]:
    """If torch runs out of memory in the block, say so in one line."""
    try:
        yield
    except RuntimeError as error:
        torch = sys.modules.get("torch")
        is_on_card = torch is not None and isinstance(error, torch.cuda.OutOfMemoryError)
        if not (is_on_card or "can't allocate memory" in str(error)):
            raise
        raise TooLargeError(
            f"{'the GPU' if is_on_card else 'the machine'} ran out of memory; use a smaller model "
            "or batch, --precompute, or another device"
        ) from error


@contextmanager
def naming_the_extra(who: str, error: type[Exception] = UnavailableError) -> Iterator[None]:
    """If the block fails for want of the torch extra, or of a PyG that works, say how to get it."""
    try:
        yield
    except ModuleNotFoundError as missing:
        if str(missing.name).partition(".")[0] not in _TORCH_EXTRA:
            raise
        raise error(
            f"{who} needs {missing.name}: install the extra passband[torch], "
            'with pip install ".[torch]" in its source folder'
        ) from None
    except (AttributeError, TypeError) as failure:
        modules = (frame.f_globals.get("__name__") for frame, _ in walk_tb(failure.__traceback__))
        is_from_pyg = any(str(name).startswith("torch_geometric") for name in modules)
        if not (is_from_pyg and (fault := _pyg_fault())):
            raise
        raise error(
            f'{who} needs PyG, which {fault}: run pip install ".[torch]" in passband\'s source '
            "folder, with Python 3.14"
        ) from None


def _pyg_fault() -> str | None:
    """What PyG cannot do here. None if it works, and so an error from it is its caller's."""
    fault = f"cannot be imported with torch {sys.modules['torch'].__version__}"
    try:
        from torch_geometric.nn import LGConv

        fault = f"cannot make a layer on Python {sys.version_info.major}.{sys.version_info.minor}"
        LGConv()
    except Exception:
        return fault
    return None
