"""Whether the edges' direction, each of their types, and their counts and columns help."""

from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from passband.advisor.surrogates import Surrogates
from passband.base.arrays import Array
from passband.designs.base.design import Design
from passband.designs.base.edge_use import EdgeUse
from passband.designs.gcn import GCN
from passband.designs.mlp import MLP
from passband.designs.neighbours import Neighbours
from passband.graph.edge_features import chosen_features
from passband.graph.graph import Graph
from passband.graph.relations import WAYS
from passband.results.advice import is_behind


class EdgeChoice(NamedTuple):
    use: EdgeUse
    gains: dict[str, list[float]]
    """As in ``Advice.edge_gains``."""


def choose_edges(graph: Graph, surrogates: Surrogates, fixed: Any) -> EdgeChoice:
    """It compares GCNs of one and two layers. The ``fixed`` settings are not questioned."""

    @cache
    def scored(use: EdgeUse) -> Array:
        designs: list[Design] = [GCN(), *([Neighbours()] if graph.is_directed else [])]
        return max((surrogates.explained(each, use, by_hops=True) for each in designs), key=np.mean)

    gains: dict[str, list[float]] = {}
    use = usual = EdgeUse.choose(graph, GCN(), fixed)
    tests_features = "edge_features" not in fixed and _has_features(graph)
    if tests_features:
        use = replace(use, features=chosen_features(graph, True))
    if "directed" not in fixed and graph.is_directed:
        each = [replace(use, relations=replace(use.relations, directed=way)) for way in WAYS]
        best = max(each, key=lambda one: scored(one).mean())
        # Both directions are kept, unless a single one scores clearly better.
        best = best if is_behind(*_gain(scored(best), scored(each[0]))) else each[0]
        gains["direction"] = _gain(scored(best), scored(use))
        use = best if is_behind(*gains["direction"]) else use
    if "edge_types" not in fixed and (types := use.relations.types):
        none = surrogates.explained(MLP(), EdgeUse())
        for name in types:
            alone, rest = (_with_types(use, own) for own in ([name], set(types) - {name}))
            # A type counts if it predicts by itself, or adds to the others.
            both = _gain(scored(alone), none), _gain(scored(use), scored(rest))
            gains[f"type {name}"] = max(both, key=lambda gain: (is_behind(*gain), gain[0]))
        helpful = _with_types(use, [name for name in types if is_behind(*gains[f"type {name}"])])
        if helpful.relations.types and scored(helpful).mean() > scored(use).mean():
            use = helpful
    if tests_features:
        without = replace(use, features=())
        gains["features"] = _gain(scored(use), scored(without))
        use = use if usual.features or is_behind(*gains["features"]) else without
    return EdgeChoice(use, gains)


def _has_features(graph: Graph) -> bool:
    """Whether the edges' summaries would say more than the nodes' degrees do."""
    has_columns = len(chosen_features(graph, True)) > 1
    return has_columns or graph.is_directed or graph.has_repeats


def _with_types(use: EdgeUse, names: Any) -> EdgeUse:
    types = tuple(name for name in use.relations.types if name in names)
    return replace(use, relations=replace(use.relations, types=types))


def _gain(one: Array, other: Array) -> list[float]:
    """The mean of the items' differences, and its standard error."""
    difference = one - other
    return [float(difference.mean()), float(difference.std(ddof=1) / np.sqrt(len(difference)))]
