"""The steps of a probe: find the layers, check their gradients, then measure their gains."""

import warnings
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from passband.analysis.density import estimated_density
from passband.analysis.exact import Exact
from passband.analysis.explicit import explicit_supports
from passband.analysis.request import Request, make_request
from passband.base.errors import PassbandError, check_between, check_count
from passband.base.progress import Progress, progress_bar
from passband.graph.graph import Graph
from passband.graph.spectrum import component_sizes
from passband.graph.windows import DEFAULT_BANDS
from passband.kernels.blas import one_blas_thread
from passband.kernels.devices import check_device
from passband.nn import compat
from passband.probing import gradient_check
from passband.probing.arguments import Arguments, is_float, is_square
from passband.probing.estimate import DEFAULT_TOLERANCE, GainEstimate
from passband.probing.exact import exact_gains
from passband.probing.examining import WholeModel, examine
from passband.probing.model_calls import ModelCall, joined
from passband.probing.options import ProbeOptions
from passband.probing.outputs import node_labels, node_masks
from passband.probing.precision import full_precision
from passband.probing.probed_model import read_model
from passband.probing.signals import signal_spectra
from passband.probing.supports import Extracted
from passband.probing.survey import Survey, survey
from passband.probing.tapping import MODEL, Route
from passband.repairing.correction import Correction
from passband.repairing.targets import CannotJudgeError
from passband.results.probes import DEPTH, LAYER, OVERALL, Probe, Supports, curve_title

# "auto" is exact up to this many nodes, and up to this many backward passes.
_EXACT_NODES = 400
_EXACT_PASSES = 8192

type CurveKey = tuple[str, str]
"""A curve's role (``LAYER``, ``DEPTH`` or ``OVERALL``) and the label of its layer."""


