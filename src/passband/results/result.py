"""What the analyses return. Drawing and pandas are imported on use, as each takes a while.

A field's metadata names its axes, which loading checks: s for supports or curves, m for
frequencies, c for a signal's columns, l for levels, t for epochs, d for designs and v for values.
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
from passband.results.verdict import verdict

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
        bands: The number of windows, or None for one column a distinct eigenvalue.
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
        return 2.0 if self.laplacian == "normalized" else float(self.frequencies[-1]) or 1.0

    @abstractmethod
    def columns(self) -> dict[str, Array]:
        """The result as a long table."""

    def to_frame(self) -> Any:
        """The long table as a pandas ``DataFrame``."""
        import pandas as pd

        return pd.DataFrame(self.columns())

    def to_dict(self) -> dict[str, Any]:
        """What the JSON file holds."""
        values = {f.name: _plain(getattr(self, f.name)) for f in fields(self)}
        return {"format": f"passband.{self.kind}", "version": FORMAT_VERSION, **values}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    def plot(self, ax: "Axes | None" = None, title: str | None = None) -> "Axes | Figure":
        """Draw on ``ax`` and return it, or draw a new pyplot figure and return that."""
        from passband.render import figures

        return figures.draw(self, title) if ax is None else figures.draw_on(self, ax, title)

    def save(self, path: str | PathLike[str], title: str | None = None) -> None:
        """Write a figure (.png, .svg, .pdf), a page (.html), a table (.csv) or all (.json)."""
        target = Path(path)
        file_format = output_format(target)
        if file_format == "html":
            return self._page(title).save(target)
        with replacing(target) as scratch:
            if file_format == "json":
                scratch.write_text(self.to_json() + "\n", encoding="utf-8")
            elif file_format == "csv":
                write_csv(scratch, self.columns())
            else:
                from passband.render import figures

                figures.write(self, scratch, file_format, title)
        return None

    def _repr_html_(self) -> str:
        return self._page(None)._repr_html_()

    def _page(self, title: str | None) -> Any:
        from passband.render.page import Report

        return Report(self, title)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.graph}; {self.note}>"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SampledResult(Result):
    """Curves that are exact or estimated.

    Attributes:
        density: How many eigenvalues each column holds.
        vectors: How many random vectors an estimate used.
    """

    density: Array = field(metadata={"axes": "m"})
    vectors: int
    seed: int


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SupportResult(SampledResult):
    """A result with a row for each support.

    Attributes:
        names: One for each support.
        designs: The design that each support belongs to.
    """

    names: tuple[str, ...] = field(metadata={"labels": "s"})
    designs: tuple[str, ...] = field(metadata={"labels": "s"})

    def by_design(self) -> dict[str, list[int]]:
        """The rows that belong to each design."""
        rows: dict[str, list[int]] = {}
        for row, design in enumerate(self.designs):
            rows.setdefault(design, []).append(row)
        return rows


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Profile(SupportResult):
    """What supports do to each frequency. Curves are ``(supports, m)``, NaN in empty bands.

    With P the projector on an eigenspace, or a window on a band:

    Attributes:
        response: ``tr(PC) / tr P``: what stays at this frequency, with its sign.
        gain: ``√(tr(PCᵀC) / tr P)``: what comes out, at any frequency.
        stderr, gain_stderr, spread_stderr: Standard errors; zero for an exact profile.
        deviation: The response's standard deviation over the draws of a random support.
        theory: The response on a regular graph of the same mean degree, for GCN and GIN.
        spread: ``‖LC - CL‖ / ‖C‖``: how far each support moves frequencies.
        label_energy: Each column's share of the labels' energy, if that was asked for.
    """

    kind = "profile"

    response: Array = field(metadata={"axes": "sm"})
    gain: Array = field(metadata={"axes": "sm"})
    stderr: Array = field(metadata={"axes": "sm"})
    gain_stderr: Array = field(metadata={"axes": "sm"})
    deviation: Array = field(metadata={"axes": "sm"})
    theory: Array = field(metadata={"axes": "sm"})
    spread: Array = field(metadata={"axes": "s"})
    spread_stderr: Array = field(metadata={"axes": "s"})
    label_energy: Array | None = field(default=None, metadata={"axes": "m"})

    @property
    def verdict(self) -> tuple[str, ...]:
        """For each support: low-, high-, band- or all-pass, band-stop, or all-stop if zero."""
        rows = zip(self.response, self.stderr, strict=True)
        return tuple(verdict(self.frequencies, self.density, *row) for row in rows)

    @property
    def difference(self) -> Array:
        """The response less the theory."""
        return self.response - self.theory

    @property
    def theory_gap(self) -> Array:
        """The root mean square of ``difference`` over the eigenvalues; NaN without a theory."""
        squares = np.nansum(self.difference**2 * self.density, axis=1) / self.density.sum()
        return np.where(np.isnan(self.theory).all(axis=1), np.nan, np.sqrt(squares))

    def columns(self) -> dict[str, Array]:
        curves = "response", "stderr", "gain", "gain_stderr", "deviation", "theory", "difference"
        table = {
            "support": np.array(self.names, object)[:, None],
            "frequency": self.frequencies,
            "density": self.density,
            **{name: getattr(self, name) for name in curves},
            "spread": self.spread[:, None],
            "verdict": np.array(self.verdict, object)[:, None],
        }
        if self.label_energy is not None:
            table["label_energy"] = self.label_energy
        return long_table(table)

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "verdict": list(self.verdict)}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FullProfile(SupportResult):
    """How much supports carry between frequencies.

    Attributes:
        matrix: ``matrix[s, a, b]`` is ``‖P_a C_s P_b‖``, from input b to output a.
        stderr: Its standard error.
    """

    kind = "full_profile"

    matrix: Array = field(metadata={"axes": "smm"})
    stderr: Array = field(metadata={"axes": "smm"})

    def columns(self) -> dict[str, Array]:
        return long_table(
            {
                "support": np.array(self.names, object)[:, None, None],
                "output_frequency": self.frequencies[:, None],
                "input_frequency": self.frequencies,
                "value": self.matrix,
                "stderr": self.stderr,
            }
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EnergySpectrum(Result):
    """A signal's energy at each frequency: ``by_column`` is ``(columns, m)``."""

    kind = "energy_spectrum"

    by_column: Array = field(metadata={"axes": "cm"})

    @property
    def energy(self) -> Array:
        """Summed over the signal's columns."""
        return self.by_column.sum(axis=0)

    @property
    def share(self) -> Array:
        """``energy`` as a share of the whole."""
        return self.energy / (self.energy.sum() or 1)

    def columns(self) -> dict[str, Array]:
        return {"frequency": self.frequencies, "energy": self.energy, "share": self.share}


def long_table(table: dict[str, Array]) -> dict[str, Array]:
    columns = np.broadcast_arrays(*table.values())
    return {name: column.flatten() for name, column in zip(table, columns, strict=True)}


def _plain(value: Any) -> Any:
    """JSON has no NaN, so an empty band is null."""
    if isinstance(value, np.ndarray):
        return np.where(np.isnan(value), None, value).tolist()  # type: ignore[call-overload]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if hasattr(value, "to_dict"):
        return value.to_dict()
    return list(value) if isinstance(value, tuple) else value
