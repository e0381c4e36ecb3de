"""Reading saved results."""

import json
from collections.abc import Collection
from dataclasses import Field, fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from passband.base.errors import PassbandError
from passband.results.advice import Advice
from passband.results.history import History
from passband.results.probes import Probe, ResponseMap, Supports
from passband.results.result import FORMAT_VERSION, EnergySpectrum, FullProfile, Profile

_RESULTS = Profile, FullProfile, EnergySpectrum, Probe, ResponseMap, History, Advice
_KINDS: dict[str, Any] = {f"passband.{result.kind}": result for result in _RESULTS}


def load(path: str | PathLike[str]) -> Any:
    """The result that was saved as JSON: a ``Profile``, a ``Probe``, a ``History``, and so on."""
    return _result(read_json(path), path)


def read_json(path: str | PathLike[str]) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise PassbandError(f"{path} is not JSON: {error}") from None


def check_format(stored: Any, known: Collection[str], path: object, what: str) -> None:
    if not isinstance(stored, dict) or str(stored.get("format")) not in known:
        raise PassbandError(f"{path} is not {what} that passband saved")
    if stored.get("version") != FORMAT_VERSION:
        raise PassbandError(
            f"{path} has format version {stored.get('version')!r} and this passband reads "
            f"version {FORMAT_VERSION}; upgrade passband"
        )


def _result(stored: Any, path: object) -> Any:
    check_format(stored, _KINDS, path, "a result")
    kind, values = _KINDS[stored["format"]], {}
    sizes: dict[str, int] = {}
    for entry in fields(kind):
        try:
            value = stored[entry.name]
            if entry.name == "supports":
                values[entry.name] = {name: _supports(value[name], path) for name in dict(value)}
            else:
                values[entry.name] = _restore(entry, value, sizes)
        except (KeyError, TypeError, ValueError):
            raise PassbandError(f"{path}: {entry.name!r} is missing or malformed") from None
    try:
        return kind(**values)
    except ValueError as error:
        raise PassbandError(f"{path} is malformed: {error}") from None


def _supports(stored: Any, path: object) -> Supports:
    found = {name: _result(stored[name], path) for name in Supports.ANALYSES if stored[name]}
    if [type(result) for result in found.values()][:2] != [Profile, FullProfile]:
        raise TypeError
    facts = found["profile"].names, bool(stored["attention_fixed"]), float(stored["mismatch"])
    analyses: dict[str, Any] = dict.fromkeys(Supports.ANALYSES) | found
    return Supports(*facts, **analyses)


def _restore(entry: Field[Any], value: Any, sizes: dict[str, int]) -> Any:
    """One field's value. ``sizes`` gathers the axes' lengths, on which all fields must agree."""
    if value is None and entry.default is None:
        return None
    if "axes" in entry.metadata:
        value, axes = np.array(value, np.float64), entry.metadata["axes"]
        has_gaps = "s" in axes or entry.metadata.get("gaps")
        if (np.isinf(value) if has_gaps else ~np.isfinite(value)).any():
            raise ValueError
    elif "labels" in entry.metadata:
        value, axes = tuple(map(str, value)), entry.metadata["labels"]
        if not set(value) <= set(entry.metadata.get("among", value)):
            raise ValueError
    elif "read" in entry.metadata:
        return entry.metadata["read"](value)
    elif isinstance(value, entry.type):  # type: ignore[arg-type]
        return value
    else:
        raise TypeError
    for axis, size in zip(axes, np.shape(value), strict=True):
        if sizes.setdefault(axis, size) != size or size == 0:
            raise ValueError
    return value
