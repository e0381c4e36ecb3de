"""Whole tables as one matrix of features, with a block of columns for each kind of node."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.base.words import counted
from passband.data.encoding.applying import (
    Entries,
    Rows,
    category_places,
    column_encoder,
    to_matrix,
)
from passband.data.encoding.cells import FEW_VALUES, Cells, read_cells_as
from passband.data.encoding.fitting import Fitted, describe
from passband.data.encoding.stored import (
    ColumnCode,
    Encoding,
    KindCode,
    column_features,
    feature_names,
)
from passband.data.features import is_worth_sparse
from passband.data.table import Table, plain
from passband.graph.categories import NodeKinds
from passband.kernels.threads import parallel_map

# Up to this size, features that include quantities stay dense however many are zero. Training
# drops out sparse inputs, which suits words and codes but blurs a few telling quantities.
_MOST_DENSE_WIDTH, _MOST_DENSE_CELLS = 1024, 2**26
_ROWS_FOR_A_DOUBT = 20


@dataclass(frozen=True, eq=False)
class RawColumns:
    """A node table's columns as they were read, to which any encoding can be applied.

    Attributes:
        nodes: The position in the graph of each row's node.
    """

    kind: str | None
    cells: dict[str, Any]
    delimiter: str
    nodes: Array

    def spelling(self, name: str) -> str:
        """The column that the model knows by this name."""
        alike = [name] if name in self.cells else [n for n in self.cells if plain(n) == plain(name)]
        if len(alike) != 1:
            whose = "the data" if self.kind is None else f"the table of {self.kind!r}"
            raise PassbandError(f"the model needs the feature {name!r}, which {whose} lacks")
        return alike[0]

    def read(self, code: ColumnCode) -> Cells:
        cells = self.cells[self.spelling(code["name"])]
        table = Table([cells], [code["name"]], lambda record: record + 1, self.delimiter)
        return read_cells_as(table, 0, code["holds"], code.get("date_format", ""))

    def described(self, codes: Sequence[ColumnCode], is_new: bool) -> dict[str, str]:
        """How each column is encoded; in new data, also how often no category applies."""
        found = {}
        for code in codes:
            text = describe(code)
            if is_new and "categories" in code and "number" not in code:
                cells = self.read(code)
                places = category_places(code, cells)[cells.coded[0]]
                if unseen := np.count_nonzero((places < 0) & ~cells.gaps):
                    text += f"; {counted(int(unseen), 'row')} in none of them"
            found[self.spelling(code["name"])] = text
        return found


def settle_encoding(fitted: dict[str | None, list[Fitted]], sizes: Sequence[int]) -> Encoding:
    """One encoding from that of each column of each kind. ``sizes`` counts each kind's nodes."""
    fitted = {
        kind: _with_fewer_doubts(own, size)
        for (kind, own), size in zip(fitted.items(), sizes, strict=True)
    }
    blocks: list[KindCode] = [
        {"kind": kind, "columns": [each.code for each in own]} for kind, own in fitted.items()
    ]
    encoding: Encoding = {"kinds": blocks, "is_sparse": False}
    rows, width = sum(sizes), len(feature_names(encoding))
    columns = [each for own in fitted.values() for each in own]
    filled = sum(
        size * ((kind is not None) + sum(each.filled for each in own))
        for (kind, own), size in zip(fitted.items(), sizes, strict=True)
    )
    is_small = rows * width <= _MOST_DENSE_CELLS
    verdicts = {each.is_quantity for each in columns}
    are_flags = all(each.code.keys().isdisjoint({"categories", "log"}) for each in columns)
    has_quantities = True in verdicts or (False not in verdicts and not are_flags)
    if is_small and width <= _MOST_DENSE_WIDTH and has_quantities:
        encoding["is_sparse"] = False
    else:
        # An entry of a sparse matrix takes twice the memory of a dense one's.
        saves_memory = not is_small and 4 * filled < rows * width
        encoding["is_sparse"] = bool(saves_memory or is_worth_sparse(filled, rows, width))
    # Training centres no sparse features. Among other kinds' zeros, it would centre them wrongly.
    if encoding["is_sparse"] or None not in fitted:
        for each in (each for each in columns if each.centring):
            each.code["number"] = each.centring  # type: ignore[typeddict-item]
    return encoding


