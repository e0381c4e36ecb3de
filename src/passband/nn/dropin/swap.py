"""Swapping the drop-in layers into an existing model."""

import warnings
from typing import Any, TypeVar

import torch
from torch_geometric.nn import MessagePassing

from passband.base.errors import PassbandError
from passband.nn.dropin.appnp import APPNP
from passband.nn.dropin.base import METHODS, DropIn, unsupported
from passband.nn.dropin.cheb import ChebConv
from passband.nn.dropin.gat import GATConv
from passband.nn.dropin.gcn import GCNConv
from passband.nn.dropin.gin import GINConv

AnyModule = TypeVar("AnyModule", bound=torch.nn.Module)

_OURS = {layer.__bases__[0]: layer for layer in (APPNP, ChebConv, GATConv, GCNConv, GINConv)}


def accelerate(model: AnyModule) -> AnyModule:
    """Make the model's PyG layers fast, in place, without changing its output. Returns the model.

    Each layer stays the same object, so its parameters, hooks and optimizers carry on. A warning
    names the layers that were left alone, with the reasons that ``left_alone`` gives.
    """
    reasons = left_alone(model)
    layer: Any
    for name, layer in model.named_modules():
        if type(layer) in _OURS and name not in reasons:
            layer.__class__, layer.was_swapped = _OURS[type(layer)], True
    if reasons:
        lines = [f"\n  {name or 'the model'}: {reason}" for name, reason in reasons.items()]
        warnings.warn(f"accelerate left these layers alone:{''.join(lines)}", stacklevel=2)
    return model


def left_alone(model: torch.nn.Module) -> dict[str, str]:
    """The graph layers that ``accelerate`` does not swap, by name, each with the reason."""
    if not isinstance(model, torch.nn.Module):
        raise PassbandError(f"expected a torch module, not {type(model).__name__}")
    return {
        name: reason
        for name, layer in model.named_modules()
        if isinstance(layer, MessagePassing) and (reason := _obstacle(layer))
    }


def _obstacle(layer: Any) -> str:
    kind = type(layer)
    if isinstance(layer, DropIn):
        return ""
    if kind not in _OURS:
        if isinstance(layer, tuple(_OURS)):
            return f"{kind.__name__} is a subclass, which may compute something else"
        return f"passband has no {kind.__name__}"
    if replaced := [method for method in ("forward", *METHODS) if method in vars(layer)]:
        return f"its {replaced[0]} has been replaced"
    if getattr(layer, "cached", False):
        return "with cached=True PyG keeps its first graph, and passband would follow a new one"
    if getattr(layer, "improved", False):
        return "PyG ignores improved=True without edge weights, and passband would apply it"
    if _OURS[kind] is ChebConv and layer.normalization is None:
        return "with normalization=None PyG takes lambda_max from the batch, and passband does not"
    return unsupported(layer)
