"""Which two columns of a table are the ends of its edges.

The headings decide where they can, and else the values: the two ends of a graph's edges name
many of the same nodes. Where several readings remain, the user is asked.
"""

import re
from collections.abc import Collection
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from passband.base.errors import PassbandError
from passband.data import edge_words as words
from passband.data.containers import first_few
from passband.data.table import Table, is_date, is_number

type Ends = tuple[int, int]

_SAMPLE = 200
# With fewer rows, columns of small numbers share their values by chance.
_ENOUGH_ROWS = 10


def find_ends(table: Table, source: int | None, target: int | None, taken: Collection[int]) -> Ends:
    """``taken`` columns have another role, which the user gave them."""
    if source is not None and target is not None:
        return source, target
    free = [column for column in range(len(table.columns)) if column not in taken]
    if source is not None or target is not None:
        return _with_one_end(table, free, source, target)
    if (unnamed := unnamed_columns(table)) is not None:
        return _by_place(table, [column for column in unnamed if column in free])
    pairs = [p for p in words.named_pairs(table.header or []) if {p.source, p.target} <= {*free}]
    intervals = {column for pair in pairs if _is_interval(table, pair, free) for column in pair[1:]}
    free = [column for column in free if column not in intervals]
    pairs = [pair for pair in pairs if intervals.isdisjoint(pair[1:])]
    return _by_pair_of_names(table, pairs, free) or _among_candidates(table, free)


def unnamed_columns(table: Table) -> list[int] | None:
    """If no heading says anything: all the columns, apart from a leading one of row names."""
    columns = list(range(len(table.columns)))
    if table.header is None or words.are_placeholders(table.header):
        return columns
    has_index = words.key_of(table.header[0]) in words.ROW_NUMBERS
    return columns[1:] if has_index and words.are_placeholders(table.header[1:]) else None


def shared(table: Table, first: int, second: int) -> float:
    """The share of the larger column's distinct values that the other column has too."""
    one, other = (pc.unique(table.columns[c].cast("string")).drop_null() for c in (first, second))
    return (pc.sum(pc.is_in(one, other)).as_py() or 0) / max(len(one), len(other), 1)


def is_distinct(table: Table, column: int) -> bool:
    cells = table.columns[column]
    return all(pc.count_distinct(part).as_py() == len(part) for part in (cells[:_SAMPLE], cells))


def is_counter(table: Table, column: int) -> bool:
    """Whether the column counts the rows, from 0 or from 1."""
    cells = table.columns[column]
    if pa.types.is_nested(cells.type) or str(cells[0].as_py()) not in ("0", "1"):
        return False
    first, start = int(cells[0].as_py()), cells[:_SAMPLE].to_pylist()
    return list(map(str, start)) == [str(first + row) for row in range(len(start))]


def can_name_nodes(table: Table, column: int) -> bool:
    """False for an empty column, and for one of fractions, dates, flags or lists."""
    kind = table.columns[column].type
    if pa.types.is_nested(kind) or pa.types.is_temporal(kind) or pa.types.is_boolean(kind):
        return False
    cells = [str(cell) for cell in table.columns[column][:_SAMPLE].drop_null().to_pylist()]
    if all(map(is_number, cells)):
        return bool(cells) and all(float(cell.replace(",", ".")).is_integer() for cell in cells)
    return not all(map(is_date, cells))


def is_text(table: Table, column: int) -> bool:
    cells = table.columns[column][:_SAMPLE].drop_null().to_pylist()
    if not cells:
        return table.numeric_share(column) < 0.5
    return 2 * sum(is_number(str(cell)) for cell in cells) < len(cells)


def _ask(table: Table, cause: str, likely: Ends | None = None) -> PassbandError:
    example = ""
    if likely is not None:
        source, target = (table.title(column) for column in likely)
        example = f", as in --source {source} --target {target}"
    return PassbandError(
        f"{cause}; name the two ends with --source and --target (source= and target= in Python)"
        f"{example}"
    )


