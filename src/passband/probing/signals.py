"""What stands beside the model: the spectra of the features, the labels and the errors."""

from typing import Any

import numpy as np
import torch

from passband.analysis.energy import band_energies, masked_shares
from passband.analysis.request import Request
from passband.base.arrays import Array, to_array
from passband.base.errors import PassbandError
from passband.graph.labels import read_labels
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
        read = read_labels(labels)
        spectra["label_energy"] = masked_shares(request, read.signal(), read.known)
        outputs = [None if s.output is None else p.nodes.rows(s.output) for p, s in surveyed]
        if all(output is not None for output in outputs):
            errors = read.errors(to_array(torch.cat(outputs)).astype(np.float64))  # type: ignore[arg-type]
            if errors is not None:
                spectra["error_energy"] = masked_shares(request, errors, read.known)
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
