"""Trainable layers. The public names are listed in ``__init__.pyi``, and imported on first use."""

from importlib.util import find_spec
from typing import Any

import lazy_loader

from passband.base.errors import needs_torch

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name in __all__ and not (find_spec("torch") and find_spec("torch_geometric")):
        raise ImportError(needs_torch("passband.nn"))
    return _load(name)
