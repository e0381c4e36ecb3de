"""A table as edges. Every column gets a role, and where one is in doubt the user is asked."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow.compute as pc

from passband.base.errors import PassbandError
from passband.base.words import counted
from passband.data import edge_doubts as doubts
from passband.data import edge_roles as roles
from passband.data import edge_words as words
from passband.data.directions import with_directions
from passband.data.edge_ends import Ends, find_ends, is_text, shared, unnamed_columns
from passband.data.matrix_tables import edges_from_matrix_table
from passband.data.numbering import Bipartite, kind_names, one_kind, split_by_kind, two_kinds
from passband.data.origin import EdgeOptions
from passband.data.table import Table
from passband.data.table_attributes import attributes_from_table, column_names
from passband.data.totals import without_totals
from passband.data.typed_columns import from_objects
from passband.graph.columns import Column, Role
from passband.graph.edges import EdgeList, WeightError, check_weights
from passband.kernels.threads import parallel_map

type Roles = dict[int, tuple[Role, str]]
"""The role and the encoding of each column that has one so far."""


def edges_from_table(
    table: Table, options: EdgeOptions, ignore: Collection[str | int] = ()
) -> EdgeList:
    if len(table.columns[0]) == 0:
        raise PassbandError("there is a header, but no edges")
    if len(table.columns) < 2:
        raise PassbandError(f"row {table.row_number(0)}: an edge needs two columns, found one")
    may_have_header = table.header is None and options.get("header") is None
    if may_have_header and doubts.is_numbered_by_pandas(table):
        table, may_have_header = table.under_first_row(), False
    table = without_totals(table)
    given = _given_columns(table, options)
    found: Roles = {table.column(name): ("ignored", "as asked") for name in ignore}
    if clash := found.keys() & given.values():
        raise PassbandError(f"column {table.title(min(clash))} cannot be both used and ignored")
    bipartite = options.get("bipartite")
    if not given and not found and (matrix := edges_from_matrix_table(table, bipartite)):
        return matrix

    taken = {*found, *(c for role, c in given.items() if role not in ("source", "target"))}
    if table.header is None and not given:
        doubts.refuse_printed_lists(table, (0, 1))
    ends = find_ends(table, given.get("source"), given.get("target"), taken)
    cells = parallel_map(lambda end: table.names(ends[end], ("source", "target")[end]), (0, 1))
    doubts.refuse_marks_of_gaps(table, cells)
    if "target" not in given:
        doubts.refuse_printed_lists(table, ends)
        doubts.refuse_joined_names(table, *cells)
    edges = _numbered(table, ends, cells, bipartite, found)
    if may_have_header:
        doubts.refuse_doubtful_header(table, edges)
    return _with_other_columns(edges, table, ends, given, found, options.get("weight") is False)


def with_attribute_roles(
    edges: EdgeList, options: EdgeOptions, ignore: Collection[str | int]
) -> EdgeList:
    """The edges of a file that is no table, with their attributes read as a table's columns are."""
    named = [(name, from_objects(values.tolist())) for name, values in edges.attributes.items()]
    table = Table([cells for _, cells in named], [name for name, _ in named], lambda row: row + 1)
    if options.get("weight") == "weight" and edges.weights is not None:
        options = options | {"weight": None}
    given = _given_columns(table, options)
    found: Roles = {table.column(name): ("ignored", "as asked") for name in ignore}
    if not named:
        return edges
    read = _with_other_columns(edges, table, None, given, found, unweighted=False)
    return replace(read, attributes=edges.attributes, columns=(*edges.columns, *read.columns))


def _given_columns(table: Table, options: Any) -> dict[str, int]:
    """The columns that the user named, by role."""
    given: dict[str, int] = {}
    for role in ("source", "target", "weight", "type", "time"):
        if options.get(role) is not None and not isinstance(options[role], bool):
            column = table.column(options[role])
            for other in (other for other in given if given[other] == column):
                raise PassbandError(
                    f"column {table.title(column)} cannot be both {other} and {role}"
                )
            given[role] = column
    return given


def _numbered(
    table: Table, ends: Ends, cells: list[Any], bipartite: Bipartite, found: Roles
) -> EdgeList:
    """The edges between numbered nodes. The columns that this uses are entered in ``found``."""
    described = _kind_columns(table, ends, found) if bipartite is None else None
    kinds = None if described else _two_kinds(table, ends, cells, bipartite)
    edges = one_kind(*cells) if kinds is None else two_kinds(cells[0], cells[1], kinds)
    if described:
        edges = split_by_kind(edges, *(table.names(column, "kind") for column in described))
    if described and edges.kinds is not None:
        found[described[0]] = "source", "the kind of node"
        found[described[1]] = "target", "the kind of node"
    found[ends[0]] = "source", f"{kinds[0]} nodes" if kinds else ""
    found[ends[1]] = "target", f"{kinds[1]} nodes" if kinds else ""
    return edges


