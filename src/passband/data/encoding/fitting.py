"""Choosing how a column is encoded, from its values alone. Labels play no part here."""

import re
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from passband.base.arrays import Array
from passband.base.words import counted
from passband.data.encoding.cells import FEW_VALUES, Cells
from passband.data.encoding.stored import PERIODS, ColumnCode, Scaling

MOST_CATEGORIES = 10_000
_JUDGED_ROWS = 50_000
# Whole numbers with no more values than this could be codes, however they are distributed.
_ALWAYS_DOUBTFUL = 12
# Beyond this many deviations from zero, float32 would lose much of a column's variation.
_FAR_FROM_ZERO = 1e3
_NAMES_A_CODE = re.compile(
    r"(?i:zip|post(al)?.?code|(^|[\W_])(code|id|plz|type))$|[a-z](Id|ID|Code)$"
)


class Fitted(NamedTuple):
    """
    Attributes:
        centring: What makes the number of order one, where the features are sparse. Training
            centres only dense ones.
        filled: How many of its features are not zero in a row, on average.
        is_quantity: Whether it is a measure or a count; None if it could as well be a code.
    """

    code: ColumnCode
    centring: Scaling | None
    filled: float
    is_quantity: bool | None


def fit_column(name: str, cells: Cells, is_category: bool, is_one_of_many: bool) -> Fitted:
    """``is_one_of_many`` numbers, such as pixels or word counts, stay a single feature each."""
    code: ColumnCode = {"name": name, "holds": cells.holds}
    if cells.gaps.any():
        code["flags_gaps"] = True
    if cells.holds == "lists":
        code["length"] = cells.values.shape[1]
        return Fitted(code, None, np.count_nonzero(cells.values) / len(cells.values), True)
    if cells.holds == "text" or (cells.holds == "numbers" and (is_category or cells.is_padded)):
        _add_categories(code, cells)
        return Fitted(code, None, 1, False)

    # The step is odd, so that a table whose rows alternate is not seen from one side only.
    step = len(cells.gaps) // _JUDGED_ROWS | 1
    sample = cells.values[::step][~cells.gaps[::step]]
    if len(sample) < _JUDGED_ROWS / 50 or not np.ptp(sample):
        sample = cells.values[~cells.gaps]
    centring, size = _standardizing(sample), float(np.abs(sample).max())
    needs_it = (
        abs(centring["shift"]) > _FAR_FROM_ZERO * centring["scale"] or not 1e-20 < size < 1e20
    )
    code["number"] = centring if needs_it and size else {"shift": 0.0, "scale": 1.0}
    code["fill"] = float(np.median(sample))
    filled = np.count_nonzero(sample) / len(sample)
    is_quantity: bool | None = True
    is_flag = size <= 1 and np.isin(sample, (0, 1)).all()
    if cells.holds == "dates":
        code["number"] = centring
        code["cycles"], code["date_format"] = _cycles(sample), cells.date_format
        filled += 2 * len(code["cycles"])
    elif is_flag or is_one_of_many:
        is_quantity = False if is_one_of_many else None
    else:
        could_be_codes, are_codes = _judge_codes(name, sample)
        if could_be_codes:
            _add_categories(code, cells)
            filled, is_quantity = filled + 1, False if are_codes else None
        if not are_codes and (unit := _tail_unit(sample)):
            code["log"], code["unit"] = _standardizing(np.arcsinh(sample / unit)), unit
            filled += 1
    is_mostly_zero = np.count_nonzero(sample) < len(sample) / 2
    return Fitted(code, None if is_flag or is_mostly_zero else centring, filled, is_quantity)


def category_keys(distinct: Any, is_hashed: bool) -> list[str]:
    """What an encoding stores for each of these values."""
    texts = [
        value if isinstance(value, str) else repr(value).removesuffix(".0")
        for value in distinct.to_pylist()
    ]
    if not is_hashed:
        return texts
    return [blake2b(text.encode(), digest_size=8).hexdigest() for text in texts]


def describe(code: ColumnCode) -> str:
    """In a few words, for the table of columns."""
    parts = []
    if code["holds"] == "dates":
        parts.append("date")
    elif "number" in code:
        parts.append("number and its log" if "log" in code else "number")
    if "length" in code:
        parts.append(f"list of {counted(code['length'], 'number')}")
    if count := len(code.get("categories", [])):
        parts.append("1 category" if count == 1 else f"{count:,} categories")
    return " and ".join(parts) + (", with gaps" if code.get("flags_gaps") else "")


