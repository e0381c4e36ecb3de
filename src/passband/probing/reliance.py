"""Changing one band of a model's features at a time, to see what its outputs depend on.

Reliance is the score that it loses when a band is taken out.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array, to_array
from passband.graph.graph import Graph
from passband.graph.laplacians import NORMALIZED
from passband.graph.series import apply_series
from passband.nn.inputs.features import dense, widened
from passband.probing.arguments import Arguments, main_output
from passband.probing.isolation import with_tensors
from passband.probing.model_calls import ModelCall
from passband.probing.outputs import output_rows
from passband.probing.probed_model import ProbedModel, Visit
from passband.probing.sketching import signs
from passband.probing.survey import Survey, layer_inputs
from passband.repairing.targets import Targets
from passband.results.bands import BANDS

_FLAT_BANDS = replace(BANDS, is_flat=True)
# The most numbers in the filtered copies of the features that are held at once.
_MOST_HELD = 2**28
# The noise's size, as a share of the features', and the number of signals that it is mixed from.
_NOISE, _NOISE_RANK = 0.1, 32


class Input(NamedTuple):
    """Features on a graph, and a function that gives the model's outputs for other features."""

    graph: Graph
    x: Tensor
    outputs: Callable[[Tensor], Any]


class Reliance(NamedTuple):
    lost: Array
    stderr: Array


def measure_reliance(inputs: list[Input], outputs: Tensor, targets: Targets) -> Reliance:
    """``outputs`` are the model's own on all the inputs' graphs, in their linear form."""
    found, own = [], to_array(outputs[targets.validation])
    for rows in zip(*map(_without_each_band, inputs), strict=True):
        changed = to_array(_linear(rows, targets)[targets.validation])
        # Some models cannot take these features, as one that takes their logarithm cannot.
        is_defined = np.isfinite(changed).all()
        found.append(targets.metric.gain(own, changed, targets.y) if is_defined else (np.nan,) * 2)
    return Reliance(*np.array(found).T)


def measure_gain(inputs: list[Input], outputs: Tensor, targets: Targets) -> Array:
    """The model's gain in each band, from how far a little noise there moves its outputs.

    It is rougher than a probe's curve, but the same under every ``method``.
    """
    found = []
    for each in zip(*map(_with_noise, inputs), strict=True):
        rows, energies = zip(*each, strict=True)
        moved = float((_linear(rows, targets).to(outputs) - outputs).double().square().sum())
        found.append(np.sqrt(moved / sum(energies)) if sum(energies) else np.nan)
    return np.array(found)


def affects_others(inputs: list[Input], outputs: Tensor, targets: Targets, nodes: Array) -> bool:
    """Whether the other nodes' outputs change with the features of the nodes in this mask."""
    rows, is_changed = [], torch.from_numpy(nodes)
    for given, own in zip(inputs, is_changed.split([len(i.x) for i in inputs]), strict=True):
        x = dense(given.x.detach())
        rows.append(given.outputs(torch.where(own[:, None].to(x.device), x.roll(1, 0), x)))
    change = (_linear(rows, targets).to(outputs) - outputs)[~is_changed]
    return bool(change.numel() and change.abs().max() > 1e-3 * outputs.std(0).max())


def _linear(rows: Sequence[Tensor], targets: Targets) -> Tensor:
    return targets.form.linear(widened(torch.cat(list(rows)).detach()))


def _without_each_band(given: Input) -> Iterator[Tensor]:
    """Each column keeps its mean, without which a model would fail for that reason alone."""
    x = widened(dense(given.x.detach())).cpu()
    for band in _bands(given.graph, (x - x.mean(0)).float().numpy()):
        yield given.outputs(band.to(x.dtype).neg_().add_(x))


def _with_noise(given: Input) -> Iterator[tuple[Tensor, float]]:
    """The outputs with noise in each band, and that noise's energy in the average column."""
    x = widened(dense(given.x.detach())).cpu()
    random, size = torch.Generator().manual_seed(0), float(x.square().mean().sqrt()) or 1.0
    mixing = signs((_NOISE_RANK, x.shape[1]), random) * (_NOISE * size / _NOISE_RANK**0.5)
    for band in _bands(given.graph, signs((len(x), _NOISE_RANK), random).numpy()):
        noise = band @ mixing
        yield given.outputs(x + noise), float(noise.double().square().sum()) / x.shape[1]


def _bands(graph: Graph, signal: Array) -> Iterator[Tensor]:
    matrix = NORMALIZED.matrix(graph, np.float32, 1.0, -1.0)
    at_once = max(_MOST_HELD // signal.size, 1)
    for first in range(0, _FLAT_BANDS.count, at_once):
        series = _FLAT_BANDS.coefficients[first : first + at_once]
        yield from torch.from_numpy(apply_series(matrix, series, signal))


def model_input(probed: ProbedModel, call: ModelCall, found: Survey, graph: Graph) -> Input | None:
    """None if the model has no features on its nodes."""
    if found.features is None or len(found.features) != graph.num_nodes:
        return None
    if found.embedding is None:
        if call.x.shape[:1] != call.nodes.shape:
            return None
        return Input(graph, found.features, lambda x: output_rows(probed, call, x))
    label, name = found.embedding

    def outputs(x: Tensor) -> Any:
        def embed(visit: Visit) -> Any:
            output = visit.arguments.call(visit.forward)
            own: Any = main_output(output)
            is_input = visit.label == label
            return with_tensors(output, {id(own): x.to(own).view(own.shape)} if is_input else {})

        return output_rows(probed, call, None, [name], embed)

    return Input(graph, found.features, outputs)


def layer_input(
    probed: ProbedModel, call: ModelCall, found: Survey, graph: Graph, label: str
) -> Input | None:
    """The same for what one layer is given. The other layers get what they then get."""
    layer, seen = found.layers.get(label), []
    if layer is None or layer.obstacle:
        return None

    def outputs(x: Tensor | None) -> Any:
        def replace_input(visit: Visit) -> Any:
            arguments = visit.arguments
            if visit.label == label and (inputs := layer_inputs(call, visit)):
                own = inputs.packed()
                if x is None:
                    seen.append(own.detach().clone())
                else:
                    new = inputs.unpacked(x.to(own.device, own.dtype))
                    arguments = Arguments(*with_tensors(tuple(arguments), new))
            return arguments.call(visit.forward)

        return output_rows(probed, call, None, [layer.name], replace_input)

    outputs(None)
    return Input(graph, seen[0], outputs) if seen and seen[0].ndim == 2 else None