def _kind_columns(table: Table, ends: Ends, found: Roles) -> Ends | None:
    """Such as ``source_type`` and ``target_type``, beside ``source_id`` and ``target_id``."""
    header = table.header or []
    free = [c for c in range(len(header)) if c not in found and not table.columns[c].null_count]
    source, target = (
        roles.named_column(table, (f"{stem}type", f"{stem}kind"), free)
        for stem in (
            re.sub("(id|name)$", "", words.key_of(header[e])) if header else "" for e in ends
        )
    )
    return None if source is None or target is None or source == target else (source, target)


def _two_kinds(
    table: Table, ends: Ends, cells: list[Any], bipartite: Bipartite
) -> tuple[str, ...] | None:
    """The names of the two ends' kinds, or None if they are one kind."""
    has_names = table.header is not None and unnamed_columns(table) is None
    headings = [(table.header or [])[end] for end in ends] if has_names else []
    names = [words.kind_name(heading) for heading in headings]
    usual = names if len(set(names)) == 2 and all(names) else ["left", "right"]
    if bipartite is None and not has_names:
        bipartite = _konect_format(table) == "bip"
    elif bipartite is None:
        bipartite = words.are_two_kinds(*headings)
        are_numbers = not any(is_text(table, end) for end in ends)
        if bipartite and not are_numbers and ":" not in headings[0]:
            bipartite = shared(table, *ends) < 0.2  # The same words are the same nodes.
        elif bipartite is None and are_numbers:
            same = cells[0].filter(pc.is_in(*(column.cast("string") for column in cells)))
            if len(same):
                raise PassbandError(
                    f"{headings[0]!r} {same[0].as_py()} and {headings[1]!r} {same[0].as_py()} "
                    "could be one node or two; give --no-bipartite if the two columns name the "
                    "same nodes, or --bipartite if not (bipartite=False or True in Python)"
                )
    return kind_names(bipartite, usual) if bipartite else None


def _with_other_columns(
    edges: EdgeList,
    table: Table,
    ends: Ends | None,
    given: dict[str, int],
    found: Roles,
    unweighted: bool,
) -> EdgeList:
    def free() -> list[int]:
        return [c for c in range(len(table.columns)) if c not in found and c not in given.values()]

    weight = given.get("weight")
    if weight is None and ends is not None:
        weight = roles.guess_weight(table, ends, free())
    if weight is not None and unweighted:
        found[weight] = "ignored", "the graph is read as unweighted"
    elif weight is not None:
        is_guess = "weight" not in given and unnamed_columns(table) is not None
        edges = replace(edges, weights=roles.read_weights(table, weight, is_guess))
        found[weight] = "weight", ""
        try:
            check_weights(edges)
        except WeightError as error:
            raise table.error(error.record, f"{error}; --unweighted does without them") from None
    if directions := ends and roles.find_directions(table, free()):
        found[directions[0]] = "type", "whether the edge is directed"
    kind = given["type"] if "type" in given else roles.guess_type(table, ends, free())
    if kind is not None:
        types = roles.read_types(table, kind)
        edges, found[kind] = (
            replace(edges, types=types),
            ("type", counted(len(types.names), "type")),
        )
    if "time" in given:
        time: Any = given["time"], roles.read_times(table, given["time"])
    else:
        time = roles.guess_time(table, free())
    if time is not None:
        edges = replace(edges, times=time[1])
        found[time[0]] = "time", "dates" if is_text(table, time[0]) else "numbers"

    names = column_names(table)
    used = (*(ends or ()), None if unweighted else weight)
    kept = [c for c in range(len(names)) if c not in used and not roles.is_empty(table, c)]
    attributes = attributes_from_table(table, kept)
    for column in free():
        found[column] = roles.other_role(table, column, partial(attributes.get, names[column]))
    columns = tuple(Column("edges", name, *found[column]) for column, name in enumerate(names))
    edges = replace(
        edges,
        notes=(*edges.notes, *table.notes),
        attributes=attributes,
        columns=columns,
        edge_features=tuple(column.name for column in columns if column.role == "feature"),
        is_directed={"sym": False, "asym": True}.get(_konect_format(table), edges.is_directed),
    )
    return with_directions(edges, directions[1]) if directions else edges


def _konect_format(table: Table) -> str:
    found = re.match(r"%\s*(sym|asym|bip)\b", table.comments[0]) if table.comments else None
    return found[1] if found else ""
