"""Reading saved results."""

import json
from dataclasses import Field, fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from passband.base.errors import PassbandError
from passband.report.results import FORMAT_VERSION, EnergySpectrum, FullProfile, Profile

_KINDS: dict[str, Any] = {f"passband.{r.kind}": r for r in (Profile, FullProfile, EnergySpectrum)}


def load(path: str | PathLike[str]) -> Any:
    """The ``Profile``, ``FullProfile`` or ``EnergySpectrum`` that was saved as JSON."""
    try:
        stored = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise PassbandError(f"{path} is not JSON: {error}") from None
    if not isinstance(stored, dict) or str(stored.get("format")) not in _KINDS:
        raise PassbandError(f"{path} is not a result that passband saved")
    if stored.get("version") != FORMAT_VERSION:
        raise PassbandError(
            f"{path} has format version {stored.get('version')!r} and this passband reads "
            f"version {FORMAT_VERSION}; upgrade passband"
        )
    kind, values = _KINDS[stored["format"]], {}
    sizes: dict[str, int] = {}
    for entry in fields(kind):
        try:
            values[entry.name] = _restore(entry, stored[entry.name], sizes)
        except (KeyError, TypeError, ValueError):
            raise PassbandError(f"{path}: {entry.name!r} is missing or malformed") from None
    return kind(**values)


def _restore(entry: Field[Any], value: Any, sizes: dict[str, int]) -> Any:
    """One field's value. ``sizes`` gathers the axes' lengths, on which all fields must agree."""
    if value is None and entry.default is None:
        return None
    if "axes" in entry.metadata:
        value, axes = np.array(value, np.float64), entry.metadata["axes"]
        # Only a support's curves have gaps.
        if (np.isinf(value) if "s" in axes else ~np.isfinite(value)).any():
            raise ValueError
    elif "labels" in entry.metadata:
        value, axes = tuple(map(str, value)), entry.metadata["labels"]
    elif isinstance(value, entry.type):  # type: ignore[arg-type]
        return value
    else:
        raise TypeError
    for axis, size in zip(axes, np.shape(value), strict=True):
        if sizes.setdefault(axis, size) != size or size == 0:
            raise ValueError
    return value
