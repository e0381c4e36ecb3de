"""What the headings of an edge table say: the words for each role, and pairs of headings."""

import re
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

from passband.data.table import is_number, plain


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# The words for a source and for its target. An earlier pair is preferred.
_OPPOSITES = (
    (
        _words("source src from start origin orig sender"),
        _words("target dst to end dest destination receiver recipient tgt trg"),
    ),
    *(
        ((pair.partition("/")[0],), (pair.partition("/")[2],))
        for pair in _words(
            "head/tail subject/object citing/cited parent/child follower/followee "
            "follower/followed payer/payee caller/callee buyer/seller lender/borrower "
            "winner/loser ego/alter predator/prey exporter/importer regulator/target"
        )
    ),
)
# What tells two otherwise equal headings apart. pandas renames a second "id" to "id.1".
_TWINS = [
    pair.split("/") for pair in _words("1/2 0/1 /1 a/b x/y u/v i/j left/right row/col first/second")
]
_OF_ENDS = {word for pair in _OPPOSITES for side in pair for word in side}
_ID_WORDS = _words("id node vertex index idx key name")

WEIGHTS = _words("weight weights edgeweight w value strength freq")
TYPES = _words(
    "edgetype type relation relationtype relationship relationshiptype reltype rel typer "
    "predicate interaction etype kind"
)
TIMES = _words("time timestamp datetime date ts t createdat unixtime day year")
ROW_NUMBERS = ("", "unnamed0", "index", "indexlevel0", "level0", "row", "rownumber")
ANSWERS = _words("label labels class split")
MEASURES = _words("amount rating score count n distance length price cost quantity duration")
# A column with such a word describes an end, as "source_type" does, and does not name it.
_DESCRIPTIONS = _words(
    "time date at timestamp year type kind label labels class lat latitude lon lng longitude port "
    "balance degree weight bytes"
)
_PEOPLE = _words(
    "user person customer client member author actor student patient employee player reviewer "
    "voter investor director inventor account"
)
_THINGS = _words(
    "item movie film product book song track artist album paper article page post video game "
    "business merchant shop store venue place location tag genre topic category subject course "
    "group club event project repo company organization team device card gene protein drug "
    "disease compound species site plant pollinator word term document doc station airport city"
)
# Such a node is of the same kind as the one at the edge's other end.
_RELATIVES = _words(
    "friend neighbor neighbour follower followee following follows manager boss supervisor "
    "mentor contact peer other counterparty partner parent child coauthor reference referrer"
)
_KNOWN = {*_OF_ENDS, *_ID_WORDS, *_PEOPLE, *_THINGS, *_RELATIVES}
_PLACEHOLDER = re.compile(r"(v|x|c|f|col|column|var|field)?(\d+)")


class Pair(NamedTuple):
    """Two columns whose headings belong together. Pairs sort from the surest to the least sure."""

    rank: tuple[int, ...]
    source: int
    target: int


