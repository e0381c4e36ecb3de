"""What a repair added, and what it is expected to gain."""

from dataclasses import dataclass, field

import numpy as np

from passband.base.arrays import Array
from passband.results.bands import SOURCES
from passband.results.result import Result, long_table
from passband.results.score_words import gain_text, named_score, score_text


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Repair(Result):
    """The curves that a repair adds to a model's logits or values, one for each of its signals.

    Attributes:
        sources, curves: The signals, and the factor with which each frequency of each is added.
        other_terms: The coefficients of the terms along directed edges, by name.
        score: The model's own, on the validation nodes.
        gain, stderr: The score that the repair is expected to add on this graph's other nodes.
        gain_elsewhere, stderr_elsewhere: The same without known labels, as on a new graph.
    """

    kind = "repair"

    sources: tuple[str, ...] = field(metadata={"labels": "s", "among": tuple(SOURCES)})
    curves: Array = field(metadata={"axes": "sm"})
    other_terms: dict[str, float]
    metric: str
    score: float
    gain: float
    stderr: float
    gain_elsewhere: float
    stderr_elsewhere: float

    @property
    def findings(self) -> list[str]:
        metric = self.metric
        told = (
            f"The repair is expected to add {gain_text(metric, self.gain, self.stderr)}: from "
            f"{named_score(metric, self.score)} to {score_text(metric, self.score + self.gain)}."
        )
        if "labels" not in self.sources:
            return [told]
        elsewhere = "leaves the outputs as they are"
        if self.gain_elsewhere:
            elsewhere = f"adds {gain_text(metric, self.gain_elsewhere, self.stderr_elsewhere)}"
        return [told, f"On another graph it knows no labels. Without them it {elsewhere}."]

    def columns(self) -> dict[str, Array]:
        sources = np.array(self.sources, object)[:, None]
        return long_table({"source": sources, "frequency": self.frequencies, "added": self.curves})

    def __str__(self) -> str:
        return "\n".join(self.findings)
