"""What stands beside the model: the spectra of the features, the labels and the errors."""

from typing import Any

import numpy as np
import torch
from scipy.special import expit, softmax

from passband.analysis.energy import band_energies, label_signal, masked_shares, read_labels
from passband.analysis.request import Request
from passband.base.arrays import Array, to_array
from passband.base.errors import PassbandError
from passband.nn.inputs.features import widened
from passband.probing.model_calls import ModelCall
from passband.probing.sketching import Sketch
from passband.probing.survey import Survey

# Nodes times the columns that stand for the features in an estimate.
_SKETCH_SIZE = 2**18


def node_labels(calls: list[ModelCall], given: Any) -> Array | None:
    """Those given, or else the data's ``y`` if it has a row for each node."""
    nodes = sum(call.edges.num_nodes for call in calls)
    if given is not None:
        labels = to_array(given)
        if labels.shape[:1] != (nodes,):
            raise PassbandError(
                f"there are {nodes} nodes, but the labels have shape {labels.shape}"
            )
        return labels
    own: list[Any] = [call.labels for call in calls]
    if all(
        y is not None and y.shape[:1] == (p.edges.num_nodes,)
        for y, p in zip(own, calls, strict=True)
    ):
        return np.concatenate(own)
    return None


def signal_spectra(
    request: Request, surveyed: list[tuple[ModelCall, Survey]], labels: Array | None
) -> dict[str, Any]:
    """Each column's share of each signal's energy, under the names of ``Probe``'s fields."""
    spectra = {"feature_energy": _feature_shares(request, [s.features for _, s in surveyed])}
    if labels is not None:
        spectra["label_energy"] = masked_shares(request, *label_signal(labels))
        outputs = [None if s.output is None else p.nodes.rows(s.output) for p, s in surveyed]
        if all(output is not None for output in outputs):
            errors = _errors(labels, to_array(torch.cat(outputs)).astype(np.float64))  # type: ignore[arg-type]
            spectra["error_energy"] = errors and masked_shares(request, *errors)
    return spectra


def _feature_shares(request: Request, parts: list[Any]) -> Array | None:
    if any(part is None or part.shape[1] != parts[0].shape[1] for part in parts):
        return None
    x = widened(parts[0] if len(parts) == 1 else torch.cat(parts))
    if request.exact:
        x = x.double()
    else:
        width = int(np.clip(_SKETCH_SIZE // len(x), 16, 64))
        random, stride = torch.Generator().manual_seed(request.seed), max(len(x) // 512, 1)
        x = Sketch(x[::stride] - x[::stride].mean(0), width, random)(x)
    centred = x - x.mean(0)
    size = float(centred.abs().max())
    if not size > 1e-6 * float(x.abs().max()):
        return None
    energy = band_energies(request, (centred / size).cpu().numpy())[1].sum(axis=0)
    return energy / energy.sum()


def _errors(labels: Array, output: Array) -> tuple[Array, Array] | None:
    """The labels less the predictions, and which nodes have a label; None if they do not match."""
    values, known, are_classes = read_labels(labels)
    output = output[known]
    if not len(values) or not np.isfinite(np.exp(np.minimum(output, 0))).all():
        return None
    are_probabilities = output.min() >= 0 and output.max() <= 1
    if are_classes and values.dtype.kind not in "iub":
        return None
    if are_classes and output.shape[1] > 1:
        if values.max() >= output.shape[1]:
            return None
        values = np.eye(output.shape[1])[values.astype(int)]
        if not (are_probabilities and np.allclose(output.sum(axis=1), 1, atol=1e-3)):
            output = softmax(output, axis=1)
    elif np.isin(values, (0, 1)).all() and not are_probabilities:
        output = expit(output)
    values = values.reshape(len(values), -1)
    if values.shape != output.shape:
        return None
    errors = np.zeros((len(known), values.shape[1]))
    errors[known] = values - output
    return errors, known
