"""From whatever the user calls a support to ``Support`` objects with distinct labels."""

import importlib
import pkgutil
from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np

from passband import designs
from passband.base import spec
from passband.base.errors import PassbandError
from passband.designs.base.custom import Curve, Matrix
from passband.designs.base.design import Support

SIX_DESIGNS = ("mlp", "gcn", "gin", "gat", "chebnet", "cayleynet")


@cache
def named_designs() -> dict[str, type[Support]]:
    """Every class in ``designs`` that has a name, so that a new file there needs no other edit."""
    found = {}
    for module in pkgutil.iter_modules(designs.__path__, f"{designs.__name__}."):
        for value in vars(importlib.import_module(module.name)).values():
            if isinstance(value, type) and issubclass(value, Support) and "name" in vars(value):
                found[value.name] = value
    return dict(sorted(found.items()))


def resolve(support: Any) -> Support:
    if isinstance(support, Support):
        return support
    if isinstance(support, str):
        return spec.build(support, named_designs(), "support")
    if isinstance(support, type) and issubclass(support, Support):
        return support()
    if hasattr(support, "shape") or _is_rows(support):
        return Matrix(support)
    if callable(support) and not hasattr(support, "state_dict"):
        return Curve(support)
    raise PassbandError(
        "a support is a name, a design such as GIN(eps=-1), a function of λ, a matrix or a "
        f"LinearOperator; got {type(support).__name__}"
    )


def resolve_all(supports: Any) -> dict[str, Support]:
    """One support, a list of them, or a mapping from labels to them."""
    if isinstance(supports, Mapping) and not hasattr(supports, "shape"):
        labelled = {str(label): resolve(support) for label, support in supports.items()}
    else:
        several = isinstance(supports, list | tuple) and not _is_rows(supports)
        labelled = {}
        for design in map(resolve, supports if several else [supports]):
            label = design.label
            labelled[f"{label} #{len(labelled) + 1}" if label in labelled else label] = design
    if not labelled:
        raise PassbandError("give at least one support")
    return labelled


def to_spec(design: Any) -> str:
    """A design such as ``Chebyshev(3)``, as the text that gives it again."""
    if type(design) not in named_designs().values():
        raise PassbandError(f"a model is a name such as 'chebnet:terms=3', not {design!r}")
    settings: list[str] = []
    for entry in fields(design):
        value = getattr(design, entry.name)
        if value is not entry.default and value != entry.default:
            settings += map(str, value) if isinstance(value, tuple) else [f"{entry.name}={value}"]
    return f"{design.name}:{','.join(settings)}".rstrip(":")


def _is_rows(value: Any) -> bool:
    """Whether this is a matrix written as a list of rows."""
    if not isinstance(value, list | tuple) or not value:
        return False
    return isinstance(value[0], list | tuple | np.ndarray) and np.ndim(value[0]) == 1
