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
    predictions: dict[str, tuple[Array, Array]]
    """For each of those, the predictions with it and without it."""


def choose_edges(graph: Graph, surrogates: Surrogates, fixed: Any) -> EdgeChoice:
    """It compares GCNs of one and two layers. The ``fixed`` settings are not questioned."""

    @cache
    def predicted(use: EdgeUse) -> Array:
        designs: list[Design] = [GCN(), *([Neighbours()] if graph.is_directed else [])]
        return max((surrogates.predictions(each, use, by_hops=True) for each in designs), key=score)

    def score(predictions: Array) -> float:
        return float(surrogates.shares(predictions).mean())

    def gain(pair: tuple[Array, Array]) -> list[float]:
        """The mean of the items' differences, and its standard error."""
        difference = surrogates.shares(pair[0]) - surrogates.shares(pair[1])
        return [float(difference.mean()), float(difference.std(ddof=1) / np.sqrt(len(difference)))]

    pairs: dict[str, tuple[Array, Array]] = {}
    use = usual = EdgeUse.choose(graph, GCN(), fixed)
    tests_features = "edge_features" not in fixed and _has_features(graph)
    if tests_features:
        use = replace(use, features=chosen_features(graph, True))
    if "directed" not in fixed and graph.is_directed:
        each = [replace(use, relations=replace(use.relations, directed=way)) for way in WAYS]
        best = max(each, key=lambda one: score(predicted(one)))
        # Both directions are kept, unless a single one scores clearly better.
        best = best if is_behind(*gain((predicted(best), predicted(each[0])))) else each[0]
        pairs["direction"] = predicted(best), predicted(use)
        use = best if is_behind(*gain(pairs["direction"])) else use
    if "edge_types" not in fixed and (types := use.relations.types):
        none = surrogates.predictions(MLP(), EdgeUse())
        for name in types:
            alone, rest = (_with_types(use, own) for own in ([name], set(types) - {name}))
            # A type counts if it predicts by itself, or adds to the others.
            both = (predicted(alone), none), (predicted(use), predicted(rest))
            pairs[f"type {name}"] = max(both, key=lambda p: (is_behind(*gain(p)), gain(p)[0]))
        helpful = _with_types(use, [n for n in types if is_behind(*gain(pairs[f"type {n}"]))])
        if helpful.relations.types and score(predicted(helpful)) > score(predicted(use)):
            use = helpful
    if tests_features:
        without = replace(use, features=())
        pairs["features"] = predicted(use), predicted(without)
        use = use if usual.features or is_behind(*gain(pairs["features"])) else without
    return EdgeChoice(use, {name: gain(pair) for name, pair in pairs.items()}, pairs)


def _has_features(graph: Graph) -> bool:
    """Whether the edges' summaries would say more than the nodes' degrees do."""
    has_columns = len(chosen_features(graph, True)) > 1
    return has_columns or graph.is_directed or graph.has_repeats


def _with_types(use: EdgeUse, names: Any) -> EdgeUse:
    types = tuple(name for name in use.relations.types if name in names)
    return replace(use, relations=replace(use.relations, types=types))
