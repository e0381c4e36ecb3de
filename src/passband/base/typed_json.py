"""Checking what a JSON file holds against type annotations, since anyone may have edited it."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict


def check_fields(declaration: Any, stored: Mapping[str, Any]) -> None:
    """Raise a ``ValueError`` that names the first field whose value is not of its type."""
    for name, hint in get_type_hints(declaration).items():
        if name in stored and not _is_of_type(stored[name], hint):
            raise ValueError(f"{name!r} has the wrong type or value: {str(stored[name])[:40]}")
        if name not in stored and name in getattr(declaration, "__required_keys__", ()):
            raise ValueError(f"{name!r} is missing")


def _is_of_type(value: Any, hint: Any) -> bool:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Union:
        return any(_is_of_type(value, each) for each in arguments)
    if origin is Literal:
        return value in arguments
    if origin is list:
        return isinstance(value, list) and all(_is_of_type(each, arguments[0]) for each in value)
    if origin is dict:
        return isinstance(value, dict) and _is_of_type(list(value.values()), list[arguments[1]])  # type: ignore[valid-type]
    if is_typeddict(hint) and isinstance(value, dict):
        check_fields(hint, value)
        return True
    if hint is float:
        return type(value) in (int, float) and abs(value) < 1e308 and math.isfinite(value)
    return hint is Any or type(value) is hint
