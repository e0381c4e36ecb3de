"""Columns of dates as seconds since 1970."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.table import to_numpy

_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d?[- ][A-Za-z]{3}[- ]\d\d(\d\d)?|[A-Za-z]{3,9} \d\d?, \d{4})([T ]\d\d?:\d\d.*)?"
)
_DAYS = (
    *(mark.join(order) for mark in "/.-" for order in (["%Y", "%m", "%d"], ["%d", "%m", "%Y"])),
    *("%m/%d/%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y"),
    *("%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%b %d, %Y", "%B %d, %Y"),
)
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def is_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def seconds(cells: Any) -> Array:
    """From Arrow's dates, timestamps, times of day or durations. A gap becomes NaN."""
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    ticks = cells.cast("int32" if pa.types.is_time32(cells.type) else "int64")
    return to_numpy(ticks.cast("float64", False).fill_null(np.nan)) / _PER_SECOND[cells.type.unit]


def parse_dates(cells: Any, title: str, known_format: str = "") -> tuple[Array, str]:
    """The seconds, and the text's format, which is empty for ISO 8601.

    ``known_format`` is that of earlier data. It settles whether the day or the month comes first.
    """
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            return seconds(cells.cast(pa.timestamp("us", zone))), ""
    import pandas as pd  # A slow import that most dates do not need.

    coded = pc.dictionary_encode(cells.combine_chunks())
    # Neo4j adds the zone's name after its offset, and Spark and BigQuery may add "UTC".
    texts = pc.replace_substring_regex(coded.dictionary, r"\[.*\]$| UTC$", "").to_pylist()
    readings: dict[str, Array] = {}
    for form in ("ISO8601", known_format, *(day + clock for day in _DAYS for clock in _CLOCKS)):
        with suppress(ValueError, re.error):
            if form:
                pd.to_datetime(texts[:20], format=form, utc=True)  # Most forms fail here, quickly.
                since = pd.to_datetime(texts, format=form, utc=True) - pd.Timestamp(0, tz="UTC")
                readings[form] = since.total_seconds().to_numpy()
        if readings and form in ("ISO8601", known_format):
            break
    advice = "write the dates as 2024-01-31, or leave the column out with --ignore (ignore=)"
    if not readings:
        raise PassbandError(f"the column {title} does not hold dates of one form; {advice}")
    (form, first), *others = readings.items()
    for _, other in others:
        for place in np.flatnonzero(other != first)[:1]:
            raise PassbandError(
                f"in the column {title}, {texts[place]!r} could have its day or its month first; "
                f"{advice}"
            )
    values = np.append(first, np.nan)[to_numpy(coded.indices.fill_null(len(first)))]
    return values, "" if form == "ISO8601" else form
