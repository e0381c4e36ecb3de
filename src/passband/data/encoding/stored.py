"""An encoding as plain data. A run keeps it, so that new data becomes the same features."""

from typing import Literal, NotRequired, TypedDict

Holds = Literal["numbers", "text", "dates", "lists"]
DAY = 86_400.0
PERIODS = {"day": DAY, "week": 7 * DAY, "year": 365.2425 * DAY}


class Scaling(TypedDict):
    """A number x becomes ``(x - shift) / scale``."""

    shift: float
    scale: float


class ColumnCode(TypedDict):
    """How one column becomes features: each entry that is present adds some."""

    name: str
    holds: Holds
    number: NotRequired[Scaling]
    fill: NotRequired[float]
    """What stands in for a missing number. Without it, none may be missing."""
    log: NotRequired[Scaling]
    """Of ``asinh(x / unit)``, which grows as a logarithm does but is defined for all x."""
    unit: NotRequired[float]
    cycles: NotRequired[list[Literal["day", "week", "year"]]]
    date_format: NotRequired[str]
    length: NotRequired[int]
    """Of each list."""
    categories: NotRequired[list[str]]
    is_hashed: NotRequired[bool]
    has_numerals: NotRequired[bool]
    """Whether some of the text is digits alone, so that numbers in new data are no surprise."""
    flags_gaps: NotRequired[bool]


class KindCode(TypedDict):
    kind: str | None
    """None if the nodes are all of one kind."""
    columns: list[ColumnCode]


class Encoding(TypedDict):
    kinds: list[KindCode]
    is_sparse: bool


def column_features(code: ColumnCode) -> list[str]:
    """The names of the features that a column gives, in their order."""
    name, names = code["name"], []
    if "number" in code:
        names.append(name if _is_unchanged(code["number"]) else f"{name} (centred)")
    if "log" in code:
        names.append(f"{name} (log)")
    for cycle in code.get("cycles", []):
        names += [f"{name} ({wave} of the {cycle})" for wave in ("sine", "cosine")]
    names += [f"{name}[{place}]" for place in range(code.get("length", 0))]
    for place, value in enumerate(code.get("categories", [])):
        names.append(f"{name} #{place + 1}" if code.get("is_hashed") else f"{name}={value}")
    return [*names, f"{name} is missing"] if code.get("flags_gaps") else names


def feature_names(encoding: Encoding) -> list[str]:
    """Each kind of node has its columns' features, and then a flag that marks its nodes."""
    names = []
    for block in encoding["kinds"]:
        own = [name for code in block["columns"] for name in column_features(code)]
        kind = block["kind"]
        names += own if kind is None else [*(f"{kind}.{name}" for name in own), f"is {kind}"]
    return names


def check_encoding(encoding: Encoding, width: int) -> None:
    """Raise a ``ValueError`` if entries of the right types do not make sense together."""
    entries = {
        "numbers": {"number", "fill", "log", "unit", "categories", "is_hashed"},
        "text": {"categories", "is_hashed", "has_numerals"},
        "dates": {"number", "fill", "cycles", "date_format"},
        "lists": {"length"},
    }
    for code in (code for block in encoding["kinds"] for code in block["columns"]):
        divisors = [each["scale"] for each in (code.get("number"), code.get("log")) if each]
        divisors += [code.get("unit", 0)] if "log" in code else []
        strays = code.keys() - entries[code["holds"]] - {"name", "holds", "flags_gaps"}
        if strays or min(divisors, default=1) <= 0 or not 0 <= code.get("length", 0) <= width:
            raise ValueError(f"the encoding of {code['name']!r} is impossible")
    if len(feature_names(encoding)) != width:
        raise ValueError("its encoding does not give the model's inputs")


def plain_numbers(names: list[str]) -> Encoding:
    """The encoding of a model that was given its numbers as they were."""
    codes: list[ColumnCode] = [
        {"name": name, "holds": "numbers", "number": {"shift": 0.0, "scale": 1.0}} for name in names
    ]
    return {"kinds": [{"kind": None, "columns": codes}], "is_sparse": False}


def _is_unchanged(scaling: Scaling) -> bool:
    return scaling["shift"] == 0 and scaling["scale"] == 1
