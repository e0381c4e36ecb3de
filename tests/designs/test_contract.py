"""Every design through every door: the profile, the layer, training, the search and the advisor."""

from dataclasses import dataclass

import dense
import numpy as np
import pytest
import tasks
import torch
from numpy.testing import assert_allclose
from torch_geometric.data import Data

import passband as pb
from passband import designs
from passband.designs import registry


@dataclass(frozen=True)
class Tikhonov(pb.Basis):
    strength: float = 1.0

    name = "tikhonov"

    def shapes(self, x):
        return 1 / (1 + self.strength * x[None])


DESIGNS = {name: kind() for name, kind in registry.named_designs().items()} | {"own": Tikhonov(3)}
WITH_SUPPORTS = sorted(DESIGNS.keys() - {"bruna"})
FIXED_SUPPORTS = sorted(DESIGNS.keys() - {"bruna", "gat"})
IGNORING_WEIGHTS = {"mlp", "gin", "gat", "sage"}
ADJACENCY = dense.random_adjacency(25, 0.12, 3, weighted=True)
SMALL = {"seeds": 1, "hidden": 8}


def scaled(adjacency, left, right):
    """``D^left A D^right``, with A's row sums on the left and its column sums on the right."""
    rows, columns = (np.where(d > 0, d, 1) for d in (adjacency.sum(axis=1), adjacency.sum(axis=0)))
    return rows[:, None] ** left * adjacency * columns**right


def supports(name, adjacency=ADJACENCY):
    """From the published formulas. With equal features, GAT's attention is the plain mean."""
    plain = (adjacency > 0) * 1.0
    if name == "sage":
        return [np.eye(len(plain)), plain / np.maximum(plain.sum(axis=1, keepdims=True), 1)]
    if name in ("gcn", "gin", "mean", "gat"):
        return [dense.support(plain, "mean") if name == "gat" else dense.support(adjacency, name)]
    laplacian = dense.laplacian(adjacency)
    if name == "neighbours":
        return [scaled(adjacency, -0.5, -0.5)]
    if name in ("pagerank", "monomial"):
        laplacian = np.eye(len(plain)) - dense.support(adjacency, "gcn")
    values, vectors = np.linalg.eigh(laplacian)
    curves = DESIGNS[name].curves(values.clip(0), values.max())
    return [vectors * curve @ vectors.T for curve in curves]


def listed(adjacency):
    ends = np.array(np.nonzero(adjacency))
    return torch.from_numpy(ends), torch.from_numpy(adjacency[tuple(ends)])


def weighted_task(is_weighted=True):
    """Edges within a class are heavy and the others light, so the weights alone tell them apart."""
    random = np.random.default_rng(0)
    y, ends = np.arange(150) % 3, random.integers(150, size=(2, 900))
    x = random.normal(size=(150, 4)) + np.eye(4)[y]
    weights = np.where(y[ends[0]] == y[ends[1]], 1, 0.01) if is_weighted else None
    return pb.Task(pb.Graph.from_edges(ends, weights, 150), x, y)


@pytest.mark.parametrize("name", WITH_SUPPORTS)
def test_the_profile(name):
    graph = pb.Graph(ADJACENCY, features=np.ones((25, 2)))
    pools = dense.projectors(dense.laplacian(ADJACENCY))[1]
    wanted = np.array([dense.profile(pools, matrix) for matrix in supports(name)])
    found = pb.profile(graph, DESIGNS[name])
    assert_allclose(found.response, wanted[:, 1], atol=1e-8)
    assert_allclose(found.gain, wanted[:, 2], atol=1e-6)
    for matrix, expected in zip(
        pb.support_matrices(graph, DESIGNS[name]), supports(name), strict=True
    ):
        assert_allclose(matrix @ np.eye(25), expected, atol=1e-9)
    exact, estimate = (pb.profile(graph, DESIGNS[name], how, 5) for how in ("exact", "estimate"))
    assert (np.abs(estimate.response - exact.response) <= 5 * estimate.stderr + 1e-5).all()


@pytest.mark.parametrize("name", FIXED_SUPPORTS)
def test_the_layer(name):
    layer, x = pb.nn.SpectralConv(8, 8, DESIGNS[name]).double(), torch.randn(25, 8).double()
    for part in layer.parts:
        part.reset_parameters()
    weights = layer.weight.detach().numpy()
    wanted = sum(c @ x.numpy() @ w for c, w in zip(supports(name), weights, strict=True))
    assert_allclose(layer(x, *listed(ADJACENCY)).detach(), wanted, atol=1e-5)


