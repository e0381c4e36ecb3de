"""An edge table for each relation between kinds of node, as one graph."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.node_ids import as_arrow
from passband.data.table import plain, to_numpy
from passband.graph.attributes import concatenated
from passband.graph.categories import Categories, NodeKinds
from passband.graph.edges import EdgeList

type RelationKey = tuple[str, str, str]
"""The sources' kind, the relation's name, and the targets' kind."""


def check_relations(edges: Mapping[Any, Any]) -> None:
    if not edges:
        raise PassbandError("the dict of edge tables is empty")
    for key in edges:
        is_triple = isinstance(key, tuple) and len(key) == 3
        if not (is_triple and all(isinstance(word, str) and word for word in key)):
            raise PassbandError(
                "each edge table goes under the kind of its sources, its relation and the kind of "
                f"its targets, such as ('paper', 'by', 'author'); got {key!r}"
            )


def merged_relations(parts: Mapping[RelationKey, EdgeList]) -> EdgeList:
    """A part that joins two kinds was read as bipartite, with its sources as the first kind."""
    ends = {key: _ends(key, part) for key, part in parts.items()}
    kinds = tuple(dict.fromkeys(kind for key in parts for kind in key[::2]))
    ids: dict[str, Any] = {}
    first = {}
    for kind in kinds:
        own = [names for pair in ends.values() for of, names, _ in pair if of == kind]
        if len({names.type for names in own}) > 1:
            own = [names.cast("string") for names in own]
        first[kind] = sum(map(len, ids.values()))
        ids[kind] = pc.unique(pa.chunked_array(own)).sort()

    def positions(kind: str, names: Any, records: Array) -> Array:
        found = to_numpy(pc.index_in(names.cast(ids[kind].type), ids[kind]))
        return (first[kind] + found)[records]

    sources, targets = (
        np.concatenate([positions(*pair[end]) for pair in ends.values()]) for end in (0, 1)
    )
    each = [ids[kind].to_numpy(False) for kind in kinds]
    codes = np.repeat(np.arange(len(kinds), dtype=np.int32), list(map(len, each)))
    is_mixed = len({names.dtype for names in each}) > 1
    node_kinds = NodeKinds(codes, kinds, np.concatenate(each, dtype=object if is_mixed else None))

    members, titles = list(parts.values()), _titles(list(parts))
    sizes = [len(part.sources) for part in members]

    def joined(name: str, usual: float) -> Array | None:
        own = [getattr(part, name) for part in members]
        if all(values is None for values in own):
            return None
        pairs = zip(own, sizes, strict=True)
        return np.concatenate([np.full(n, usual) if v is None else v for v, n in pairs])

    titled = list(zip(titles, members, strict=True))
    return EdgeList(
        sources,
        targets,
        len(codes),
        joined("weights", 1.0),
        notes=tuple(f"{title}: {note}" for title, part in titled for note in part.notes),
        attributes=concatenated([part.attributes for part in members], sizes),
        owns_arrays=True,
        types=_types(titled),
        times=joined("times", np.nan),
        edge_features=tuple(dict.fromkeys(n for part in members for n in part.edge_features)),
        kinds=node_kinds,
        columns=tuple(c._replace(table=title) for title, part in titled for c in part.columns),
    )


def _ends(key: RelationKey, part: EdgeList) -> list[tuple[str, Any, Array]]:
    """For each end: its kind, the ids that occur there, and each record's place among those."""
    source, _, target = key
    if part.kinds is None:
        if source != target:
            raise PassbandError(f"the edges from {source!r} to {target!r} must come as a table")
        names = as_arrow(np.arange(part.num_nodes) if part.names is None else part.names)
        return [(source, names, part.sources), (target, names, part.targets)]
    found = []
    for records in (part.sources, part.targets):
        is_member = part.kinds.codes == part.kinds.codes[records[0]]
        found.append((as_arrow(part.kinds.ids[is_member]), (np.cumsum(is_member) - 1)[records]))
    # The table may list the targets first, under headings that name their kinds.
    headings = {column.role: plain(column.name).removesuffix("id") for column in part.columns}
    words = [plain(kind).removesuffix("s") for kind in (target, source)]
    if [headings.get(role, "").removesuffix("s") for role in ("source", "target")] == words:
        found.reverse()
    return [(source, *found[0]), (target, *found[1])]


def _titles(keys: list[RelationKey]) -> list[str]:
    """A relation goes by its name, unless another has that too."""
    uses = Counter(relation for _, relation, _ in keys)
    return [key[1] if uses[key[1]] == 1 else " ".join(key) for key in keys]


def _types(titled: list[tuple[str, EdgeList]]) -> Categories:
    """A table's own column of types divides its relation further."""
    names: list[str] = []
    codes = []
    for title, part in titled:
        own = np.zeros(len(part.sources), np.int32) if part.types is None else part.types.codes
        codes.append(len(names) + own)
        names += [title] if part.types is None else [f"{title} {n}" for n in part.types.names]
    return Categories(np.concatenate(codes), tuple(names))
