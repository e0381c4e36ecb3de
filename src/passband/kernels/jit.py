"""How every kernel is compiled. Importing this module imports numba.

Kernels are serial and release the GIL. ``threads`` or ``openmp`` spreads them over cores. numba's
own threading layers are not used, because they have trouble with forks and with torch.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit

# Edges between a prefetch and its use: enough to keep every miss buffer of a core busy.
AHEAD = 64


def helper(function: Callable[..., Any]) -> Any:
    """A function that only kernels call. It is compiled into them, and cached with them."""
    return njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


def kernel(function: Callable[..., Any]) -> Any:
    compiled = njit(nogil=True, no_cfunc_wrapper=True)(function)
    # With no writable folder for the cache, compile in each process instead of failing.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled
