"""What stands beside the model: the spectra of the features, the labels and the errors."""

from typing import Any

import numpy as np
import torch

from passband.analysis.energy import band_energies, masked_shares
from passband.analysis.request import Request
from passband.base.arrays import Array, to_array
from passband.graph.labels import Labels, read_labels
from passband.nn.inputs.features import widened
from passband.probing.model_calls import ModelCall
from passband.probing.sketching import Sketch
from passband.probing.survey import Survey

# Nodes times the columns that stand for the features in an estimate.
_SKETCH_SIZE = 2**18


def signal_spectra(
    request: Request,
    surveyed: list[tuple[ModelCall, Survey]],
    labels: Array | None,
    seen: Array | None,
) -> dict[str, Any]:
    """Each column's share of each signal's energy, under the names of ``Probe``'s fields.

    Only the labels of the ``seen`` nodes are used, if those are given.
    """
    spectra = {"feature_energy": _feature_shares(request, [s.features for _, s in surveyed])}
    if labels is not None:
        read = read_labels(labels) if seen is None else _among(labels, seen)
        spectra["label_energy"] = masked_shares(request, read.signal(), read.known)
        outputs = [call.by_node(found.output) for call, found in surveyed]
        if all(output is not None for output in outputs):
            errors = read.errors(to_array(torch.cat(outputs)).astype(np.float64))  # type: ignore[arg-type]
            if errors is not None:
                spectra["error_energy"] = masked_shares(request, errors, read.known)
    return spectra


def _among(labels: Array, nodes: Array) -> Labels:
    own = read_labels(labels[nodes])
    y, known = np.zeros((len(labels), *own.y.shape[1:]), own.y.dtype), np.zeros(len(labels), bool)
    y[nodes], known[nodes] = own.y, own.known
    return Labels(own.kind, y, known)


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
