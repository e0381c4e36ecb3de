"""A split by time, and what the graph held in each of its periods."""

from copy import copy
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.base.words import counted
from passband.data.levels import NODES
from passband.data.task import Task
from passband.graph.attributes import Attributes
from passband.graph.graph import Graph

_SHARES = 0.6, 0.8


class Period(NamedTuple):
    task: Task
    """Without the nodes and edges that came later."""
    nodes: Array
    """The positions of its nodes in the whole task."""


def node_times(task: Task) -> Array:
    """The nodes' own, or else the time of each one's first edge. NaN where there is none."""
    listed = task.graph.listed
    if task.level is not NODES:
        raise PassbandError("a split by time is for labels of nodes")
    if task.times is not None:
        return task.times
    if listed.times is None:
        raise PassbandError("a split by time needs times; name their column with --time (time=)")

    def first_edges() -> Array:
        # A node without edges has not appeared in any period but the last.
        times = np.full(task.graph.num_nodes, np.inf)
        for ends in (listed.sources, listed.targets):
            np.fmin.at(times, ends, listed.times)  # type: ignore[arg-type]
        return times

    return task.graph.remember("first edges", first_edges)


def split_by_time(task: Task, labelled: Array) -> list[Array]:
    """The earliest 60%, the next 20% and the rest, as nearly as equal times allow."""
    times = _known_times(task, labelled)
    moments, counts = np.unique(times, return_counts=True)
    if len(moments) < 3:
        raise PassbandError(
            f"a split by time needs three different times, and the labelled nodes have "
            f"{len(moments)}"
        )
    shares = np.cumsum(counts) / len(times)
    first = int(np.abs(shares[:-2] - _SHARES[0]).argmin())
    second = first + 1 + int(np.abs(shares[first + 1 : -1] - _SHARES[1]).argmin())
    part = moments[[first, second]].searchsorted(times)
    return [labelled[part == number] for number in range(3)]


def follows_time(task: Task) -> bool:
    """Whether no part of the data's own split has a node that is later than one of the next."""
    assert task.masks is not None
    times = node_times(task)
    for masks in task.masks:
        parts = [own for mask in masks if len(own := times[mask & ~np.isnan(times)])]
        if any(one.max() > other.min() for one, other in pairwise(parts)):
            return False
    return True


def period_of(task: Task, items: Array) -> Period:
    """The data at the time of the latest of these nodes."""
    graph, times, end = task.graph, node_times(task), _known_times(task, items).max()
    # Nodes without a time, such as shops beside timed customers, have always been there.
    is_there = ~(times > end)

    nodes, places = np.flatnonzero(is_there), np.cumsum(is_there, dtype=np.int32) - 1

    def earlier_graph() -> Graph:
        listed, edges = graph.listed, graph.listed_edge_list()
        kept = is_there[listed.sources] & is_there[listed.targets]
        if listed.times is not None:
            # An edge without a time could be from any period, so it counts as the latest.
            kept &= listed.times <= end
        edges, kinds = edges.select(kept), graph.kinds
        return Graph(
            replace(
                edges,
                sources=places[edges.sources],
                targets=places[edges.targets],
                num_nodes=len(nodes),
                names=graph.names[nodes],
                kinds=kinds and replace(kinds, codes=kinds.codes[nodes], ids=kinds.ids[nodes]),
                features=None,
                labels=None,
                offsets=None,
                masks=None,
                node_attributes=Attributes(),
            )
        )

    earlier = copy(task)
    earlier.graph = graph.remember(("until", end, is_there.tobytes()), earlier_graph)
    earlier.masks = earlier.times = None
    for name in ("features", "labels", "names"):
        if (values := getattr(task, name)) is not None:
            setattr(earlier, name, values[nodes])
    return Period(earlier, nodes)


def _known_times(task: Task, items: Array) -> Array:
    times = node_times(task)[items]
    if len(gaps := items[np.isnan(times)]):
        raise PassbandError(
            f"the time is missing for {counted(len(gaps), 'labelled node')}, such as "
            f"{task.name_of(gaps[0])}; a split by time needs it"
        )
    return times
