"""See which graph frequencies a graph neural network passes.

The public names are listed in ``__init__.pyi``. Each is imported on first use, so that importing
passband, or asking the command for help, loads nothing heavy.
"""

from typing import Any

import lazy_loader

from passband.base.errors import naming_the_extra

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    with naming_the_extra(f"passband.{name}"):
        return _load(name)
