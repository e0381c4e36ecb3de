"""What the advisor returns, and its numbers as sentences."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.words import listed
from passband.filters.synthesis import DesignedFilter, design_filter
from passband.results.result import Result
from passband.results.score_words import metric_name, named_score, score_text

# The advised curve is a rough estimate, so a basis need not match it more closely than this.
_CURVE_TOLERANCE = 0.1
# Standard errors by which two scores must differ to be told apart.
_APART = 2
# Scores this close count as tied however many labels there are, because the advisor's regressions
# only approximate trained networks.
_SLIGHT = 0.01
_FEWEST_LABELS, _WIDEST_ERROR = 50, 0.08


def is_behind(gap: Any, stderr: Any, errors: float = _APART, least: float = _SLIGHT) -> Any:
    """Whether a gap between two scores is both beyond their noise and large enough to matter."""
    return gap > np.maximum(errors * stderr, least)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Advice(Result):
    """Which designs suit a task, and at which frequencies its features predict its labels.

    A score is the share of the labels' variance that a regression explains on items that it was not
    fitted to; classes count as indicators. So 0 is chance and 1 is perfect.

    Attributes:
        ranking: Models' names: the pick, then the others by score. The pick is the simplest that
            is within a standard error of the best.
        score, stderr: In the order of ``ranking``.
        gap_stderr: The standard error of each score's distance from the best score.
        metric, metric_score: What training would report, such as accuracy, for each regression.
        band_score, band_stderr: The score from each band alone. NaN in an empty band.
        curve: The filter that predicts best, at even steps of λ from 0 to 2.
        labels: How many labelled items were used.
        homophily: The share of the edges between labelled nodes that stay within a class.
        edge_gains: What "direction", each "type NAME" and the edges' "features" add to the score of
            a GCN, each with its standard error. None where the edges have none of these.
        edge_scores: For each of those, the ``metric`` with it and without it.
        direction, edge_types, edge_features: What the ranked designs were given of those: "both",
            "in", "out" or None; and the names of the types and of the summarized columns.
        command, python: How to train the pick. One that learns a filter starts from ``curve``.
    """

    kind = "advice"

    task: str
    labels: int
    ranking: list[str]
    score: Array = field(metadata={"axes": "d"})
    stderr: Array = field(metadata={"axes": "d"})
    gap_stderr: Array = field(metadata={"axes": "d"})
    metric: str
    metric_score: Array = field(metadata={"axes": "d", "gaps": True})
    band_score: Array = field(metadata={"axes": "m", "gaps": True})
    band_stderr: Array = field(metadata={"axes": "m", "gaps": True})
    curve: Array = field(metadata={"axes": "v"})
    homophily: float | None
    has_features: bool
    command: str
    python: str
    edge_gains: dict[str, list[float]] | None = None
    edge_scores: dict[str, list[float]] | None = None
    direction: str | None = None
    edge_types: list[str] | None = None
    edge_features: list[str] | None = None

    def __post_init__(self) -> None:
        if len(self.ranking) != len(self.score) or "mlp" not in self.ranking:
            raise ValueError("the ranking does not go with the scores")
        if any(len(gain) != 2 for gain in (self.edge_gains or {}).values()):
            raise ValueError("each of the edge_gains must be a gain and its standard error")
        if any(len(both) != 2 for both in (self.edge_scores or {}).values()):
            raise ValueError("each of the edge_scores must be two scores")

    @property
    def pick(self) -> str:
        return self.ranking[0]

    @property
    def gap(self) -> Array:
        """How far each score is below the best."""
        return self.score.max() - self.score

    @property
    def tied(self) -> list[str]:
        """The designs that cannot be told from the best, the pick first."""
        behind = is_behind(self.gap, self.gap_stderr)
        return [name for name, is_out in zip(self.ranking, behind, strict=True) if not is_out]

    @property
    def graph_helps(self) -> bool:
        """Whether some design is clearly better than one that ignores the edges."""
        return "mlp" not in self.tied

    @property
    def direction_helps(self) -> bool:
        """Whether models that keep the edges' direction are clearly better."""
        return self._helps("direction")

    @property
    def type_helps(self) -> dict[str, bool]:
        """For each type of edge, whether it clearly predicts by itself or adds to the others."""
        keys = (key for key in self.edge_gains or () if key.startswith("type "))
        return {key.removeprefix("type "): self._helps(key) for key in keys}

    @property
    def edge_settings(self) -> dict[str, Any]:
        """The settings of ``train`` under which the designs were ranked."""
        return {
            "directed": True if self.direction == "both" else self.direction or False,
            "edge_types": self.edge_types or False,
            "edge_features": self.edge_features or False,
        }

    @property
    def too_few_labels(self) -> bool:
        return self.labels < _FEWEST_LABELS or bool(self.stderr[0] > _WIDEST_ERROR)

    @property
    def filter(self) -> DesignedFilter:
        """``curve`` as a basis with coefficients, for ``nn.SpectralConv`` or ``train``."""
        return design_filter(self.curve, tolerance=_CURVE_TOLERANCE)

    @property
    def findings(self) -> list[str]:
        few = (
            f"{self.labels:,} labels are too few to rank designs with confidence; label more, or "
            "train several and compare."
        )
        told = [few] if self.too_few_labels else []
        if not is_behind(self.score.max(), self.stderr[self.score.argmax()]):
            return [*told, "No design predicts these labels clearly better than chance."]
        pick, *others = self.tied
        choice = f"Use {pick}: it is clearly ahead."
        if others:
            choice = f"Use {pick}, though {listed(others)} cannot be told apart from it."
        return [*told, *self._frequencies(), self._graph(), *self._edges(), choice]

    def columns(self) -> dict[str, Array]:
        return {
            "model": np.array(self.ranking, object),
            **{name: getattr(self, name) for name in ("score", "stderr", "gap", "gap_stderr")},
            self.metric: self.metric_score,
            "tied": np.isin(self.ranking, self.tied),
        }

    def to_dict(self) -> dict[str, Any]:
        derived = (
            "pick",
            "tied",
            "graph_helps",
            "direction_helps",
            "type_helps",
            "too_few_labels",
            "findings",
        )
        return super().to_dict() | {name: getattr(self, name) for name in derived}

    def __str__(self) -> str:
        return "\n".join([f"Ranking: {', '.join(self.ranking)}", *self.findings, self.command])

    def _frequencies(self) -> list[str]:
        score = np.nan_to_num(self.band_score)
        strong = is_behind(score, self.band_stderr) & (score >= score.max() / 2)
        subject = "The features predict the labels"
        if not self.has_features:
            subject = "Without features, the graph predicts the labels"
        if not strong.any():
            return []
        if strong.sum() >= np.isfinite(self.band_score).sum() - 2:
            return [f"{subject} about equally at all frequencies."]
        starts, stops = np.flatnonzero(np.diff(np.r_[False, strong, False])).reshape(-1, 2).T
        ends = zip(self.frequencies[starts], self.frequencies[stops - 1], strict=True)
        places = [
            f"near frequency {a:g}" if a == b else f"from frequency {a:g} to {b:g}" for a, b in ends
        ]
        return [f"{subject} best {listed(places)}."]

    def _helps(self, key: str) -> bool:
        return bool(is_behind(*(self.edge_gains or {}).get(key, (0, 0))))

    def _edges(self) -> list[str]:
        def figures(key: str) -> str:
            return self._figures(*(self.edge_scores or {}).get(key, (np.nan, np.nan)))

        found = []
        if self.direction_helps:
            only = {"in": ", with incoming edges alone", "out": ", with outgoing edges alone"}
            found.append(
                f"Direction helps{only.get(self.direction or '', '')}{figures('direction')}."
            )
        elif "direction" in (self.edge_gains or ()):
            found.append("Direction does not clearly help, so direction is dropped.")
        for name, helps in self.type_helps.items():
            verdict = f"help{figures(f'type {name}')}" if helps else "do not clearly help"
            left_out = "" if name in (self.edge_types or ()) else ", and are left out"
            found.append(f"Edges of type {name} {verdict}{left_out}.")
        if self._helps("features"):
            columns = "counts" if len(self.edge_features or ()) < 2 else "counts and columns"
            found.append(f"The edges' {columns} help{figures('features')}.")
        return found

    def _graph(self) -> str:
        figures = self._figures(*self.metric_score[[0, self.ranking.index("mlp")]])
        if self.graph_helps:
            return f"The graph helps{figures}."
        if self.pick == "mlp":
            return "The graph does not help: no design is better than an MLP."
        return f"The graph may help, but that is not clear-cut{figures}."

    def _figures(self, with_it: float, without: float) -> str:
        """The end of a sentence on something that helps, in the task's own metric."""
        if not np.isfinite([with_it, without]).all():
            return ""
        if with_it <= without:
            own = score_text(self.metric, with_it)
            return f": the fit improves, though {metric_name(self.metric)} stays near {own}"
        rise = f"{named_score(self.metric, without)} to {score_text(self.metric, with_it)}"
        return f": from {rise}"