def words_of(heading: str) -> list[str]:
    """``FromNodeId``, ``from_node_id`` and ``fromnodeid`` all give from, node and id."""
    found: list[str] = []
    for word in map(str.lower, re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+", heading)):
        joined = re.fullmatch(r"(node|id)?(.+?)(node|vertex)?(id|name|index|s|[ab])?", word)
        if word not in _KNOWN and joined and joined[2] in _KNOWN:
            found += [part for part in joined.groups() if part and part != "s"]
        else:
            found.append(word)
    return found


def key_of(heading: str) -> str:
    """The heading as the lists of words spell it. Neo4j adds a type, as in ``weight:float``."""
    return plain(re.sub(r"(?i)(?<=\w):(int|long|float|double|string|date\w*)$|^r\.", "", heading))


def subject_of(heading: str) -> list[str]:
    """What an end's heading says about its nodes: "user" for ``from_user_id``."""
    return [
        word
        for word in words_of(heading)
        if word not in _ID_WORDS and word not in _OF_ENDS and len(word) > 1 and word.isalpha()
    ]


def is_id(heading: str) -> bool:
    return words_of(heading)[-1:] in (["id"], ["key"], ["uuid"], ["index"], ["idx"])


def is_entity(heading: str) -> bool:
    """Whether the heading is a usual word for nodes, such as ``user``, ``movieId`` or ``node``."""
    words = {word for word in words_of(heading) if len(word) > 1 and word.isalpha()}
    return words <= _KNOWN and bool(words - {"id", "index", "idx", "key", "name"})


def is_time(heading: str) -> bool:
    words = words_of(heading)
    return key_of(heading) in TIMES or bool({"time", "date", "timestamp", "at"} & {*words[-1:]})


def are_placeholders(headings: Sequence[str]) -> bool:
    """Whether a program numbered the columns: 0, 1, 2 in pandas, V1 in R, _c0 in Spark."""
    found = [_PLACEHOLDER.fullmatch(plain(heading)) for heading in headings]
    numbers = [int(match[2]) for match in found if match]
    return any(numbers == list(range(first, first + len(headings))) for first in (0, 1))


def named_pairs(headings: Sequence[str]) -> list[Pair]:
    """Pairs such as ``source`` and ``target``, ``from_ip`` and ``to_ip``, ``gene1`` and ``gene2``.

    A rank begins with 0 for the bare words, 1 for a usual kind of node, and 2 for any other.
    """
    words = {column: words_of(heading) for column, heading in enumerate(headings)}
    words = {c: own for c, own in words.items() if own and not set(own) & set(_DESCRIPTIONS)}
    return sorted([*_opposites(words), *_twins(words)])


def _opposites(words: dict[int, list[str]]) -> Iterator[Pair]:
    for order, (sources, targets) in enumerate(_OPPOSITES):
        ends = {c: own for c, own in words.items() if set(own) & {*sources, *targets}}
        for (s, first), (t, second) in permutations(ends.items(), 2):
            word = next((word for word in first if word in sources), None)
            if word is None or not set(second) & set(targets):
                continue
            rests = [w for w in first if w != word], [w for w in second if w not in targets]
            tier = _tier([*rests[0], *rests[1]])
            by_name = "name" in first or "name" in second
            preference = (order, sources.index(word), len(rests[0])) if tier == 0 else ()
            # An edge runs from head to tail in a knowledge graph, and the other way in R's
            # networks. Both list its start first.
            pair = sorted((s, t)) if word == "head" else (s, t)
            yield Pair((tier, rests[0] != rests[1], by_name, *preference), *pair)


def _twins(words: dict[int, list[str]]) -> Iterator[Pair]:
    """Headings that differ in one mark, at their start or their end."""
    marked: dict[tuple[str, ...], dict[str, int]] = {}
    for column, own in words.items():
        marked.setdefault(tuple(own), {})[""] = column
        for mark, rest in ((own[-1], own[:-1]), (own[0], own[1:])):
            marked.setdefault(tuple(rest), {})[mark] = column
    for rest_words, columns in marked.items():
        # Three in a row, such as x1, x2 and x3, are a list of values.
        is_series = sum(mark.isdigit() for mark in columns) > 2 or {*"abc"} <= columns.keys()
        for marks in _TWINS:
            if not is_series and set(marks) <= columns.keys():
                is_usual = bool(rest_words) or marks[0] in ("u", "i", "row", "left")
                tier = max(_tier(rest_words), 1) if is_usual else 2
                rank = tier, False, "name" in rest_words
                yield Pair(rank, columns[marks[0]], columns[marks[1]])


def _tier(words: Sequence[str]) -> int:
    rest = set(words) - set(_ID_WORDS)
    return 2 if rest - _KNOWN else 1 if rest else 0


def are_two_kinds(first: str, second: str) -> bool | None:
    """Whether the ends under these headings are different kinds of node. None if unclear."""
    spaces = [re.fullmatch(r".*:(?:START|END)_ID\((.+)\)", each) for each in (first, second)]
    if spaces[0] and spaces[1]:
        return spaces[0][1] != spaces[1][1]  # Neo4j names each end's space of ids.
    one, other = set(subject_of(first)), set(subject_of(second))
    is_twin = any(pair.rank[1] == 0 for pair in named_pairs([first, second]))
    if not one or not other or one & other or is_twin or (one | other) & set(_RELATIVES):
        return False
    kinds = {*_PEOPLE, *_THINGS}
    return True if one & kinds and other & kinds and (one | other) & set(_THINGS) else None


def kind_name(heading: str) -> str:
    space = re.fullmatch(r".*_ID\((.+)\)", heading)
    return space[1] if space else " ".join(subject_of(heading)) or heading


def is_edge_header(cells: list[str], below: set[str]) -> bool:
    keys = [key_of(cell) for cell in cells]
    if {"source", "target"} <= set(keys):
        return True
    # pandas and R leave the heading of their row names empty.
    is_indexed = len(cells) > 2 and keys[0] in ROW_NUMBERS[:3] and all(cells[1:3])
    are_headings = len(cells) > 3 or (is_indexed and not is_number(cells[1]))
    if is_indexed and (are_placeholders(cells[1:]) or (not cells[0] and are_headings)):
        return True
    # If the words come up again below, they are nodes that are called "start" or "end". So is
    # "user1" above "user2".
    numbered = {re.sub(r"\d+", "0", cell) for cell in cells if cell and not is_number(cell)}
    if any(map(is_number, cells[:2])) or numbered & {re.sub(r"\d+", "0", cell) for cell in below}:
        return False
    pairs = named_pairs(cells)
    has_pair = any(len(cells[pair.source]) > 1 and pair.rank[0] < 2 for pair in pairs)
    has_opposites = any(
        set(words_of(cells[pair.source])) & {"from", "src", "source"} for pair in pairs
    )
    are_nodes = sum(is_entity(cell) or is_id(cell) or cell == "name" for cell in cells) > 1
    are_nodes &= not set(keys) & {"the", "of", "in", "and"}  # A title is no header.
    has_role = len(cells) > 2 and bool(set(keys) & {*WEIGHTS[:3], *TYPES[:3], *TIMES[:4]})
    is_numbered = len(cells) > 1 and are_placeholders(cells)
    return has_pair or has_opposites or are_nodes or has_role or is_numbered
