"""What a probe measures against the labels: score, reliance, headroom and diagnosis."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np

from passband.base.arrays import Array
from passband.results import diagnosis_words
from passband.results.bands import BAND_NAMES, SOURCES
from passband.results.result import Result

type DiagnosisName = Literal[
    "healthy", "untrained", "collapsed", "over-smoothing", "missing-bands", "direction"
]

_BY_BAND = {"axes": "m", "gaps": True}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evidence(Result):
    """Measured on the validation nodes, in five bands whose centres are the ``frequencies``.

    Scores, and their losses and gains, are in the ``metric``. A headroom that is not clear is zero.

    Attributes:
        chance: The score of the best constant answer.
        gain: The model's absolute gain in each band, where the diagnosis rests on it.
        reliance: The score lost without each band of the features. None without features.
        layers, layer_reliance: The same for each layer's input, if that was asked for.
        headroom: The score that a repair is expected to add, cross-validated.
        unfiltered_headroom: What each node's own features would add, in all bands at once.
        band_headroom: What each band would add by itself.
        sources, source_headroom: The same from the features, the outputs and the labels alone.
        direction_headroom: What the edges' other direction adds. None if they go both ways.
        is_listed_once: Whether the edges run one way only because each is listed once.
        next_step: The line of Python or the command that repairs the model.
    """

    kind = "evidence"

    diagnosis: str
    metric: str
    score: float
    score_stderr: float
    chance: float
    gain: Array | None = field(default=None, metadata=_BY_BAND)
    reliance: Array | None = field(default=None, metadata=_BY_BAND)
    reliance_stderr: Array | None = field(default=None, metadata=_BY_BAND)
    layers: tuple[str, ...] | None = field(default=None, metadata={"labels": "s"})
    layer_reliance: Array | None = field(default=None, metadata={"axes": "sm"})
    layer_reliance_stderr: Array | None = field(default=None, metadata={"axes": "sm"})
    headroom: float
    headroom_stderr: float
    unfiltered_headroom: float
    unfiltered_headroom_stderr: float
    band_headroom: Array = field(metadata={"axes": "m"})
    band_headroom_stderr: Array = field(metadata={"axes": "m"})
    sources: tuple[str, ...] = field(metadata={"labels": "c", "among": tuple(SOURCES)})
    source_headroom: Array = field(metadata={"axes": "cm"})
    source_headroom_stderr: Array = field(metadata={"axes": "cm"})
    direction_headroom: float | None = None
    direction_headroom_stderr: float | None = None
    is_listed_once: bool
    next_step: str

    def __post_init__(self) -> None:
        if self.diagnosis not in get_args(DiagnosisName.__value__):
            raise ValueError(f"{self.diagnosis!r} is no diagnosis")
        if len(self.frequencies) != len(BAND_NAMES):
            raise ValueError(f"there must be {len(BAND_NAMES)} bands")
        groups: Any = (
            (self.reliance, self.reliance_stderr),
            (self.layers, self.layer_reliance, self.layer_reliance_stderr),
            (self.direction_headroom, self.direction_headroom_stderr),
        )
        if any(len({value is None for value in group}) > 1 for group in groups):
            raise ValueError("a measurement lacks one of its parts")

    @property
    def summary(self) -> str:
        """One sentence: what is wrong, what to do, and the gain to expect."""
        return diagnosis_words.summary(self)

    @property
    def findings(self) -> list[str]:
        """The summary, then the evidence for it."""
        return [self.summary, *diagnosis_words.evidence(self)]

    def columns(self) -> dict[str, Array]:
        found = {"band": np.array(BAND_NAMES, object), "frequency": self.frequencies}
        for name in ("gain", "reliance", "reliance_stderr"):
            if (values := getattr(self, name)) is not None:
                found[name] = values
        found |= {"headroom": self.band_headroom, "headroom_stderr": self.band_headroom_stderr}
        for name, values in zip(self.sources, self.source_headroom, strict=True):
            found[f"headroom from {name}"] = values
        for row, name in enumerate(self.layers or ()):
            found[f"reliance of {name}"] = self.layer_reliance[row]  # type: ignore[index]
        return found

    def __str__(self) -> str:
        return "\n".join(self.findings)
