"""The terms of a repair. Each is a support C applied to a signal H with a column for each output.

The signals are the model's own outputs, the training labels, and the features times the weights W
of a ridge regression. Each support has its own W, fitted on the training nodes.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from passband.analysis.ridge import Ridge
from passband.base.arrays import Array, to_array
from passband.data.components import components
from passband.repairing.supports import SELF, WAYS, RepairSupports
from passband.repairing.targets import Targets
from passband.results.bands import BAND_NAMES

# Few training labels cannot make use of more components than there are labels.
_FEWEST_COMPONENTS, _MOST_COMPONENTS = 128, 256
# The most training nodes that a regression is fitted on.
_MOST_FITTED = 10_000


class RepairTerm(NamedTuple):
    source: str
    support: str

    @property
    def is_directed(self) -> bool:
        return self.support not in (SELF, *BAND_NAMES)


SCALE = RepairTerm("outputs", SELF)
"""It makes the model more or less confident."""


@dataclass(frozen=True)
class Candidates:
    """All that a repair could add.

    Attributes:
        outputs: The model's own, at the validation nodes.
        values: Each term at those nodes.
        weights, shifts: For each term of the features: its signal is ``x @ weights - shift``.
        labels: The signal at the training nodes. It is zero elsewhere.
        output_mean: Over all nodes. The outputs less this are their signal.
    """

    outputs: Array
    values: dict[RepairTerm, Array]
    weights: dict[RepairTerm, Array]
    shifts: dict[RepairTerm, Array]
    labels: Array
    output_mean: Array


@torch.no_grad()
def find_candidates(
    supports: RepairSupports, outputs: Tensor, x: Any, targets: Targets, with_labels: bool
) -> Candidates:
    """``x`` is None, or an array of features that may be sparse."""
    ways = [*WAYS] if supports.graph.has_one_way_edges else []
    known = targets.columns(targets.train_y)
    known = known - known.mean(axis=0)
    signals = {"outputs": (outputs - (mean := outputs.mean(0)), [SELF, *BAND_NAMES, *ways])}
    if with_labels:
        labels = torch.zeros_like(outputs)
        labels[targets.train] = torch.tensor(known).to(outputs)
        # Two steps reach the nodes that share a source or a target with this one.
        shared = ["in out", "out in"] if ways else []
        signals["labels"] = labels, [*BAND_NAMES, *ways, *shared]
    values = {
        RepairTerm(source, name): _array(found)
        for source, (signal, names) in signals.items()
        for name, found in supports.at(targets.validation, signal, names).items()
    }
    weights, shifts = {}, {}
    if x is not None:
        random = np.random.default_rng(0)
        most = _MOST_COMPONENTS if len(known) > _MOST_COMPONENTS else _FEWEST_COMPONENTS
        columns, shift, axes = components(x, most, random)
        centre = columns.mean(axis=0, dtype=np.float64)
        fitted = np.sort(random.permutation(len(known))[:_MOST_FITTED])
        nodes = np.r_[targets.train[fitted], targets.validation]
        centred = torch.from_numpy(columns).sub_(torch.from_numpy(centre)).to(outputs)
        for name, found in supports.at(nodes, centred, [SELF, *BAND_NAMES, *ways]).items():
            inputs, at_validation = np.split(to_array(found), [len(fitted)])
            own = Ridge(inputs, known[fitted], len(fitted), sp.issparse(x)).weights
            term = RepairTerm("features", name)
            values[term], weights[term] = at_validation @ own, axes @ own
            shifts[term] = shift @ weights[term] + centre @ own
    own_outputs = _array(outputs[targets.validation])
    return Candidates(own_outputs, values, weights, shifts, known, _array(mean))


def _array(tensor: Tensor) -> Array:
    return to_array(tensor).astype(np.float64)