@pytest.mark.parametrize("name", sorted(set(FIXED_SUPPORTS) - {"mlp", "gin"}))
def test_the_supports_that_train_are_those_of_the_profile(name):
    task = pb.Task(ADJACENCY, np.random.default_rng(0).normal(size=(25, 8)), np.arange(25) % 3)
    run = pb.train(task, {"m": DESIGNS[name]}, epochs=1, filter_lr=1e-12, **SMALL)
    layer = run.model().network.layers[0 if name == "neighbours" else -1].double()
    x = torch.randn(25, 8).double()
    found = layer.filtered(x, *listed(ADJACENCY)).detach().numpy().swapaxes(0, 1)
    # Training applies curves that are no polynomials to within a thousandth.
    assert_allclose(found, np.array(supports(name)) @ x.numpy(), atol=5e-3, rtol=1e-4)


@pytest.mark.parametrize("name", DESIGNS)
def test_training_uses_the_graph_and_loads_again(name, tmp_path):
    model = "bruna:k=8" if name == "bruna" else DESIGNS[name]
    run = pb.train(tasks.communities(), {"m": model}, epochs=100, lr=0.03, out=tmp_path, **SMALL)
    table = pb.load_run(tmp_path).predict()
    tested = table.query("split == 'test'")
    assert (tested.prediction == tested.label).mean() == pytest.approx(run.test_score["m"])
    # From its own features alone, the best rule gets 63% of the nodes right.
    unseen = table.query("split != 'train'")
    assert ((unseen.prediction == unseen.label).mean() > 0.8) == (name != "mlp")


@pytest.mark.parametrize("name", DESIGNS)
def test_the_module_answers_as_predict_does_on_directed_data(name):
    task = weighted_task()
    ends = torch.from_numpy(np.array([task.graph.listed.sources, task.graph.listed.targets])).long()
    data = Data(torch.tensor(task.features), ends, y=torch.tensor(task.labels))
    data.edge_weight = torch.tensor(task.graph.listed.weights).float()
    run = pb.train(data, {"m": DESIGNS[name]}, epochs=3, **SMALL)
    found = run.model()(data.x, data.edge_index, data.edge_weight).softmax(1).detach()
    assert_allclose(found, run.predict().iloc[:, 3:], atol=1e-4)
    assert_allclose(found, run.predict(data).iloc[:, 1:], atol=1e-4)


@pytest.mark.parametrize("name", DESIGNS)
def test_every_door_uses_the_edge_weights_or_none_does(name):
    def is_same(answer):
        return np.allclose(*(answer(weighted_task(flag)) for flag in (True, False)), atol=1e-5)

    def trained(task):
        return pb.train(task, {"m": design}, epochs=2, **SMALL).predict().iloc[:, 3:]

    def advised(task):
        advice = pb.advise(task, designs=design)
        return np.sort(advice.score)

    design, ignores = DESIGNS[name], name in IGNORING_WEIGHTS
    assert (design.uses_edge_weights, is_same(trained)) == (not ignores, ignores)
    if name in WITH_SUPPORTS:
        assert is_same(lambda t: pb.support_matrices(t.graph, design)[-1] @ np.eye(150)) == ignores
        assert is_same(advised) == ignores


@pytest.mark.parametrize("name", DESIGNS)
def test_the_search(name, tmp_path):
    options = {"search": True, "trials": 2, "epochs": 3, "out": tmp_path}
    run = pb.train(tasks.communities(), {"m": DESIGNS[name]}, **options, **SMALL)
    (fit,), loaded = run.fits["m"], pb.load_run(tmp_path)
    assert fit.trials[0]["settings"] != fit.trials[1]["settings"]
    members = loaded.model().members
    assert {member.design.label.partition("(")[0] for member in members} == {DESIGNS[name].name}
    tested = loaded.predict().query("split == 'test'")
    assert (tested.prediction == tested.label).mean() == pytest.approx(fit.test_score)


@pytest.mark.parametrize("name", sorted(set(WITH_SUPPORTS) - {"mlp"}))
def test_the_advisor(name):
    advice = pb.advise(tasks.communities(), designs=[DESIGNS[name]])
    assert advice.ranking == [registry.name_of(DESIGNS[name]), "mlp"]
    assert advice.metric_score[0] > 0.8 > advice.metric_score[1]


def test_a_design_without_supports_says_so():
    for door in (pb.profile, lambda data, name: pb.advise(data, designs=name)):
        with pytest.raises(pb.PassbandError, match="no supports until it is trained"):
            door(pb.karate(), "bruna")


@pytest.mark.parametrize("name", ["gcn", "gin", "mean", "sage"])
@pytest.mark.parametrize("laplacian", ["normalized", "combinatorial"])
def test_the_theory_is_exact_on_a_regular_graph(name, laplacian):
    found = pb.profile(pb.Graph(3 * pb.ring(12).adjacency), name, laplacian=laplacian)
    assert_allclose(found.theory, found.response, atol=1e-9)


NEW_FILE = """
from dataclasses import dataclass

import numpy as np

from passband.designs.base.aggregation import Aggregation


@dataclass(frozen=True)
class Contrast(Aggregation):
    name = "contrast"
    degree_powers = (-0.5, -0.5)
    simplicity = {"node": 35}

    def mixing(self):
        return np.array([[1.0, -1.0]])
"""


