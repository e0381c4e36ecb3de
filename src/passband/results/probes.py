"""What a probe returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from passband.base.arrays import Array
from passband.graph.windows import DEFAULT_BANDS, Windows, is_occupied
from passband.results.evidence import Evidence
from passband.results.findings import findings
from passband.results.profiles import FullProfile, Profile
from passband.results.result import Result, SampledResult, long_table
from passband.results.verdict import verdict

LAYER, DEPTH, OVERALL = "layer", "depth", "overall"
SIGNALS = {"label_energy": "labels", "error_energy": "errors", "feature_energy": "features"}
FAINT = 0.1
"""A curve whose gain stays below this is drawn against this, and not against its own peak."""


def curve_title(role: str, name: str) -> str:
    return {LAYER: name, DEPTH: f"up to {name}", OVERALL: "whole model"}[role]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ResponseMap(Result):
    """The responses of supports over the graphs of a collection.

    Attributes:
        counts: ``counts[s, l, m]`` is the number of eigenvalues near ``frequencies[m]`` at which
            the response of support s is near ``levels[l]``.
    """

    kind = "response_map"

    names: tuple[str, ...] = field(metadata={"labels": "s"})
    levels: Array = field(metadata={"axes": "l"})
    counts: Array = field(metadata={"axes": "slm"})

    def columns(self) -> dict[str, Array]:
        return long_table(
            {
                "support": np.array(self.names, object)[:, None, None],
                "response": self.levels[:, None],
                "frequency": self.frequencies,
                "count": self.counts,
            }
        )


class Supports:
    """A layer's supports, found as matrices. Each analysis of them runs when it is first read.

    Attributes:
        attention_fixed: Whether they are attention weights, frozen at the probed input.
        mismatch: The relative difference between the output that they give and the layer's own.
    """

    ANALYSES = ("profile", "full_profile", "heat_map")

    def __init__(
        self, names: tuple[str, ...], attention_fixed: bool, mismatch: float, **analyses: Any
    ) -> None:
        self.names, self.attention_fixed, self.mismatch = names, attention_fixed, mismatch
        self._analyses: dict[str, Callable[[], Any] | Result | None] = analyses

    @property
    def profile(self) -> Profile:
        """Each support's signed response and gain."""
        return self._get("profile")

    @property
    def full_profile(self) -> FullProfile:
        return self._get("full_profile")

    @property
    def heat_map(self) -> ResponseMap | None:
        """The responses over a collection's graphs.

        None unless the supports are sparse and there are several graphs of up to 2,000 nodes each.
        """
        return self._get("heat_map")

    def to_dict(self) -> dict[str, Any]:
        found = {name: self._get(name) for name in self.ANALYSES}
        return {
            "names": list(self.names),
            "attention_fixed": self.attention_fixed,
            "mismatch": self.mismatch,
            **{name: result and result.to_dict() for name, result in found.items()},
        }

    def _get(self, name: str) -> Any:
        if callable(analysis := self._analyses[name]):
            self._analyses[name] = analysis()
        return self._analyses[name]

    def __repr__(self) -> str:
        remark = "; attention held fixed" if self.attention_fixed else ""
        return f"<Supports: {', '.join(self.names)}{remark}>"


class Pooling(NamedTuple):
    centres: Array
    windows: Array
    is_occupied: Array


