"""Layers under ``torch.compile``, which cannot trace the kernels or the cache."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from torch.overrides import handle_torch_function

from passband.nn import compat
from passband.nn.lazy.between import BetweenLayers
from passband.nn.lazy.tensor import current

_ANY_TENSOR = (torch.empty(0),)


def breaks_graph(method: Callable[..., Any]) -> Callable[..., Any]:
    """Keep a method out of the compiled graph.

    With ``fullgraph=True`` that is forbidden. The method is then traced, and must run PyG's code.
    """

    @torch.compiler.disable
    def eager(*arguments: Any, **options: Any) -> Any:
        if isinstance(compat.innermost_mode(), BetweenLayers) and current.trace is None:
            # torch sets a mode aside while that mode runs a call, so it does not slow the method.
            return handle_torch_function(method, _ANY_TENSOR, *arguments, **options)
        return method(*arguments, **options)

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
