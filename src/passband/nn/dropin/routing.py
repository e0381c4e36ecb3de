"""When a drop-in layer can make a call of PyG's layer. It starts sooner than the general path."""

from functools import cache
from typing import Any

import torch_geometric.nn as pyg

from passband.nn.dropin.appnp import APPNP
from passband.nn.dropin.base import unsupported
from passband.nn.dropin.cheb import ChebConv
from passband.nn.dropin.gat import GATConv
from passband.nn.dropin.gcn import GCNConv
from passband.nn.dropin.gin import GINConv

DROP_INS: dict[Any, Any] = {
    layer.__bases__[0]: layer for layer in (APPNP, ChebConv, GATConv, GCNConv, GINConv)
}


def drop_in_for(layer: Any, kind: type) -> Any:
    """The class that gives this PyG layer's result with its present settings, or None."""
    if kind not in DROP_INS or unsupported(layer):
        return None
    settings = vars(layer)
    if settings.get("cached") or settings.get("improved"):
        return None
    if kind is pyg.ChebConv and layer.normalization is None:
        return None
    if kind is pyg.APPNP and layer.training and layer.dropout > 0:
        return None
    return _following_pyg(DROP_INS[kind])


@cache
def _following_pyg(kind: type) -> type:
    return type(kind.__name__, (kind,), {"was_swapped": True})
