"""From whatever the user calls a design to ``Design`` objects. Nothing else parses their names."""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from passband import designs
from passband.base import spec
from passband.base.errors import PassbandError
from passband.designs.base.custom import Curve, GivenMatrix
from passband.designs.base.design import Design

SIX_DESIGNS = ("mlp", "gcn", "gin", "gat", "chebnet", "cayleynet")


@cache
def named_designs() -> dict[str, type[Design]]:
    """Every class in this package that has a name, so that a new file here needs no other edit."""
    found = {}
    for module in pkgutil.iter_modules(designs.__path__, f"{designs.__name__}."):
        for value in vars(importlib.import_module(module.name)).values():
            if isinstance(value, type) and issubclass(value, Design) and vars(value).get("name"):
                found[value.name] = value
    return dict(sorted(found.items()))


def is_named(design: Design) -> bool:
    """Whether its ``spec`` gives it again. A user's own class is known by no name."""
    return named_designs().get(design.name) is type(design)


def name_of(design: Design) -> str:
    """What a table of models calls it."""
    return design.spec if is_named(design) else design.label


def resolve(given: Any, noun: str = "support") -> Design:
    """``noun`` is what an error calls it."""
    design: Design
    if isinstance(given, Design):
        design = given
    elif isinstance(given, str):
        design = spec.build(given, named_designs(), noun)
    elif isinstance(given, type) and issubclass(given, Design):
        design = given()
    elif hasattr(given, "shape") or _is_rows(given):
        design = GivenMatrix(given)
    elif callable(given) and not hasattr(given, "state_dict"):
        design = Curve(given)
    else:
        raise PassbandError(
            f"a {noun} is a name, a design such as GIN(eps=-1), a function of the frequency, a "
            f"matrix or a LinearOperator; got {type(given).__name__}"
        )
    design.check()
    return design


def resolve_all(given: Any) -> dict[str, Design]:
    """One design, a list of them, or a mapping from labels to them, under distinct labels."""
    if isinstance(given, Mapping) and not hasattr(given, "shape"):
        labelled = {str(label): resolve(each) for label, each in given.items()}
    else:
        several = isinstance(given, list | tuple) and not _is_rows(given)
        labelled = {}
        for design in map(resolve, given if several else [given]):
            labelled[distinct_label(design.label, labelled)] = design
    if not labelled:
        raise PassbandError("give at least one support")
    return labelled


def distinct_label(label: str, taken: Mapping[str, Any]) -> str:
    return f"{label} #{len(taken) + 1}" if label in taken else label


def _is_rows(value: Any) -> bool:
    """Whether this is a matrix written as a list of rows."""
    if not isinstance(value, list | tuple) or not value:
        return False
    return isinstance(value[0], list | tuple | np.ndarray) and np.ndim(value[0]) == 1
