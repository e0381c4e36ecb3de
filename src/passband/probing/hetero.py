"""Models that take dicts by kind of node and by relation, as those of ``to_hetero`` do."""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from passband.base.errors import PassbandError
from passband.graph.edges import EdgeList
from passband.graph.hetero import MASKS, from_hetero_data, labelled_kind
from passband.probing.arguments import is_edge_index, is_float, main_output
from passband.probing.packing import Packing

_LABELLING = "y", *MASKS.values()


@dataclass(frozen=True)
class Kinds:
    """Where each kind's nodes lie among all the nodes.

    Attributes:
        labelled: The kind that has a ``y``, if one has.
    """

    rows: dict[str, slice]
    relations: dict[tuple[str, str, str], Tensor]
    labelled: str | None

    def packing(self, by_kind: dict[str, Any]) -> Packing | None:
        return self._packing([(x, kind) for kind, x in sorted(by_kind.items())])

    def layer_inputs(self, features: Any, graph: Any) -> Packing | None:
        """None if the kinds of a layer's inputs cannot be told from its edges."""
        if isinstance(features, dict):
            return self.packing(features)
        pair = features if isinstance(features, tuple | list) else (features, features)
        for (source, _, target), own in self.relations.items() if is_edge_index(graph) else ():
            ends = list(zip(pair, (source, target), strict=False))
            fits = all(x is None or len(x) == self._size(kind) for x, kind in ends)
            if fits and torch.equal(own.to(graph), graph):
                return self._packing(ends)
        return None

    def result(self, output: Any, labelled_only: bool) -> Tensor | None:
        """One tensor for what a module returned, which may be a dict by kind."""
        if not isinstance(output, dict):
            return main_output(output)
        if labelled_only and self.labelled in output:
            return main_output(output[self.labelled])
        found = self.packing(output)
        return (
            main_output(output) if found is None else replace(found, shares_columns=True).packed()
        )

    def _size(self, kind: str) -> int:
        return self.rows[kind].stop - self.rows[kind].start

    def _packing(self, tensors: list[tuple[Any, str]]) -> Packing | None:
        parts = [
            (x, self.rows[kind].start)
            for x, kind in tensors
            if kind in self.rows and is_float(x) and len(x) == self._size(kind)
        ]
        return Packing.of(parts, sum(map(self._size, self.rows))) if parts else None


def is_relations(value: Any) -> bool:
    return isinstance(value, dict) and bool(value) and all(type(key) is tuple for key in value)


def read_hetero(
    named: dict[str, Any], data: HeteroData | None
) -> tuple[Kinds, Packing | None, EdgeList]:
    """The kinds, their features, and all relations as one graph with its labels and masks."""
    dicts = [value for value in named.values() if isinstance(value, dict)]
    relations = next(filter(is_relations, dicts), None)
    features = next((value for value in dicts if not is_relations(value)), None)
    if data is not None:
        relations = relations or data.collect("edge_index", allow_empty=True)
        features = features or data.collect("x", allow_empty=True)
    if not relations or not all(map(is_edge_index, relations.values())):
        raise PassbandError("a heterogeneous graph needs an edge_index for each relation")
    sizes = _sizes(features or {}, relations, data)
    plain = HeteroData()
    for kind, size in sizes.items():
        own = data[kind] if data is not None and kind in data.node_types else {}
        plain[kind].update({key: own[key] for key in _LABELLING if key in own})
        plain[kind].num_nodes = size
    for relation, edge_index in relations.items():
        plain[relation].edge_index = edge_index
    ends = list(accumulate(sizes.values()))
    rows = {kind: slice(end - sizes[kind], end) for kind, end in zip(sizes, ends, strict=True)}
    kinds = Kinds(rows, relations, labelled_kind(plain))
    return kinds, kinds.packing(features or {}), from_hetero_data(plain)


def _sizes(features: dict[str, Any], relations: Any, data: HeteroData | None) -> dict[str, int]:
    """A kind without features has as many nodes as the data says, or else as its edges need."""
    needed: dict[str, int] = {}
    for (source, _, target), edge_index in relations.items():
        for kind, ends in zip((source, target), edge_index, strict=True):
            needed[kind] = max(needed.get(kind, 0), int(ends.max()) + 1 if len(ends) else 0)
    stated = {} if data is None else data.collect("num_nodes", allow_empty=True)
    given = {kind: len(x) for kind, x in features.items() if isinstance(x, Tensor)}
    # By name, since a later call may list the kinds in another order.
    return {kind: (needed | stated | given)[kind] for kind in sorted({*given, *needed})}
