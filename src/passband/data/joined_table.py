"""One node table, read by the roles of its columns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.column_choices import ColumnChoices
from passband.data.encoding.cells import Cells, UnreadableColumnError, read_cells
from passband.data.encoding.fitting import Fitted, fit_column
from passband.data.encoding.screening import ID_IN_DISGUISE, copies_label, uselessness
from passband.data.encoding.tables import RawColumns
from passband.data.node_ids import describe_missing, join
from passband.data.roles import Roles, assign_roles
from passband.data.split_columns import read_split
from passband.data.table import Table, plain
from passband.data.table_attributes import column_names
from passband.data.table_labels import LABEL_WORDS, LabelColumn, read_label_column
from passband.graph.columns import Column, Role
from passband.graph.labels import Labels, read_labels
from passband.kernels.threads import parallel_map

# So many numeric columns are pixels, word counts or an embedding, and none of them is a code.
_MANY_NUMBERS = 100


@dataclass(frozen=True, eq=False)
class JoinedTable:
    """Arrays have an entry for each row.

    Attributes:
        position: Of each row's node among those of its kind. The ``added`` ones come last.
        added: The names of the nodes that only the table lists, as an Arrow array.
        lack: A sentence on the nodes that have no row, or an empty one.
    """

    kind: str | None
    table: Table
    roles: Roles
    position: Array
    added: Any
    lack: str
    labels: LabelColumn | None
    masks: dict[str, Array]
    times: Array | None

    @classmethod
    def read(
        cls, table: Table, kind: str | None, choices: ColumnChoices, known: Any, is_indexed: bool
    ) -> JoinedTable:
        """The arguments are those of ``assign_roles``."""
        if len(table.columns[0]) == 0:
            raise PassbandError("there is a header, but no nodes")
        roles = assign_roles(table, kind, choices, known, is_indexed)
        position, added, lack = np.arange(len(table.columns[0])), (), ""
        if known is not None:
            position, added = join(table, roles.id, known)
            lack = describe_missing(known, position)
        labels, masks = None, {}
        if not choices.are_lenient:
            masks = read_split(table, roles.split)
            if roles.label is not None:
                labels = read_label_column(table, roles.label, choices.regression)
        times = None if roles.time is None else _times(table, roles.time)
        return cls(kind, table, roles, position, added, lack, labels, masks, times)

    @property
    def names(self) -> list[str]:
        return column_names(self.table)

    def raw(self, nodes: Array) -> RawColumns:
        """``nodes`` are the positions in the graph of the nodes of this kind."""
        names, table = self.names, self.table
        cells = dict(zip(names, table.columns, strict=True))
        return RawColumns(self.kind, cells, table.delimiter, nodes[self.position])

    def fit(self, labels: Labels | None) -> tuple[dict[int, tuple[Fitted, Cells]], dict[int, str]]:
        """The features' encodings and cells, and why each of the other columns is left out.

        ``labels``, by row, serve only to find their copies.
        """
        table, roles, names = self.table, self.roles, self.names
        header = table.header or []
        for name in (header[c] for c in roles.features if header and header[c] != names[c]):
            if name:
                raise PassbandError(f"two columns are called {name!r}")

        def screened(column: int) -> Cells | str:
            try:
                cells = read_cells(table, column, column in roles.categorical)
            except UnreadableColumnError as error:
                if column in roles.insisted:
                    raise PassbandError(f"the column {names[column]!r} holds {error}") from None
                return str(error)
            if column in roles.insisted and not cells.gaps.all():
                return cells
            if reason := uselessness(names[column], cells):
                return reason
            is_suspect = plain(names[column]) in LABEL_WORDS
            is_copy = labels is not None and copies_label(cells, labels, is_suspect)
            return "a copy of the label" if is_copy else cells

        found = dict(zip(roles.features, parallel_map(screened, roles.features), strict=True))
        reasons = {column: each for column, each in found.items() if isinstance(each, str)}
        usable = {column: each for column, each in found.items() if not isinstance(each, str)}
        are_many = sum(each.holds == "numbers" for each in usable.values()) > _MANY_NUMBERS

        def fitted(column: int) -> Fitted:
            return fit_column(names[column], usable[column], column in roles.categorical, are_many)

        kept = {}
        for column, each in zip(usable, parallel_map(fitted, usable), strict=True):
            if each.code.keys() & {"number", "length", "categories"}:
                kept[column] = each, usable[column]
            else:
                reasons[column] = ID_IN_DISGUISE
        if kept and self.lack:
            raise PassbandError(
                f"{self.lack}, and so no features; add a row for each, in which the other cells "
                "may be empty"
            )
        return kept, reasons

    def visible_labels(self, given: Array | None, regression: bool | None) -> Labels | None:
        """Its own labels, or else the ``given`` ones by row, without those of a test split."""
        values = given if self.labels is None else self.labels.values
        if values is None:
            return None
        seen = ~self.masks["test"] if "test" in self.masks else np.ones(len(values), bool)
        if "train" in self.masks:
            seen &= self.masks["train"] | self.masks.get("validation", False)
        labels = read_labels(values, regression, seen)
        return replace(labels, known=labels.known & seen)

    def columns(self, features: dict[str, str], reasons: dict[int, str]) -> list[Column]:
        """``features`` describes the encoding of each, by its name."""
        roles, names = self.roles, self.names
        said: dict[int | None, tuple[Role, str]] = {
            column: ("ignored", reason) for column, reason in (roles.ignored | reasons).items()
        }
        said |= dict.fromkeys(roles.split.values(), ("split", ""))
        said |= {roles.id: ("id", ""), roles.graph: ("graph", "")}
        said |= {roles.label: ("label", self.labels.description if self.labels else "not read")}
        said |= {c: ("feature", features[n]) for c, n in enumerate(names) if n in features}
        said |= {roles.time: ("time", "")}
        unused: tuple[Role, str] = "ignored", "the model does not use it"
        return [Column(self.kind or "nodes", n, *said.get(c, unused)) for c, n in enumerate(names)]


def _times(table: Table, column: int) -> Array:
    cells = read_cells(table, column)
    if cells.holds not in ("numbers", "dates"):
        raise PassbandError(
            f"the times in {table.title(column)} must be numbers, or dates such as 2024-01-31"
        )
    return cells.values
