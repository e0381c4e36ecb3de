"""See which graph frequencies a graph neural network passes.

The public names are listed in ``__init__.pyi``. Each is imported on first use, so that importing
passband, or asking the command for help, loads nothing heavy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
