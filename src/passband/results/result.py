"""The base classes of all results: how one becomes a table, JSON or a file.

A field's metadata tells ``load`` what to check:

- "axes" names an array's axes by letter, and axes with the same letter must be equally long: s for
  supports or curves, m for frequencies, c for a signal's columns, l for levels, t for epochs, d for
  designs and v for a curve's values.
- "labels" names the axis that a tuple of strings runs along, and "among" the strings it may hold.
- "gaps" allows NaN. So does an s axis, because a curve has no value in an empty band.
"""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from passband.base.arrays import Array
from passband.base.files import output_format, replacing, write_csv
from passband.graph.laplacians import as_laplacian
from passband.results.renderer import renderer

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(ABC):
    """Something measured at each of a graph's ``frequencies``.

    Attributes:
        graph: The graph's size, in words.
        method: "exact" or "estimate".
        bands: The number of bands, or None if each frequency is a distinct eigenvalue.
        note: The method in a line, and why "auto" picked it.
    """

    kind: ClassVar[str]

    graph: str
    laplacian: str
    method: str
    bands: int | None
    note: str
    frequencies: Array = field(metadata={"axes": "m"})

    @property
    def top(self) -> float:
        """The end of the frequency axis."""
        return as_laplacian(self.laplacian).axis_top(self.frequencies[-1])

    @abstractmethod
    def columns(self) -> dict[str, Array]:
        """The columns of a table with a row for each measured value."""

    def to_frame(self) -> Any:
        """A pandas ``DataFrame`` with a row for each measured value."""
        import pandas as pd  # A slow import that most uses of a result do not need.

        return pd.DataFrame(self.columns())

    def to_dict(self) -> dict[str, Any]:
        """What the JSON file holds."""
        values = {f.name: _plain(getattr(self, f.name)) for f in fields(self)}
        return {"format": f"passband.{self.kind}", "version": FORMAT_VERSION, **values}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    # The quotes let ``inspect.signature`` work without importing matplotlib.
    def plot(self, ax: "Axes | None" = None, title: str | None = None) -> "Axes | Figure":  # noqa: UP037
        """Draw on ``ax`` and return it, or draw a new pyplot figure and return that."""
        return renderer().plot(self, ax, title)

    def save(self, path: str | PathLike[str], title: str | None = None) -> None:
        """Write a figure (.png, .svg, .pdf), a page (.html), a table (.csv) or all (.json)."""
        target = Path(path)
        file_format = output_format(target)
        with replacing(target) as scratch:
            if file_format == "json":
                scratch.write_text(self.to_json() + "\n", encoding="utf-8")
            elif file_format == "csv":
                write_csv(scratch, self.columns())
            else:
                renderer().write(self, scratch, file_format, title)

    def _repr_html_(self) -> str:
        return renderer().notebook_html(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.graph}; {self.note}>"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SampledResult(Result):
    """Curves that are exact or estimated.

    Attributes:
        density: How many eigenvalues lie at each frequency, or in its band.
        vectors: How many random vectors an estimate used.
    """

    density: Array = field(metadata={"axes": "m"})
    vectors: int
    seed: int


def long_table(table: dict[str, Array]) -> dict[str, Array]:
    """Arrays broadcast against each other and flattened into columns of one length."""
    columns = np.broadcast_arrays(*table.values())
    return {name: column.flatten() for name, column in zip(table, columns, strict=True)}


def _plain(value: Any) -> Any:
    """A field's value in JSON's types. JSON has no NaN, so an empty band becomes null."""
    if isinstance(value, np.ndarray):
        return np.where(np.isnan(value), None, value).tolist()  # type: ignore[call-overload]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if hasattr(value, "to_dict"):
        return value.to_dict()
    return list(value) if isinstance(value, tuple) else value
