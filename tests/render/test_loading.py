"""Stored results that are old, or that someone has edited."""

import json
from copy import deepcopy
from dataclasses import fields
from pathlib import Path

import pytest

import passband as pb

STORED = Path(__file__).parents[1] / "stored"
KINDS = ["profile", "full_profile", "energy_spectrum", "probe", "history", "advice"]
# Saved for the reader, and worked out again on loading.
DERIVED = {"verdict", "findings", "pick", "tied", "graph_helps", "too_few_labels"}
SAMPLES = {"text": "1", "flag": True, "number": 3, "list": [[], 1], "object": {"a": 1}}
JSON_TYPES = {str: "text", bool: "flag", int: "number", float: "number", list: "list"}


def read(kind):
    return json.loads((STORED / f"{kind}-1.json").read_text(encoding="utf-8"))


def places(value, path=()):
    """The path to every value in the file, taking only the first item of each list."""
    if isinstance(value, list | dict):
        for key in range(len(value))[:1] if isinstance(value, list) else value:
            is_copy_of_names = key == "names" and "mismatch" in value
            if key not in DERIVED and not is_copy_of_names:
                yield (*path, key), value[key]
                yield from places(value[key], (*path, key))


def replaced(stored, path, new):
    inner = whole = deepcopy(stored)
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = new
    return json.dumps(whole)


@pytest.mark.parametrize("kind", KINDS)
def test_every_wrongly_typed_value_is_refused(kind, write):
    stored, accepted, tried = read(kind), [], 0
    for path, value in places(stored):
        # Where the file has null, a number may be right.
        own = "number" if value is None else JSON_TYPES.get(type(value), "object")
        for wrong in (sample for name, sample in SAMPLES.items() if name != own):
            tried += 1
            try:
                pb.load(write(replaced(stored, path, wrong), "r.json"))
            except pb.PassbandError:
                continue
            accepted.append((path, wrong))
    assert accepted == []
    assert tried >= 4 * len(stored.keys() - DERIVED)


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("profile", ("frequencies", 0)),
        ("advice", ("homophily",)),
        ("probe", ("supports", "conv", "mismatch")),
    ],
)
@pytest.mark.parametrize(
    "number", [10**400, float("inf"), float("nan")], ids=["huge", "inf", "nan"]
)
def test_a_number_that_no_float_holds_is_refused(kind, path, number, write):
    with pytest.raises(pb.PassbandError, match=f"'{path[0]}' is missing or malformed"):
        pb.load(write(replaced(read(kind), path, number), "r.json"))


@pytest.mark.parametrize("kind", ["profile", "probe"])
def test_only_an_optional_field_may_be_absent(kind, write):
    stored = read(kind)
    for field in fields(pb.load(STORED / f"{kind}-1.json")):
        file = write(json.dumps({k: v for k, v in stored.items() if k != field.name}), "r.json")
        if field.default is None:
            assert getattr(pb.load(file), field.name) is None
        else:
            with pytest.raises(pb.PassbandError, match=f"'{field.name}' is missing"):
                pb.load(file)
