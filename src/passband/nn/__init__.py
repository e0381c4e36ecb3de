"""Trainable layers. The public names are listed in ``__init__.pyi``, and imported on first use."""

from typing import Any

import lazy_loader

from passband.base.errors import naming_the_extra

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    with naming_the_extra("passband.nn"):
        return _load(name)
