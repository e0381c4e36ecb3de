"""Files that say of each edge whether it is directed."""

from dataclasses import replace

import numpy as np

from passband.base.arrays import Array
from passband.base.words import counted
from passband.graph.edges import EdgeList


def with_directions(edges: EdgeList, is_arc: Array) -> EdgeList:
    """Among directed edges, an undirected one becomes a record in each direction."""
    if not len(is_arc):
        return edges
    if is_arc.all() or not is_arc.any():
        return replace(edges, is_directed=bool(is_arc[0]))
    back = np.flatnonzero(~is_arc & (edges.sources != edges.targets))
    return replace(
        edges.select(np.r_[np.arange(len(is_arc)), back]),
        sources=np.r_[edges.sources, edges.targets[back]],
        targets=np.r_[edges.targets, edges.sources[back]],
        is_directed=True,
        notes=(*edges.notes, f"listed {counted(len(back), 'undirected edge')} both ways"),
    )