def _with_one_end(table: Table, free: list[int], source: int | None, target: int | None) -> Ends:
    given = target if source is None else source
    assert given is not None
    others = [column for column in free if column != given]
    if len(others) > 1:
        header = table.header or []
        opposite = ("source", "from", "src") if source is None else ("target", "to", "dst")
        pairs = [(pair.source, pair.target) for pair in words.named_pairs(header)]
        partners = [sum(pair) - given for pair in pairs if given in pair][:1]
        named = [column for column in others if header and words.key_of(header[column]) in opposite]
        others = partners or named or _candidates(table, others)
    if len(others) != 1:
        raise _ask(table, f"it is not clear which column goes with {table.title(given)}")
    return (others[0], given) if source is None else (given, others[0])


def _by_place(table: Table, columns: list[int]) -> Ends:
    """Without names the convention is source, target, weight, unless the values contradict it."""
    if len(columns) < 2:
        raise PassbandError("an edge needs two columns, and fewer are left")
    first, second, *rest = columns
    rest = [c for c in rest if table.columns[c].null_count < len(table.columns[c])]
    if not rest or re.match(r"%\s*(sym|asym|bip)\b", "".join(table.comments[:1])):
        return first, second
    third = rest[0]
    if len(rest) > 2 and not any(is_text(table, column) for column in columns):
        cause = f"the {len(columns)} columns have no names, and could be edges, neighbours "
        raise _ask(
            table, f"{cause}(name the file .adjlist) or a matrix (--bipartite)", (first, second)
        )
    for column in (first, second):
        if not can_name_nodes(table, column) and can_name_nodes(table, third):
            likely = first + second - column, third
            raise _ask(table, f"column {table.title(column)} does not look like nodes", likely)
    rows = len(table.columns[0])
    rivals = [c for c in (first, second) if rows > 2 and _look_alike(table, c, third)]
    for column in rivals:
        share, usual = shared(table, column, third), shared(table, first, second)
        if is_text(table, third) and share > 4 * usual:
            return column, third  # Text is shared only on purpose, as in "ann knows bob".
        is_stronger = share > 2 * usual or (column == second and is_counter(table, first))
        if share >= 0.5 and is_stronger and (rows >= _ENOUGH_ROWS or usual == 0):
            titles = f"{table.title(column)} and {table.title(third)}"
            cause = f"columns {titles} share their values, so the first two may not be the ends"
            raise _ask(table, cause, (column, third))
    if all(is_text(table, column) for column in (first, second, third)):
        middle, last = (pc.count_distinct(table.columns[c]).as_py() for c in (second, third))
        if middle < last:
            cause = f"column {table.title(second)} could hold nodes or, with --type, relations"
            raise _ask(table, cause, (first, third))
    return first, second