@dataclass(frozen=True, eq=False, repr=False)
class Gain:
    """One curve of a probe. ``gain`` and ``stderr`` are ``(m,)``, and NaN in empty bands."""

    name: str
    frequencies: Array
    density: Array
    gain: Array
    stderr: Array
    supports: Supports | None = None
    pooling: Pooling | None = None

    @property
    def peak(self) -> float:
        return float(np.nanmax(self.gain))

    @property
    def verdict(self) -> str:
        banded = self.in_bands
        return verdict(banded.frequencies, banded.density, banded.gain, banded.stderr)

    @cached_property
    def in_bands(self) -> Gain:
        """As an estimate sees it. Every summary is made from this, whatever the method."""
        if self.pooling is None:
            return self
        frequencies, windows, is_occupied = self.pooling
        density = windows @ self.density
        gain = np.sqrt(windows @ (self.density * self.gain**2) / density)
        return Gain(self.name, frequencies, density, np.where(is_occupied, gain, np.nan), 0 * gain)

    def __repr__(self) -> str:
        return f"<Gain of {self.name}: {self.verdict}, peak {self.peak:.3g}>"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Probe(SampledResult):
    """How much of each input frequency comes out of a model and its parts.

    Attributes:
        model: The name of the model's class.
        names, roles, gain, stderr: The curves as rows; ``layers``, ``depths`` and ``overall`` give
            them one at a time.
        feature_energy, label_energy, error_energy: That signal's share of energy at each frequency.
        evidence: All that was measured against the labels, with standard errors.
        is_pooled: Whether the model's output is for whole graphs.
        skipped: What could not be measured, and why.
        remarks: What to know in order to read the curves.
        vectors: The largest number of random backward passes that any curve took.
    """

    kind = "probe"

    model: str
    names: tuple[str, ...] = field(metadata={"labels": "s"})
    roles: tuple[str, ...] = field(metadata={"labels": "s", "among": (LAYER, DEPTH, OVERALL)})
    gain: Array = field(metadata={"axes": "sm"})
    stderr: Array = field(metadata={"axes": "sm"})
    feature_energy: Array | None = field(default=None, metadata={"axes": "m"})
    label_energy: Array | None = field(default=None, metadata={"axes": "m"})
    error_energy: Array | None = field(default=None, metadata={"axes": "m"})
    skipped: dict[str, str]
    remarks: tuple[str, ...]
    supports: dict[str, Supports]
    evidence: Evidence | None = None
    is_pooled: bool | None = None

    @property
    def diagnosis(self) -> str | None:
        """ "healthy", "untrained", "collapsed", "over-smoothing", "missing-bands" or "direction".

        This and the next three are None without labels and a validation set.
        """
        return self.evidence.diagnosis if self.evidence else None

    @property
    def score(self) -> float | None:
        """On the validation nodes."""
        return self.evidence.score if self.evidence else None

    @property
    def reliance(self) -> Array | None:
        """The score that is lost without each of the five bands of the ``evidence``."""
        return self.evidence.reliance if self.evidence else None

    @property
    def headroom(self) -> float | None:
        """The score that ``repair`` is expected to add, from 0 to 1."""
        return min(self.evidence.headroom, 1.0) if self.evidence else None

    @cached_property
    def pooling(self) -> Pooling | None:
        """From single eigenvalues to the bands of an estimate. None if it has bands already."""
        if self.bands is not None:
            return None
        bands = Windows(DEFAULT_BANDS, self.top)
        windows = np.maximum(bands.at(self.frequencies), 1e-150)
        return Pooling(bands.centres, windows, is_occupied(windows**2 @ self.density))

    @cached_property
    def layers(self) -> dict[str, Gain]:
        """Each call of a graph layer, from its own input to its own output."""
        return self._curves(LAYER)

    @cached_property
    def depths(self) -> dict[str, Gain]:
        """From the model's input to each layer's output."""
        return self._curves(DEPTH)

    @cached_property
    def overall(self) -> Gain | None:
        """From the model's input to its output. None if that is among the ``skipped``."""
        return self._curves(OVERALL).get(OVERALL)

    @property
    def curves(self) -> list[Gain]:
        """The layers, the depths and the whole model."""
        return [*self.layers.values(), *self.depths.values(), *self._curves(OVERALL).values()]

    @property
    def findings(self) -> list[str]:
        """What the numbers say, in plain words: first any diagnosis and its evidence."""
        return [*(self.evidence.findings if self.evidence else ()), *findings(self)]

    @property
    def notes(self) -> list[str]:
        """The ``remarks`` and the ``skipped``, as sentences."""
        return [*self.remarks, *(f"Not measured, {k}: {why}." for k, why in self.skipped.items())]

    def columns(self) -> dict[str, Array]:
        signals = {name: getattr(self, name) for name in SIGNALS}
        return long_table(
            {
                "role": np.array(self.roles, object)[:, None],
                "name": np.array(self.names, object)[:, None],
                "frequency": self.frequencies,
                "density": self.density,
                "gain": self.gain,
                "stderr": self.stderr,
                **{name: shares for name, shares in signals.items() if shares is not None},
            }
        )

    def to_dict(self) -> dict[str, Any]:
        derived = {name: getattr(self, name) for name in ("diagnosis", "score", "headroom")}
        return super().to_dict() | derived | {"findings": self.findings}

    def __str__(self) -> str:
        told = [*self.findings, *self.notes]
        first = [f"{self.model} on {self.graph}", self.note]
        if found := self.evidence:
            first = [told.pop(0), *([f"    {found.next_step}"] if found.headroom else [])]
            told.append(f"{self.model} on {self.graph}; {self.note}.")
        return "\n".join([*first, *(f"- {text}" for text in told)])

    def _curves(self, role: str) -> dict[str, Gain]:
        axis = self.frequencies, self.density
        return {
            name: Gain(
                curve_title(role, name),
                *axis,
                self.gain[row],
                self.stderr[row],
                self.supports.get(name) if role == LAYER else None,
                self.pooling,
            )
            for row, name in enumerate(self.names)
            if self.roles[row] == role
        }
