"""Running a user's model without changing it, its arguments or the global random state.

A deep copy of the model would not do, because closures and hooks would still call the original. So
the original modules run, with their tensors and containers swapped for copies until the end.
"""

import copy
import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import MessagePassing

from passband.base.seeding import own_randomness
from passband.nn import compat
from passband.probing.arguments import tensors_in


def copied(value: Any, memo: dict[int, Any], device: str | None = None) -> Any:
    """A copy of tensors and of the containers that hold them, detached from autograd.

    ``memo`` maps the id of each original to its copy, so that shared weights stay shared.
    """
    if id(value) in memo:
        return memo[id(value)]
    new: Any
    if isinstance(value, Tensor):
        if torch.nn.parameter.is_lazy(value):
            return value
        new = value.detach().to(device, copy=True)
        if type(value) is torch.nn.Parameter:
            new = torch.nn.Parameter(new, requires_grad=False)
    elif isinstance(value, Data | HeteroData):
        new = copy.copy(value)
        for store in new.stores:
            for key, item in store.items():
                store[key] = copied(item, memo, device)
    elif isinstance(value, dict | list | set):
        new = memo[id(value)] = copy.copy(value)
        if value and not isinstance(value, set):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                new[key] = copied(item, memo, device)
    elif type(value) is tuple:
        new = tuple(copied(item, memo, device) for item in value)
    elif isinstance(value, torch.Generator):
        new = torch.Generator(device or value.device).manual_seed(random.getrandbits(63))
    elif isinstance(value, np.random.Generator | np.random.RandomState):
        new = type(value)(np.random.PCG64(random.getrandbits(63)))
    else:
        return value
    memo[id(value)] = new
    return new


def with_tensors(value: Any, new: dict[int, Tensor]) -> Any:
    """A tensor or a container of tensors, with new ones in place of those that have these ids."""
    memo = {id(tensor): tensor for tensor in tensors_in([value])}
    return copied(value, memo | new)


@contextmanager
def isolated(
    model: torch.nn.Module,
    seed: int,
    device: str | None = None,
    substitutes: Callable[[], dict[int, Any]] = dict,
) -> Iterator[dict[int, Any]]:
    """Within the block the model is in eval mode, frozen, uncompiled, uncached and seeded.

    ``substitutes`` gives tensors to use in place of some of the model's, by their ids. The block
    gets those, to use for the model's arguments too.
    """
    with ExitStack() as stack:
        stack.enter_context(own_randomness(seed))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(compat.without_compiling())
        chosen = substitutes()
        memo = dict(chosen)
        for module in model.modules():
            state = vars(module)
            stack.callback(_restore, module, dict(state), module.training)
            if not isinstance(module, torch.jit.ScriptModule):
                state.update({key: copied(value, memo, device) for key, value in state.items()})
            if isinstance(module, MessagePassing) and getattr(module, "cached", False):
                # A cached result has no derivative, and a cached graph may not be the probed one.
                compat.forget_cached(module)
                state["cached"] = False
        model.eval()
        yield chosen


def _restore(module: torch.nn.Module, state: dict[str, Any], training: bool) -> None:
    vars(module).clear()
    vars(module).update(state)
    if module.training != training:
        # TorchScript keeps its mode outside the dictionary.
        module.training = training