def _with_fewer_doubts(columns: list[Fitted], rows: int) -> list[Fitted]:
    """Numbers that may or may not be codes get categories only while there are rows to spare.

    If they are quantities after all, each category is one more chance to overfit.
    """
    spare, kept = max(rows / _ROWS_FOR_A_DOUBT, FEW_VALUES), list(columns)
    doubtful = [place for place, each in enumerate(columns) if each.is_quantity is None]
    for place in sorted(doubtful, key=lambda p: len(columns[p].code.get("categories", []))):
        each = columns[place]
        spare -= len(each.code.get("categories", []))
        if spare < 0 and "categories" in each.code:
            del each.code["categories"], each.code["is_hashed"]
            kept[place] = each._replace(filled=each.filled - 1, is_quantity=True)
    return kept


def encode(
    encoding: Encoding,
    tables: Sequence[RawColumns],
    kinds: NodeKinds | None,
    count: int,
    parsed: dict[tuple[str | None, str], Cells] | None = None,
) -> Any:
    """The features of ``count`` nodes.

    Args:
        parsed: Columns that were read already, by kind and name. They are taken out of it.
    """
    width, first = len(feature_names(encoding)), 0
    known = [block["kind"] for block in encoding["kinds"]]
    if None not in known:
        for other in ("",) if kinds is None else (k for k in kinds.names if k not in known):
            found = f"this data has {other!r}" if other else "this data has no kinds"
            raise PassbandError(f"the model knows the kinds of node {known}, and {found}")
    blocks, members = [], []
    for block in encoding["kinds"]:
        kind, nodes = block["kind"], np.arange(count)
        if kind is not None and kinds is not None:
            nodes = nodes[kinds.codes == (kinds.names.index(kind) if kind in kinds.names else -1)]
        sizes = [len(column_features(code)) for code in block["columns"]]
        starts = (first + np.cumsum([0, *sizes])).tolist()
        first = starts[-1] + (kind is not None)
        if not len(nodes):
            continue
        entries = _entries(block, tables, len(nodes), starts, {} if parsed is None else parsed)
        blocks.append(to_matrix(entries, len(nodes), width, encoding["is_sparse"]))
        members.append(nodes)
    if len(blocks) == 1:
        return blocks[0]
    stacked = sp.vstack(blocks, "csr") if encoding["is_sparse"] else np.concatenate(blocks)
    return stacked[np.argsort(np.concatenate(members))]


def _entries(
    block: KindCode,
    tables: Sequence[RawColumns],
    count: int,
    starts: list[int],
    parsed: dict[tuple[str | None, str], Cells],
) -> Callable[[slice], list[Entries]]:
    """For a span of the kind's nodes, in the order of their positions."""
    mark = [] if block["kind"] is None else [Entries(starts[-1], 1.0)]
    if not block["columns"]:
        return lambda span: mark
    kind, needed = block["kind"], block["columns"][0]["name"]
    table = next((table for table in tables if table.kind == kind), None)
    if table is None or len(table.nodes) != count:
        whose = "node" if kind is None else f"node of the kind {kind!r}"
        lack = "there is no table of them" if table is None else "some of them have no row"
        raise PassbandError(f"the model needs the feature {needed!r} for each {whose}, and {lack}")
    order = None if (np.diff(table.nodes) > 0).all() else np.argsort(table.nodes)

    def of_column(job: tuple[ColumnCode, int]) -> Callable[[Rows], list[Entries]]:
        code, start = job
        cells = parsed.pop((kind, code["name"]), None) or table.read(code)
        return column_encoder(code, cells, start)

    encoders = parallel_map(of_column, zip(block["columns"], starts, strict=False))

    def entries(span: slice) -> list[Entries]:
        rows = span if order is None else order[span]
        return [*(each for encoder in encoders for each in encoder(rows)), *mark]

    return entries
