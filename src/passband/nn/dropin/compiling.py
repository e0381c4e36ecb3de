"""Living inside ``torch.compile``, which cannot trace the kernels or the cache."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from torch._dynamo.symbolic_convert import InstructionTranslator


def breaks_graph(method: Callable[..., Any]) -> Callable[..., Any]:
    """Run a method eagerly. Where a break is forbidden it is traced, and must take PyG's code."""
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
    return bool(InstructionTranslator.current_tx().one_graph)
