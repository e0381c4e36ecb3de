"""A fitted repair as a torch module: outputs, features and a graph in, and better outputs out."""

import json
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import to_array
from passband.base.errors import PassbandError
from passband.graph.edges import EdgeList
from passband.graph.graph import Graph
from passband.nn.inputs.features import project, widened
from passband.nn.ops.pattern import lasting
from passband.repairing.output_form import OutputForm
from passband.repairing.supports import RepairSupports
from passband.repairing.terms import RepairTerm
from passband.results.bands import BAND_NAMES
from passband.results.loading import from_dict
from passband.results.repairs import Repair

REPAIR_VERSION = 1
# Features that correlate this well with those of the fit are still the same nodes' features.
_LEAST_CORRELATION = 0.5
_OF_DATA = "edge_index", "edge_weight", "known", "labels", "fingerprint"
_BUFFERS = "coefficients", "bias", "output_mean", "weights", "shifts", *_OF_DATA


class Correction(torch.nn.Module):
    """``outputs + Σ coefficient · C H + bias``. It is empty until it is set up or loaded.

    Its tensors have two rows of coefficients. The first uses the training labels, and serves the
    other nodes of the graph that it was fitted on. The second serves the training nodes, whose own
    labels must not come back to them, and all other data.
    """

    coefficients: Tensor
    bias: Tensor
    output_mean: Tensor
    weights: Tensor
    """``(features, terms of the features, outputs)``."""
    shifts: Tensor
    edge_index: Tensor
    edge_weight: Tensor
    known: Tensor
    labels: Tensor
    fingerprint: Tensor
    """The first signal of the features at the ``known`` nodes, as it was in the fit."""

    def __init__(self) -> None:
        super().__init__()
        for name in _BUFFERS:
            self.register_buffer(name, torch.empty(0))
        self.register_load_state_dict_pre_hook(_take_shapes)
        self.terms: list[RepairTerm] = []
        self.labelled_kind: str | None = None
        self._nodes = 0
        self._own: Graph | None = None
        self._latest: RepairSupports | None = None

    def set_up(
        self,
        terms: list[RepairTerm],
        form: OutputForm,
        summary: Repair,
        graph: Graph,
        **arrays: Any,
    ) -> None:
        self.terms, self.form, self.summary = terms, form, summary
        self._nodes, self._is_weighted = graph.num_nodes, graph.weights is not None
        listed = graph.listed
        arrays["edge_index"] = np.array([listed.sources, listed.targets], np.int32)
        arrays["edge_weight"] = listed.weights if self._is_weighted else np.empty(0)
        for name, values in arrays.items():
            setattr(self, name, lasting(partial(torch.tensor, values)))

    def forget_data(self) -> None:
        """Drop the graph and its labels. What is left is what serves any other graph."""
        for name in _OF_DATA:
            setattr(self, name, torch.empty(0))
        self._nodes, self._own = 0, None

    @torch.compiler.disable
    def projected(self, x: Tensor | None) -> Tensor | None:
        """The signals of the features: ``(nodes, terms of the features, outputs)``."""
        if not self.terms:
            raise PassbandError("this repair is empty; load a state dict into it first")
        if not len(self.shifts):
            return None
        if x is None or x.shape[1] != len(self.weights):
            raise PassbandError(f"the repair needs {len(self.weights)} features for each node")
        x = widened(x)
        weights, shifts = (each.to(x.device, x.dtype) for each in (self.weights, self.shifts))
        return project(x, weights.flatten(1)).unflatten(1, shifts.shape) - shifts

    @torch.compiler.disable
    def forward(self, rows: Tensor, projected: Tensor | None, edges: EdgeList) -> Tensor:
        """``rows`` are the model's outputs for each node."""
        outputs = self.form.linear(widened(rows))
        supports = self._supports(edges, outputs)
        uses_labels = bool(len(self.known)) and self._is_own(supports.graph)
        uses_labels = uses_labels and self._has_own_features(projected)
        sets = slice(0 if uses_labels else 1, 2)
        coefficients = self.coefficients[sets].to(outputs)
        by_support = dict.fromkeys(
            BAND_NAMES, outputs.new_zeros(len(outputs), *self.bias[sets].shape)
        )
        signals = self._signals(outputs, projected, uses_labels)
        for term, factors in zip(self.terms, coefficients.T, strict=True):
            if term in signals:
                added = factors[:, None] * signals[term][:, None]
                by_support[term.support] = by_support.get(term.support, 0) + added
        total = supports.total({name: signal.flatten(1) for name, signal in by_support.items()})
        total = total.unflatten(1, (len(coefficients), -1)) + self.bias[sets].to(outputs)
        added = total[:, 0]
        if uses_labels:
            known = self.known.to(outputs.device)
            added = added.index_copy(0, known, total[known, 1])
        return self.form.restored(outputs + added).to(rows.dtype)

    def _signals(
        self, outputs: Tensor, projected: Tensor | None, uses_labels: bool
    ) -> dict[RepairTerm, Tensor]:
        by_source = {"outputs": outputs - self.output_mean.to(outputs)}
        if uses_labels:
            known, labels = self.known.to(outputs.device), self.labels.to(outputs)
            by_source["labels"] = torch.zeros_like(outputs).index_copy(0, known, labels)
        found = {term: by_source[term.source] for term in self.terms if term.source in by_source}
        if projected is not None:
            of_features = [term for term in self.terms if term.source == "features"]
            found |= dict(zip(of_features, projected.to(outputs).unbind(1), strict=True))
        return found

    def _supports(self, edges: EdgeList, like: Tensor) -> RepairSupports:
        """The latest graph's are kept, since building them takes longer than using them."""
        latest = self._latest and self._latest.graph
        weights = edges.weights if self._is_weighted else None
        given = EdgeList(edges.sources, edges.targets, edges.num_nodes, weights)
        graph = latest if latest and _lists(latest, given) else Graph(given)
        if self._is_weighted and weights is None and self._is_own(graph):
            # The model takes no weights, and the data that it was repaired on had them.
            graph = self.own_graph()
        if self._latest is None or graph is not latest or not self._latest.suits(like):
            self._latest = RepairSupports(graph, like)
        return self._latest

    def own_graph(self) -> Graph:
        """The one that it was fitted on."""
        if not self._nodes:
            raise PassbandError("the repair needs the edges; give them as graph=")
        if self._own is None:
            weights = to_array(self.edge_weight) if self._is_weighted else None
            self._own = Graph.from_edges(self.edge_index, weights, self._nodes)
        return self._own

    def _is_own(self, graph: Graph) -> bool:
        """Whether it joins the same nodes as the graph of the known labels, in whatever order."""
        if graph.num_nodes != self._nodes:
            return False
        own = self.own_graph()
        return np.array_equal(own.indptr, graph.indptr) and np.array_equal(
            own.indices, graph.indices
        )

    def _has_own_features(self, projected: Tensor | None) -> bool:
        """A new signal on the same edges, as from the same sensors a day later, has new labels."""
        if projected is None:
            return True
        now = projected.detach()[self.known.to(projected.device), 0]
        one, other = ((t - t.mean(0)).flatten() for t in (now, self.fingerprint.to(now)))
        return bool(one @ other >= _LEAST_CORRELATION * one.norm() * other.norm())

    def get_extra_state(self) -> Tensor:
        """JSON in a tensor of bytes, which loads without unpickling anything."""
        settings = {
            "version": REPAIR_VERSION,
            "terms": self.terms,
            "form": asdict(self.form),
            "labelled_kind": self.labelled_kind,
            "nodes": self._nodes,
            "is_weighted": self._is_weighted,
            "summary": self.summary.to_dict(),
        }
        return torch.frombuffer(bytearray(json.dumps(settings), "ascii"), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        settings = json.loads(to_array(state).tobytes())
        if settings["version"] != REPAIR_VERSION:
            raise PassbandError(
                f"the repair has format version {settings['version']} and this passband reads "
                f"version {REPAIR_VERSION}; upgrade passband"
            )
        self.terms = [RepairTerm(*term) for term in settings["terms"]]
        self.form, self.summary = OutputForm(**settings["form"]), from_dict(settings["summary"])
        self._nodes, self._is_weighted = settings["nodes"], settings["is_weighted"]
        self.labelled_kind = settings["labelled_kind"]
        self._own = self._latest = None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_own": None, "_latest": None}


def _take_shapes(module: Correction, state: Any, prefix: str, *rest: Any) -> None:
    """The shapes follow from the data, so they are taken from what is being loaded."""
    for name in (name for name in _BUFFERS if prefix + name in state):
        setattr(module, name, torch.empty_like(state[prefix + name]))


def _lists(graph: Graph, edges: EdgeList) -> bool:
    """Whether the graph was made of these very records."""
    own = graph.listed
    pairs: Any = (own.sources, edges.sources), (own.targets, edges.targets)
    return graph.num_nodes == edges.num_nodes and all(
        np.array_equal(*pair) for pair in (*pairs, (own.weights, edges.weights))
    )
