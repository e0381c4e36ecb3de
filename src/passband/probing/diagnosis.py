"""The measurements against the labels, and the rules that turn them into a diagnosis."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from passband.base.arrays import Array, to_array
from passband.nn.inputs.features import dense
from passband.probing.reliance import (
    Input,
    Reliance,
    affects_others,
    measure_gain,
    measure_reliance,
)
from passband.probing.training_step import StepEffect
from passband.repairing.fitting import RepairFit
from passband.repairing.headroom import ScoreGain
from passband.repairing.stacking import losses, recentred
from passband.repairing.supports import SELF
from passband.repairing.terms import RepairTerm
from passband.results.bands import BAND_NAMES, BANDS, SOURCES
from passband.results.evidence import DiagnosisName, Evidence

# Shares of a constant answer's training loss that a model saves. By luck, an untrained model may
# save nearly as much as the second.
_LEARNT_NOTHING, _LEARNT_LITTLE = 0.02, 0.2
# Below these, its outputs do not depend on its input: an absolute gain, and the outputs' spread.
_DEAD_GAIN, _DEAD_SPREAD = 2e-3, 1e-5
# A step of training clearly helps at so many standard errors, or at this correlation in training.
_CLEAR_STEP, _STRONG_STEP = 4.0, 0.3
# A repair adds a few points to most sound models, so only a larger gain shows a fault by itself. A
# slight one is enough where the model ignores the edges, over-smooths, or blurs what a node's own
# features say.
_USUAL_GAIN, _SLIGHT_GAIN = 0.04, 0.015
# Of its gain in the lowest band, an over-smoothing model keeps less than this in the next.
_OVER_SMOOTHED = 0.17


class Examination:
    """
    Args:
        inputs: The model's features on each of its graphs, or None if it has none.
        step: Gives the effect of a step of training. Few models need it.
    """

    def __init__(
        self, fit: RepairFit, inputs: list[Input] | None, step: Callable[[], StepEffect]
    ) -> None:
        self._fit, self._targets, self._step = fit, fit.targets, step
        self._inputs = inputs

    def evidence(self, layers: dict[str, Reliance], next_step: str) -> Evidence:
        fit, targets, diagnosis = self._fit, self._targets, self.diagnosis()
        reliance = measure_reliance(self._inputs, fit.outputs, targets) if self._inputs else None
        own = fit.candidates.outputs
        constant = np.broadcast_to(targets.best_constant(targets.train_y), own.shape)
        sources = tuple(name for name in SOURCES if any(t.source == name for t in fit.terms))
        by_source = np.array([[self._added(b, [s]) for b in BAND_NAMES] for s in sources])
        by_band = np.array([self._added(band, list(sources)) for band in BAND_NAMES])
        unfiltered = self._added(SELF, ["features"]) if "features" in sources else ScoreGain()
        by_layer = np.array(list(layers.values())) if layers else None
        return Evidence(
            **fit.provenance("measured"),
            frequencies=BANDS.centres,
            diagnosis=diagnosis,
            metric=targets.metric.name,
            score=targets.score(own),
            score_stderr=float(np.sqrt(targets.metric.variance(own, targets.y))),
            chance=targets.score(constant),
            gain=self._gain if diagnosis in ("collapsed", "over-smoothing") else None,
            reliance=reliance.lost if reliance else None,
            reliance_stderr=reliance.stderr if reliance else None,
            layers=tuple(layers) or None,
            layer_reliance=None if by_layer is None else by_layer[:, 0],
            layer_reliance_stderr=None if by_layer is None else by_layer[:, 1],
            headroom=fit.best.gain.value,
            headroom_stderr=fit.best.gain.stderr,
            unfiltered_headroom=unfiltered.value,
            unfiltered_headroom_stderr=unfiltered.stderr,
            band_headroom=by_band[:, 0],
            band_headroom_stderr=by_band[:, 1],
            sources=sources,
            source_headroom=by_source[..., 0],
            source_headroom_stderr=by_source[..., 1],
            direction_headroom=self._direction and self._direction.value,
            direction_headroom_stderr=self._direction and self._direction.stderr,
            is_listed_once=self._direction is not None and not fit.graph.is_directed,
            next_step=next_step,
        )

    def diagnosis(self) -> DiagnosisName:
        headroom = self._fit.best.gain
        has_learnt = self._explained > _LEARNT_NOTHING
        if self._explained < _LEARNT_LITTLE:
            # Even a dead network may fit a little, since its biases add up with the degree.
            if self._is_dead:
                return "collapsed"
            step = self._step()
            numbers = len(self._targets.y) * max(self._targets.form.width - 1, 1)
            is_clear = step.validation * np.sqrt(numbers) > _CLEAR_STEP
            if is_clear or (headroom.value and not has_learnt and step.train > _STRONG_STEP):
                return "untrained"
        sure_gain = headroom.value - headroom.stderr
        if sure_gain <= _SLIGHT_GAIN:
            return "healthy"
        if not self._affects_others(
            np.random.default_rng(0).random(self._fit.graph.num_nodes) < 0.5
        ):
            return "missing-bands"
        is_large = sure_gain > _USUAL_GAIN
        if is_large and self._misses_direction:
            return "direction"
        if self._gain is not None and self._gain[1] < _OVER_SMOOTHED * self._gain[0]:
            return "over-smoothing"
        return "missing-bands" if is_large or self._misses_own_features else "healthy"

    def _affects_others(self, nodes: Array) -> bool:
        """Whether other nodes' outputs depend on these. Without features that is assumed."""
        return not self._inputs or affects_others(
            self._inputs, self._fit.outputs, self._targets, nodes
        )

    @cached_property
    def _explained(self) -> float:
        """The share of a constant's loss on the training nodes that the model saves.

        It may be off by an offset for each class, as it is if its loss weighed the classes.
        """
        targets = self._targets
        nodes = slice(None, None, len(targets.train) // len(targets.y) + 1)
        y, own = targets.train_y[nodes], to_array(self._fit.outputs[targets.train[nodes]])
        constant = np.broadcast_to(targets.best_constant(y), own.shape)
        least = losses(recentred(own.astype(float), constant, y), y).sum()
        return float(1 - least / (losses(constant, y).sum() or 1))

    @cached_property
    def _gain(self) -> Array | None:
        if not self._inputs:
            return None
        found = measure_gain(self._inputs, self._fit.outputs, self._targets)
        return found if np.isfinite(found).any() else None

    @property
    def _is_dead(self) -> bool:
        if self._inputs and self._gain is not None:
            # Large features call for a small gain.
            size = max(float(dense(self._inputs[0].x).float().square().mean().sqrt()), 1)
            return bool(np.nanmax(self._gain) * size < _DEAD_GAIN)
        return float(self._fit.outputs.std(0).max()) < _DEAD_SPREAD

    @property
    def _misses_own_features(self) -> bool:
        """Whether much of the gain comes from the features, and no smoothing would give it."""
        terms, smooth = self._fit.terms, BAND_NAMES[:2]
        sharp = [t for t in terms if t.source == "features" and t.support not in smooth]
        added = self._fit.headroom.added(sharp, [t for t in terms if t.support in smooth])
        return added.value > max(self._fit.best.gain.value / 2, added.stderr)

    @cached_property
    def _direction(self) -> ScoreGain | None:
        """What outgoing edges add to all that reaches a node along its incoming edges."""
        graph = self._fit.graph
        if not graph.has_one_way_edges:
            return None
        # Edges that are merely listed once matter only to a model that follows the listing. No
        # message of such a model leaves a node that is the source of no edge.
        is_sink = np.bincount(graph.listed.sources, minlength=graph.num_nodes) == 0
        if not graph.is_directed and self._affects_others(is_sink):
            return None
        return self._added_by(is_outgoing=True) if self._fit.best.gain.value else ScoreGain()

    @property
    def _misses_direction(self) -> bool:
        """If incoming edges add about as much, a filter is missing, and not a direction."""
        if not self._direction or self._direction.value <= self._fit.best.gain.value / 3:
            return False
        return self._direction.value > 2 * self._added_by(is_outgoing=False).value

    def _added_by(self, is_outgoing: bool) -> ScoreGain:
        terms = [term for term in self._fit.headroom.terms if term.support not in BAND_NAMES]
        own = [t for t in terms if t.is_directed and (t.support != "in") == is_outgoing]
        return self._fit.headroom.added(own, [term for term in terms if term not in own])

    def _added(self, support: str, sources: list[str]) -> ScoreGain:
        # With so many tests, one would pass by chance where the repair as a whole finds nothing.
        if not self._fit.best.gain.value:
            return ScoreGain()
        return self._fit.headroom.added([RepairTerm(source, support) for source in sources])
