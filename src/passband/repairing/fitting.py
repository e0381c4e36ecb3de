"""From a model's outputs on a labelled graph to its best repair."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array
from passband.graph.graph import Graph
from passband.graph.laplacians import NORMALIZED
from passband.nn.inputs.features import widened
from passband.repairing.correction import Correction
from passband.repairing.headroom import FittedTerms, Headroom
from passband.repairing.output_form import OutputForm
from passband.repairing.supports import SELF, RepairSupports
from passband.repairing.targets import read_targets
from passband.repairing.terms import Candidates, RepairTerm, find_candidates
from passband.results.bands import BAND_NAMES, BANDS, SOURCES
from passband.results.repairs import Repair

_CURVE = np.linspace(0, BANDS.top, 41)


@dataclass(frozen=True)
class LabelledOutputs:
    """
    Attributes:
        rows: The model's outputs with a row for each node, or None if it has no such rows.
        features: Gives an array of them, which may be sparse; or None if there are none.
        form: What the outputs stand for, if that is known.
        stays_on_graph: Whether the nodes to predict are of this graph, among its known labels.
    """

    graph: Graph
    rows: Tensor | None
    features: Callable[[], Any]
    labels: Array | None
    masks: Mapping[str, Any]
    metric: str
    form: OutputForm | None = None
    stays_on_graph: bool = True


class RepairFit:
    """Raises ``CannotJudgeError`` if the labels or the outputs do not allow one."""

    def __init__(self, given: LabelledOutputs) -> None:
        self.targets = read_targets(given.labels, given.masks, given.rows, given.metric, given.form)
        assert given.rows is not None
        self.graph, self._given = given.graph, given
        self.outputs = self.targets.form.linear(widened(given.rows.detach()))

    @cached_property
    def candidates(self) -> Candidates:
        supports, given = RepairSupports(self.graph, self.outputs), self._given
        x = self._features
        return find_candidates(supports, self.outputs, x, self.targets, given.stays_on_graph)

    @cached_property
    def _features(self) -> Any:
        return self._given.features()

    @cached_property
    def headroom(self) -> Headroom:
        return Headroom(self.candidates, self.targets)

    @cached_property
    def terms(self) -> list[RepairTerm]:
        """Edges that only run from lower ids to higher have no direction that a repair may use."""
        return [t for t in self.headroom.terms if self.graph.is_directed or not t.is_directed]

    @cached_property
    def without_labels(self) -> FittedTerms:
        return self.headroom.fit(term for term in self.terms if term.source != "labels")

    @cached_property
    def best(self) -> FittedTerms:
        if not self._given.stays_on_graph:
            return self.without_labels
        both = self.without_labels, self.headroom.fit(self.terms)
        return max(both, key=lambda fitted: fitted.gain.value)

    def correction(self) -> Correction | None:
        """None if nothing is to be gained."""
        if not self.best.gain.value:
            return None
        candidates, terms = self.candidates, [*self.best.coefficients]
        both = self.best, self.without_labels
        of_features = [term for term in terms if term.source == "features"]
        known = self.targets.train[: 0 if self.best is self.without_labels else None]
        weights = np.array([candidates.weights[term] for term in of_features], np.float32, ndmin=3)
        found = Correction()
        found.set_up(
            terms,
            self.targets.form,
            self._summary(),
            self.graph,
            coefficients=np.array(
                [[each.coefficients.get(t, 0.0) for t in terms] for each in both]
            ),
            bias=np.array([each.bias for each in both]),
            output_mean=candidates.output_mean,
            weights=np.ascontiguousarray(weights.swapaxes(0, 1)),
            shifts=np.array([candidates.shifts[term] for term in of_features]),
            known=known,
            labels=candidates.labels[: len(known)].astype(np.float32),
        )
        if of_features and len(known):
            first, x = of_features[0], self._features[known]
            own = x @ candidates.weights[first] - candidates.shifts[first]
            found.fingerprint = torch.tensor(own, dtype=torch.float32)
        return found

    def provenance(self, what: str) -> dict[str, Any]:
        """The fields that every result has."""
        return {
            "graph": self.graph.describe(),
            "laplacian": NORMALIZED.name,
            "method": "estimate",
            "bands": BANDS.count,
            "note": f"{what} on {len(self.targets.y):,} validation nodes",
        }

    def _summary(self) -> Repair:
        coefficients = self.best.coefficients
        shapes = dict(zip(BAND_NAMES, BANDS.at(_CURVE), strict=True)) | {SELF: np.ones_like(_CURVE)}
        sources = tuple(name for name in SOURCES if any(t.source == name for t in coefficients))
        curves = [
            sum(
                coefficients.get(RepairTerm(source, name), 0) * shape
                for name, shape in shapes.items()
            )
            for source in sources
        ]
        return Repair(
            **self.provenance("cross-validated"),
            frequencies=_CURVE,
            sources=sources,
            curves=np.array(curves),
            other_terms={" ".join(term): c for term, c in coefficients.items() if term.is_directed},
            metric=self.targets.metric.name,
            score=self.targets.score(self.candidates.outputs),
            gain=self.best.gain.value,
            stderr=self.best.gain.stderr,
            gain_elsewhere=self.without_labels.gain.value,
            stderr_elsewhere=self.without_labels.gain.stderr,
        )