def test_a_new_design_is_one_file(tmp_path, monkeypatch, request, run):
    (tmp_path / "contrast.py").write_text(NEW_FILE)
    monkeypatch.setattr(designs, "__path__", [*designs.__path__, str(tmp_path)])
    registry.named_designs.cache_clear()
    request.addfinalizer(registry.named_designs.cache_clear)
    # Its support is the Laplacian.
    found = pb.profile(pb.karate(), "contrast")
    assert_allclose(found.response[0], found.frequencies, atol=1e-9)
    task = tasks.planted(np.square, 300)
    assert pb.advise(task).pick == "contrast"
    trained = pb.train(task, ["contrast", "gcn", "auto"], epochs=60, trials=1, **SMALL)
    assert trained.test_score["contrast"] > max(0.8, trained.test_score["gcn"] + 0.1)
    assert trained.fits["auto"][0].members[0]["model"] == "contrast"
    assert run("train", "karate", "-m", "contrast", "--epochs", 1, "--hidden", 8)[0] == 0


def typed_records():
    """Directed edges of two types, with loops and repeats."""
    random = np.random.default_rng(1)
    return (
        random.integers(25, size=(2, 150)),
        random.uniform(0.5, 2, 150),
        random.integers(2, size=150),
    )


def relation_supports(name, directed):
    """From dense algebra: R-GCN's and Dir-GNN's supports, in the design's own normalization."""
    ends, weights, types = typed_records()
    powers = {"gin": (0, 0), "sage": (-1, 0), "mean": (-1, 0)}.get(name, (-0.5, -0.5))
    each, whole = [], np.zeros((25, 25))
    for code in range(2):
        forward = np.zeros((25, 25))
        np.add.at(forward, tuple(ends[:, types == code]), weights[types == code])
        np.fill_diagonal(forward, 0)
        whole += forward
        ways = {False: [np.maximum(forward, forward.T)], True: [forward.T, forward]}
        each += (ways | {"in": [forward.T], "out": [forward]})[directed]
    each = [scaled((a > 0) * 1.0 if name in IGNORING_WEIGHTS else a, *powers) for a in each]
    if DESIGNS[name].has_curves:
        return [*supports(name, np.maximum(whole, whole.T)), *each]
    return each if name == "neighbours" else [np.eye(25), *each]


@pytest.mark.parametrize("name", sorted(set(FIXED_SUPPORTS) - {"mlp"}))
def test_direction_and_types_are_further_supports(name):
    ends, weights, types = typed_records()
    graph, x = pb.Graph.from_edges(ends, weights, 25, types=types), torch.randn(25, 3).double()
    edges = {"edge_weight": torch.tensor(weights), "edge_type": torch.tensor(types)}
    for directed in (False, True, "in", "out"):
        wanted = np.array(relation_supports(name, directed))
        found = pb.support_matrices(graph, DESIGNS[name], directed=directed)
        assert_allclose([matrix @ np.eye(25) for matrix in found], wanted, atol=1e-9)
        layer = pb.nn.SpectralConv(3, 4, DESIGNS[name], directed=directed, edge_types=2).double()
        for part in layer.parts:
            part.reset_parameters()
        total = np.einsum("sij,jc,sco->io", wanted, x, layer.weight.detach())
        assert_allclose(layer(x, torch.tensor(ends), **edges).detach(), total, atol=1e-5)
    pools = dense.projectors(dense.laplacian(graph.adjacency.toarray()))[1]
    profile = pb.profile(graph, DESIGNS[name], directed="out")
    assert_allclose(profile.gain, [dense.profile(pools, c)[2] for c in wanted], atol=1e-6)


@pytest.mark.parametrize("name", sorted(DESIGNS.keys() - {"bruna"}))
def test_the_module_answers_as_predict_does_with_direction_types_and_columns(name, tmp_path):
    ends, weights, types = map(torch.tensor, typed_records())
    named = {
        "edge_weight": weights.float(),
        "edge_type": 3 * types,
        "edge_attr": torch.rand(150, 2),
    }
    data = Data(torch.randn(25, 4), ends, y=torch.arange(25) % 3, **named)
    settings = {"directed": True, "edge_features": True, "epochs": 3, **SMALL}
    pb.train(data, {"m": DESIGNS[name]}, out=tmp_path, **settings)
    run = pb.load_run(tmp_path)
    found = run.model()(data.x, ends, **named).softmax(1).detach()
    assert_allclose(found, run.predict().iloc[:, 3:], atol=1e-4)
    assert_allclose(found, run.predict(data).iloc[:, 1:], atol=1e-4)
    assert not np.allclose(found, run.model()(data.x, ends.flip(0), **named).softmax(1).detach())
