"""Reading saved results. Every field is checked, because the file may have been edited."""

import json
import math
from collections.abc import Collection
from dataclasses import Field, fields
from os import PathLike
from pathlib import Path
from typing import Any, get_args, get_origin

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.results.advice import Advice
from passband.results.energy import EnergySpectrum
from passband.results.evidence import Evidence
from passband.results.history import History
from passband.results.probes import Probe, ResponseMap, Supports
from passband.results.profiles import FullProfile, Profile
from passband.results.repairs import Repair
from passband.results.result import FORMAT_VERSION

_RESULTS = (
    Profile,
    FullProfile,
    EnergySpectrum,
    Probe,
    ResponseMap,
    History,
    Advice,
    Evidence,
    Repair,
)
_KINDS: dict[str, Any] = {f"passband.{result.kind}": result for result in _RESULTS}


def load(path: str | PathLike[str]) -> Any:
    """The result that was saved as JSON: a ``Profile``, a ``Probe``, a ``History``, and so on."""
    return from_dict(read_json(path), path)


def read_json(path: str | PathLike[str]) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise PassbandError(f"{path} is not JSON: {error}") from None


def check_format(stored: Any, known: Collection[str], path: object, what: str) -> None:
    if not isinstance(stored, dict) or str(stored.get("format")) not in known:
        raise PassbandError(f"{path} is not {what} that passband saved")
    if type(version := stored.get("version")) is not int:
        raise PassbandError(f"{path}: 'version' is missing or malformed")
    if version != FORMAT_VERSION:
        raise PassbandError(
            f"{path} has format version {version} and this passband reads "
            f"version {FORMAT_VERSION}; upgrade passband"
        )


def from_dict(stored: Any, path: object = "the stored result") -> Any:
    check_format(stored, _KINDS, path, "a result")
    kind, values = _KINDS[stored["format"]], {}
    sizes: dict[str, int] = {}
    for entry in fields(kind):
        if entry.default is None and stored.get(entry.name) is None:
            continue  # A file from an earlier release may lack an optional field.
        try:
            values[entry.name] = _restore(entry, stored[entry.name], sizes)
        except KeyError, TypeError, ValueError, OverflowError:
            raise PassbandError(f"{path}: {entry.name!r} is missing or malformed") from None
    try:
        return kind(**values)
    except ValueError as error:
        raise PassbandError(f"{path} is malformed: {error}") from None


def _restore(entry: Field[Any], stored: Any, sizes: dict[str, int]) -> Any:
    """One field's value. ``sizes`` gathers the axes' lengths, on which all fields must agree."""
    value: Any
    if axes := entry.metadata.get("axes"):
        value = _numbers(stored, may_have_gaps="s" in axes or "gaps" in entry.metadata)
    else:
        value, axes = _as_type(stored, entry.type), entry.metadata.get("labels")
    if "among" in entry.metadata and not set(value) <= set(entry.metadata["among"]):
        raise ValueError
    if axes:
        for axis, size in zip(axes, np.shape(value), strict=True):
            if sizes.setdefault(axis, size) != size or size == 0:
                raise ValueError
    return value


def _numbers(stored: Any, may_have_gaps: bool) -> Array:
    """Nested lists of numbers as an array. JSON's null stands for NaN."""
    cells = np.array(stored, object)
    # NumPy would also turn true and "1.5" into numbers.
    if not set(map(type, cells.ravel())) <= {int, float, type(None)}:
        raise TypeError
    values = cells.astype(np.float64)
    if np.isinf(values).any() or (np.isnan(values).any() and not may_have_gaps):
        raise ValueError
    return values


def _as_type(stored: Any, wanted: Any) -> Any:
    """A JSON value as the type that a field is annotated with. Raises TypeError if it is not."""
    container, parts = get_origin(wanted), get_args(wanted)
    if type(None) in parts:
        return None if stored is None else _as_type(stored, parts[0])
    if container in (list, tuple):
        return container(_as_type(item, parts[0]) for item in _as_type(stored, list))
    if container is dict:
        return {key: _as_type(item, parts[1]) for key, item in _as_type(stored, dict).items()}
    if wanted is Supports:
        return _supports(_as_type(stored, dict))
    if wanted is Evidence:
        stored = from_dict(stored)
    if wanted is float and type(stored) in (int, float) and math.isfinite(stored):
        return float(stored)
    if wanted is float or type(stored) is not wanted:
        raise TypeError
    return stored


def _supports(stored: dict[str, Any]) -> Supports:
    def analysis(name: str, kind: type) -> Any:
        return _as_type(from_dict(stored[name], name), kind)

    profile = analysis("profile", Profile)
    return Supports(
        profile.names,
        _as_type(stored["attention_fixed"], bool),
        _as_type(stored["mismatch"], float),
        profile=profile,
        full_profile=analysis("full_profile", FullProfile),
        heat_map=None if stored["heat_map"] is None else analysis("heat_map", ResponseMap),
    )