def _look_alike(table: Table, first: int, second: int) -> bool:
    """A quick test on a sample, which spares most weights the comparison of whole columns."""
    if is_text(table, first) != is_text(table, second) or not can_name_nodes(table, second):
        return False
    if is_text(table, first):
        return True
    rows = len(table.columns[0])
    sample = range(0, rows, rows // _SAMPLE + 1)
    one, other = (len({table.columns[c][row].as_py() for row in sample}) for c in (first, second))
    return 2 * other >= one


def _by_pair_of_names(table: Table, pairs: list[words.Pair], free: list[int]) -> Ends | None:
    header = table.header or []
    if not pairs:
        return None
    best = pairs[0]
    ends = best.source, best.target
    if equals := [pair for pair in pairs[1:] if pair.rank == best.rank]:
        columns = dict.fromkeys(column for pair in (best, *equals) for column in pair[1:])
        titles = first_few([header[column] for column in columns])
        raise _ask(table, f"several pairs of columns could be the ends: {titles}", ends)
    others = [column for column in free if column not in ends]
    rivals = [c for c in others if words.is_entity(header[c])]
    is_place = [words.key_of(header[end]) for end in ends] == ["x", "y"] and bool(others)
    if best.rank[0] == 2 and (rivals or is_place):
        return None  # "user" and "item" are likelier ends than "score_1" and "score_2".
    for column in (c for c in rivals if c < min(ends) and best.rank[0] and is_text(table, c)):
        # In "student,friend_1,friend_2", each row holds two edges.
        if shared(table, column, best.source) >= 0.5:
            cause = f"{table.title(column)} names the same nodes as {table.title(best.source)}"
            raise _ask(table, f"{cause}, so a row may hold several edges", (column, best.source))
    # In "drug,target,source", the source is where the record came from.
    if best.source > best.target and words.key_of(header[best.source]) == "source":
        earlier = [c for c in others if c < best.target and words.is_entity(header[c])]
        if earlier and shared(table, *ends) == 0:
            cause = "'source' could hold nodes, or say where each record came from"
            raise _ask(table, cause, (earlier[0], best.target))
    return ends


def _is_interval(table: Table, pair: words.Pair, free: list[int]) -> bool:
    """Whether a pair such as "start" and "end" holds times or measures, and not nodes."""
    header, ends = table.header or [], (pair.source, pair.target)
    is_bare = words.key_of(header[pair.source]) in ("start", "from")
    if len(free) < 4 or (pair.rank[0] == 0 and not is_bare):
        return False
    if not any(can_name_nodes(table, column) for column in ends):
        return True
    others = _candidates(table, [column for column in free if column not in ends])
    named = [c for c in others if words.is_entity(header[c]) or words.is_id(header[c])]
    named += [c for p in words.named_pairs(header) for c in p[1:] if c in others]
    texts = [column for column in others if is_text(table, column)]
    has_rival = len(named) > 1 or any(shared(table, *two) for two in combinations(texts[:8], 2))
    if not is_bare or not has_rival or any(table.numeric_share(column) < 1 for column in ends):
        return False
    return not np.any(table.numbers(ends[0], "start") > table.numbers(ends[1], "end"))


def _candidates(table: Table, columns: list[int]) -> list[int]:
    """Those that neither their heading nor their values give another role."""
    others = {*words.WEIGHTS, *words.TYPES, *words.ROW_NUMBERS, *words.MEASURES, *words.ANSWERS}

    def is_explained(heading: str) -> bool:
        return words.key_of(heading) in others or words.is_time(heading)

    header = table.header
    columns = [c for c in columns if header is None or not is_explained(header[c])]
    return [column for column in columns if can_name_nodes(table, column)]


def _among_candidates(table: Table, free: list[int]) -> Ends:
    header = table.header or []
    keys = {column: words.key_of(header[column]) for column in free}
    if len(free) == 2 and not set(keys.values()) & {"", *words.WEIGHTS[:3], *words.ANSWERS}:
        return free[0], free[1]
    found = _candidates(table, free)
    if len(found) < 2 and set(keys.values()) & set(words.WEIGHTS[:3]):
        raise _ask(table, "the header has a weight, but not both a source and a target")
    if len(found) == 2:
        return found[0], found[1]
    # An id that differs in every row is the edge's own, as an order's number is.
    ids = [column for column in found if words.is_id(header[column])]
    entities = [column for column in found if words.is_entity(header[column])]
    own_ids = [column for column in ids if column not in entities and is_distinct(table, column)]
    named = sorted({*entities, *ids} - {*own_ids})
    rest = [column for column in found if column not in own_ids]
    if len(named) == 2:
        return named[0], named[1]
    if len(rest) <= 8:
        pairs = [pair for pair in combinations(rest, 2) if _share_nodes(table, *pair)]
        if len(pairs) == 1 and (len(named) < 2 or is_text(table, pairs[0][0])):
            return pairs[0]
    likely = named if len(named) > 1 else rest if len(rest) > 1 else free
    cause = f"it is not clear which of the columns {first_few(header)} are an edge's two ends"
    raise _ask(table, cause, (likely[0], likely[1]) if len(likely) > 1 else None)


def _share_nodes(table: Table, first: int, second: int) -> bool:
    """Numbers can coincide, so they must share more than text, and stand side by side."""
    if min(pc.count_distinct(table.columns[column]).as_py() for column in (first, second)) < 3:
        return False
    if is_text(table, first):
        return shared(table, first, second) >= 0.2
    is_long = len(table.columns[0]) >= _ENOUGH_ROWS
    return is_long and second == first + 1 and shared(table, first, second) >= 0.5