class Prober:
    """A model and its input, read once and measured as often as wanted."""

    def __init__(
        self,
        model: torch.nn.Module,
        arguments: Arguments,
        options: ProbeOptions,
        whole: WholeModel | None = None,
    ) -> None:
        if options.tolerance is not None:
            check_between("tolerance", options.tolerance, 0, 1)
        method, bands, seed, laplacian = options[:4]
        check_count("seed", seed, 0)
        device = check_device(options.device)
        place = None if options.device is None else device or "cpu"
        self._probed, self._calls = read_model(
            model, arguments, options.forward, options.graph, int(seed), place
        )
        self._request = make_request(
            Graph(joined(self._calls)), {}, method, bands, seed, laplacian, device
        )
        self._options, self._whole = options, whole
        self._labels = node_labels(self._calls, options.labels.labels)

    def measure(self, progress: bool, thorough: bool) -> Probe:
        """The gains. ``thorough`` adds the supports, the signals' spectra and the diagnosis."""
        # An exact probe of a large graph spends its time on an eigendecomposition.
        threads = nullcontext() if self._options.method == "exact" else one_blas_thread()
        with threads, progress_bar(progress) as bar, full_precision():
            return self._measure(bar, thorough)

    def _measure(self, bar: Progress, thorough: bool) -> Probe:
        chosen = self._options.layers
        chosen = [chosen] if isinstance(chosen, str) else chosen
        bar.stage("Finding the layers")
        # A new call packs its inputs anew, since training may have changed the embedding tables.
        self._calls = [replace(call) for call in self._calls]
        surveyed = [(call, survey(self._probed, call, chosen, thorough)) for call in self._calls]
        surveys = [found for _, found in surveyed]
        routes, skipped = self._routes(surveys)
        checked = gradient_check.check(self._probed, *surveyed[0], list(routes.values()))
        skipped |= {curve: checked.faults[r] for curve, r in routes.items() if r in checked.faults}
        routes = {c: checked.same_as.get(r, r) for c, r in routes.items() if c not in skipped}
        _require_a_curve(routes, skipped)

        is_random = checked.first_random is not None
        request = self._choose_method(surveys, is_random)
        distinct, passes = list(dict.fromkeys(routes.values())), 0
        if request.exact:
            exact = Exact(request, bar)
            gains = exact_gains(self._probed, surveyed, distinct, exact, bar)
            axis, detail = exact.axis, exact.detail
            errors = {route: np.zeros_like(gain) for route, gain in gains.items()}
        else:
            tolerance = self._options.tolerance
            density = estimated_density(request, tolerance or DEFAULT_TOLERANCE)
            run = GainEstimate(
                self._probed, surveyed, distinct, request, density, tolerance, is_random, bar
            )
            axis, gains, errors, passes = run.density.axis, run.gains, run.errors, run.passes
            detail = f"{request.bands} bands, up to {passes} backward passes for a curve"
            if misses := [(run.misses[r], c) for c, r in routes.items() if r in run.misses]:
                error, curve = max(misses)
                detail += f"; worst band ({curve_title(*curve)}) within {error:.1%} of the peak"
        broken = [curve for curve, route in routes.items() if not np.isfinite(gains[route]).all()]
        skipped |= dict.fromkeys(broken, "its derivative is NaN or infinite at this input")
        routes = {curve: route for curve, route in routes.items() if curve not in skipped}
        _require_a_curve(routes, skipped)

        remarks = self._remarks(surveys[0], checked.first_random)
        supports = self._supports(request, surveys, remarks)
        if (OVERALL, OVERALL) in skipped:
            warnings.warn(
                f"the whole model is not measured: {skipped[OVERALL, OVERALL]}", stacklevel=4
            )
        judged = self._judged(surveyed, bar, remarks) if thorough else {}
        roles, names = zip(*routes, strict=True)
        gain, stderr = (
            np.where(axis.occupied, [values[route] for route in routes.values()], np.nan)
            for values in (gains, errors)
        )
        return Probe(
            model=type(compat.uncompiled(self._probed.model)).__name__,
            names=names,
            roles=roles,
            gain=gain,
            stderr=stderr,
            frequencies=axis.frequencies,
            density=axis.density,
            vectors=passes,
            seed=request.seed,
            skipped={curve_title(*curve): reason for curve, reason in skipped.items()},
            remarks=tuple(remarks),
            supports=supports,
            is_pooled=self._calls[0].is_pooled(surveys[0].output),
            **judged,
            **request.provenance(detail),
        )

    def _judged(
        self, surveyed: list[tuple[ModelCall, Survey]], bar: Progress, remarks: list[str]
    ) -> dict[str, Any]:
        """The fields of a ``Probe`` that are about the features and the labels."""
        masks, seen = node_masks(self._calls, self._options.labels), None
        if "train" in masks:
            parts = (masks[part].any(axis=1) for part in ("train", "validation") if part in masks)
            seen = np.flatnonzero(sum(parts))
        found = signal_spectra(self._request, surveyed, self._labels, seen)
        if self._labels is None:
            return found
        bar.stage("Measuring against the labels")
        try:
            evidence = examine(
                self._probed, surveyed, self._request.graph, self._options, self._whole
            )
        except CannotJudgeError as error:
            remarks.insert(0, f"There is no diagnosis, because {error}.")
            return found
        has_repair = any(isinstance(module, Correction) for module in self._probed.model.modules())
        if has_repair or (self._whole and self._whole.is_repaired):
            remarks.append(
                "A repair was fitted on the validation nodes, so its score there is optimistic."
            )
        return found | {"evidence": evidence}

    def _routes(self, surveys: list[Survey]) -> tuple[dict[CurveKey, Route], dict[CurveKey, str]]:
        """The route of each curve that can be measured, and the reason why each other cannot."""
        first, no_input = surveys[0], ""
        if not (is_float(self._calls[0].x) or first.embedding):
            no_input = "the model has no features to vary"
            if self._calls[0].x is not None:
                no_input = "the input is integers, and no embedding module turns it into features"
        every: dict[CurveKey, tuple[Route, str]] = {}
        # The layers of different relations lie side by side, and not at some depth.
        for role in (LAYER,) if self._calls[0].kinds else (LAYER, DEPTH):
            for label in dict.fromkeys(label for found in surveys for label in found.layers):
                layers = [found.layers[label] for found in surveys if label in found.layers]
                reason = max(layer.obstacle for layer in layers) if role == LAYER else no_input
                if len(layers) < len(surveys):
                    reason = "it is not called on every batch"
                every[role, label] = Route(label if role == LAYER else MODEL, label), reason
        no_output = "the model returns no floats" if first.output is None else ""
        every[OVERALL, OVERALL] = Route(MODEL, MODEL), no_input or no_output
        return (
            {curve: route for curve, (route, reason) in every.items() if not reason},
            {curve: reason for curve, (_, reason) in every.items() if reason},
        )

    def _choose_method(self, surveys: list[Survey], is_random: bool) -> Request:
        request, reason = self._request, ""
        if request.exact and is_random:
            reason = " (a random model has no exact gain)"
        elif request.exact and self._options.method == "auto":
            largest = component_sizes(request.graph)[0][-1]
            shapes = [shape for found in surveys for shape in found.output_shapes]
            passes = sum(rows + channels * min(rows, largest) for rows, channels in shapes)
            if request.graph.num_nodes > _EXACT_NODES or passes > _EXACT_PASSES:
                reason = " (auto: the whole Jacobian would cost more here)"
        if reason:
            bands = request.bands or DEFAULT_BANDS
            self._request = replace(request, exact=False, bands=bands, reason=reason)
        return self._request

    def _remarks(self, found: Survey, first_random: str | None) -> list[str]:
        remarks, call = [], self._calls[0]
        if first_random is not None:
            where = f"from {first_random} on" if first_random else "after its last graph layer"
            remarks.append(
                f"The model stays random in eval mode, {where}, as F.dropout does without "
                "training=self.training. Gains are root mean squares over its draws."
            )
            warnings.warn(remarks[-1], stacklevel=5)
        if found.embedding:
            remarks.append(
                "The input is integers, so the features and the model's input are taken to be "
                f"the output of the module {found.embedding[0]}."
            )
        if call.holds_inputs:
            remarks.append("The model is given no features, so its embeddings count as its input.")
        if call.kinds is not None:
            labelled = call.kinds.labelled
            remarks.append(
                "The frequencies are those of all kinds of node and all relations as one graph."
                + (f" The model's output is that for {labelled}." if labelled else "")
            )
        if not found.layers:
            remarks.append("No module is a graph layer of its own; name any with layers=.")
        if names := [
            n for n, layer in found.layers.items() if layer.is_rewired and not layer.obstacle
        ]:
            remarks.append(
                f"Other edges are given to {', '.join(names)}; the frequencies are still those of "
                "the input graph."
            )
        is_matrix = self._options.graph is None and is_square(call.graph)
        if is_matrix and self._request.graph.weights is not None:
            remarks.append(
                "The matrix's entries count as edge weights. If they are normalized, give the "
                "plain graph as graph=."
            )
        return remarks

    def _supports(
        self, request: Request, surveys: list[Survey], remarks: list[str]
    ) -> dict[str, Supports]:
        supports = {}
        for label in surveys[0].layers:
            each: list[Any] = [getattr(s.layers.get(label), "supports", None) for s in surveys]
            if all(isinstance(found, Extracted) for found in each):
                matrices, mismatch = [e.matrices for e in each], max(e.mismatch for e in each)
                fixed = each[0].is_attention
                supports[label] = explicit_supports(request, label, matrices, fixed, mismatch)
            elif reasons := [found for found in each if isinstance(found, str)]:
                remarks.append(f"{label} has no explicit supports: {reasons[0]}.")
        if held := [label for label, found in supports.items() if found.attention_fixed]:
            remarks.append(
                f"In the supports of {', '.join(held)}, attention is held fixed at this input. "
                "In the gains it is not: they include how attention responds."
            )
        return supports


def _require_a_curve(routes: dict[CurveKey, Route], skipped: dict[CurveKey, str]) -> None:
    if not routes:
        reasons = "; ".join(f"{curve_title(*curve)}: {why}" for curve, why in skipped.items())
        raise PassbandError(f"nothing can be measured. {reasons}")
