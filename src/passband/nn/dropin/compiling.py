"""Layers under ``torch.compile``, which cannot trace the kernels or the cache."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch

from passband.nn import compat


def breaks_graph(method: Callable[..., Any]) -> Callable[..., Any]:
    """Keep a method out of the compiled graph.

    With ``fullgraph=True`` that is forbidden. The method is then traced, and must run PyG's code.
    """
    eager = torch.compiler.disable(method)

    def run(*arguments: Any, **options: Any) -> Any:
        if torch.compiler.is_dynamo_compiling() and _needs_one_graph():
            return method(*arguments, **options)
        return eager(*arguments, **options)

    # The compiler counts recompilations for each code object, which layers must not share.
    run.__code__ = run.__code__.replace(co_name=method.__qualname__)
    return wraps(method)(run)


@torch.compiler.assume_constant_result
def _needs_one_graph() -> bool:
    return compat.compiles_one_graph()