def _add_categories(code: ColumnCode, cells: Cells) -> None:
    """Among many values, those that occur once are left out: nothing could be learned of them."""
    codes, distinct = cells.coded
    if cells.holds == "text" and pc.any(pc.ascii_is_decimal(distinct)).as_py():
        code["has_numerals"] = True
    is_hashed = len(distinct) > FEW_VALUES
    if is_hashed:
        counts = np.bincount(codes + 1, minlength=len(distinct) + 1)[1:]
        least = max(2, np.sort(counts)[-MOST_CATEGORIES:][0])
        common = np.flatnonzero(counts >= least)
        # Ties go by value, so that the order of the rows changes nothing.
        common = common[pc.sort_indices(distinct.take(common)).to_numpy()]
        distinct = distinct.take(
            common[np.argsort(-counts[common], kind="stable")][:MOST_CATEGORIES]
        )
    if not len(distinct):
        return
    keys = category_keys(distinct.sort(), is_hashed)
    code["categories"], code["is_hashed"] = sorted(keys) if is_hashed else keys, is_hashed


def _judge_codes(name: str, sample: Array) -> tuple[bool, bool]:
    """Whether these numbers could be codes, and whether they surely are.

    A quantity takes neighbouring values about equally often. Codes do not: one postcode is common,
    and the next is nobody's.
    """
    if (sample != np.round(sample)).any():
        return False, False
    values, counts = np.unique(sample, return_counts=True)
    if len(values) < 3 or len(sample) < 20 or counts[counts > 1].sum() < len(sample) / 4:
        return False, False
    following = np.where(np.diff(values) == np.gcd.reduce(_steps(values)), counts[1:], 0)
    # By chance alone, each of these terms is about 1. A median passes over a spike, as at zero.
    jumps = (counts[:-1] - following) ** 2 / (counts[:-1] + following)
    is_erratic = np.median(jumps) > 1.5 and np.median(following / counts[:-1]) < 0.2
    is_erratic |= np.median(jumps) > 4 and _turns(counts) > 0.4
    # Values that are far apart and yet repeat, as the numbers of schools do.
    is_erratic |= (counts[:-1][following == 0] > 2).sum() > max(0.05 * len(values), 10)
    are_codes = bool(is_erratic or _NAMES_A_CODE.search(name))
    # Codes that are all about as common run up from 0 or 1, or are long. Ages run from 18.
    is_flat = counts.var() < 2 * counts.mean() and not 1 < values[0] < 1000
    is_doubtful = len(values) <= _ALWAYS_DOUBTFUL or is_flat or np.median(jumps) > 1.2
    return bool(are_codes or (is_doubtful and len(values) <= len(sample) / 10)), are_codes


def _steps(values: Array) -> Array:
    return np.diff(values).clip(max=2**62).astype(np.int64)


def _turns(counts: Array) -> float:
    """How often a rise is followed by a fall, or a fall by a rise."""
    return float((np.diff(np.sign(np.diff(counts))) != 0).mean())


def _tail_unit(sample: Array) -> float:
    """The size of a usual value if a few huge ones would dwarf it; else 0."""
    nonzero = sample[sample != 0]
    if len(nonzero) < 20:
        return 0.0
    low, median, high = np.quantile(nonzero, [0.25, 0.5, 0.75])
    # For a normal distribution this ratio is 0.74, and for an exponential one 0.91.
    is_heavy = nonzero.std() > 1.3 * (high - low) and np.ptp(nonzero) > 10 * abs(median)
    return float(np.quantile(np.abs(nonzero), 0.1)) if is_heavy else 0.0


def _cycles(sample: Array) -> list[Any]:
    """Those that the dates go through at least twice, and at varying points."""
    has_clock = np.ptp(sample % PERIODS["day"]) > 0
    return [
        cycle
        for cycle, period in PERIODS.items()
        if np.ptp(sample) >= 2 * period and (has_clock or cycle != "day")
    ]


def _standardizing(values: Array) -> Scaling:
    size = float(np.abs(values).max()) or 1.0  # Squares of huge values would overflow.
    return {"shift": float(values.mean()), "scale": float((values / size).std() * size) or size}
