"""The model stays as it was, and what cannot be measured is named."""

import copy
import random

import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from graphs import NODES, edges, randomized
from jacobians import Chain, adjacency, assert_gain
from numpy.testing import assert_allclose
from torch.nn.functional import dropout
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader import DataLoader

import passband as pb


class Untidy(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.last = pyg.GCNConv(4, 3, cached=True), pyg.SGConv(3, 2, cached=True)
        self.norm, self.seen, self.calls = torch.nn.BatchNorm1d(3), [], torch.zeros(())
        self.fail_at = None

    def forward(self, x, edge_index):
        self.calls += 1
        self.last.lin.bias.data += 1
        self.hidden = self.norm(self.conv(x.mul_(2), edge_index))
        self.seen.append(random.random() + np.random.rand() + torch.rand(()))  # noqa: NPY002
        if self.fail_at is not None and self.fail_at(x):
            raise KeyboardInterrupt
        return self.last(self.hidden, edge_index)


def state_of(model):
    own = [(k, id(v)) for module in model.modules() for k, v in vars(module).items()]
    sizes = [
        len(v) for m in model.modules() for v in vars(m).values() if isinstance(v, dict | list)
    ]
    flags = [(m.training, [p.requires_grad for p in m.parameters()]) for m in model.modules()]
    values = [*model.state_dict().values(), model.calls, model.conv.bias.grad]
    generators = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    return own, sizes, flags, [v.tolist() for v in (*values, torch.get_rng_state())], generators


@pytest.mark.parametrize("method", ["exact", "estimate", "interrupted"])
def test_nothing_is_left_behind(method, small):
    x, edge_index, _ = small
    model, given = randomized(Untidy()), x.clone()
    model(x.clone(), edges(seed=5)).sum().backward()
    model.last.eval().requires_grad_(False)
    model.conv.register_forward_hook(lambda *_: None)
    model.conv.bias.register_hook(lambda _: pytest.fail("a parameter got a gradient"))
    model.fail_at = lambda h: method == "interrupted" and h.requires_grad
    before = state_of(model)
    if method == "interrupted":
        with pytest.raises(KeyboardInterrupt):
            pb.probe(model, x, edge_index)
    else:
        assert not pb.probe(
            model, DataLoader([Data(x, edge_index)], shuffle=True), method=method
        ).skipped
    assert state_of(model) == before
    assert torch.equal(x, given)


def test_a_cached_layer_follows_the_probed_graph(small):
    x, edge_index, matrix = small
    cached, plain = randomized(pyg.GCNConv(4, 3, cached=True)), pyg.GCNConv(4, 3).double()
    plain.load_state_dict(cached.state_dict())
    cached(x, edges(seed=5))
    assert_gain(pb.probe(cached, x, edge_index).overall, lambda h: plain(h, edge_index), x, matrix)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_frozen_and_without_gradients(mode, small):
    x, edge_index, matrix = small
    model = randomized(pyg.GAT(4, 3, 2)).requires_grad_(False)
    with mode():
        found = pb.probe(model, x.clone(), edge_index.clone())
        assert not torch.is_grad_enabled()
    assert_gain(found.overall, lambda h: model(h, edge_index), x, matrix)


def two_layers(between):
    return randomized(Chain(pyg.GCNConv(4, 3), pyg.GCNConv(3, 2), between=between))


@pytest.mark.parametrize(
    ("between", "cause"),
    [
        (lambda h: h.detach(), "no gradient"),
        (lambda h: h + h.detach().flip(0), "misses part"),
        (lambda h: h + 0.3 * torch.from_numpy(h.detach().numpy() ** 2), "misses part"),
        (lambda h: checkpoint(torch.tanh, h, use_reentrant=True), "autograd fails"),
        (lambda h: (h * 0).sqrt(), "NaN"),
    ],
)
def test_a_path_that_autograd_cannot_follow_is_named(between, cause, small):
    x, edge_index, matrix = small
    model = two_layers(between)
    with pytest.warns(UserWarning, match=cause):
        found = pb.probe(model, x, edge_index)
    assert found.overall is None
    assert set(found.skipped) == {"up to convs.1", "whole model"}
    assert_gain(found.layers["convs.1"], lambda h: model.convs[1](h, edge_index), x[:, :3], matrix)
    assert "Not measured" in found._repr_html_()


def test_ties_at_the_input_are_no_fault():
    x, edge_index = torch.randint(2, (NODES, 30)).float(), edges()
    model = pyg.GraphSAGE(30, 8, 3, aggr="max")
    found = pb.probe(model, x, edge_index)
    matrix = adjacency(edge_index, NODES)
    assert_gain(found.overall, lambda h: model(h, edge_index), x, matrix, tolerance=1e-5)


@pytest.mark.parametrize(
    "between",
    [dropout, lambda h: h * torch.tensor(np.random.default_rng().choice([0.0, 2.0], h.shape))],
)
def test_randomness_in_eval_mode_is_averaged_and_named(between, small):
    x, edge_index, _ = small
    model = two_layers(between)
    with pytest.warns(UserWarning, match="stays random in eval mode, from convs.1 on"):
        found = pb.probe(model, x, edge_index, bands=5)
    draws = []
    for mask in 2.0 * torch.randint(2, (40, NODES, 3)):
        model.between = mask.mul
        draws.append(pb.probe(model, x, edge_index, bands=5, layers=[]).overall.gain)
    expected = np.sqrt(np.mean(np.square(draws), axis=0))
    assert found.method == "estimate"
    assert_allclose(found.overall.gain, expected, atol=0.25 * expected.max())


def test_integers_are_measured_from_their_embedding(small):
    _, edge_index, matrix = small

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.conv = torch.nn.Embedding(5, 4, max_norm=1), pyg.GCNConv(4, 4)

        def forward(self, x, edge_index):
            return self.rest(self.embed(x), edge_index)

        def rest(self, h, edge_index):
            return h + self.conv(h.tanh(), edge_index)

    model, x = Model().double(), torch.randint(5, (NODES,))
    before = copy.deepcopy(model.state_dict())
    found = pb.probe(model, x, edge_index)
    assert_close(model.state_dict(), before)
    assert "output of the module embed" in found.notes[0]
    assert_gain(found.overall, lambda h: model.rest(h, edge_index), model.embed(x), matrix)
    with pytest.warns(UserWarning, match="no embedding"):
        found = pb.probe(
            model, x, edge_index, forward=lambda i, e: model.rest(torch.eye(5)[i, :4].double(), e)
        )
    assert (found.overall, list(found.layers)) == (None, ["conv"])


@pytest.mark.parametrize("ratio", [0.5, NODES])
def test_layers_after_pooling_are_named_and_depths_measured(ratio, small):
    x, edge_index, matrix = small

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = pyg.GCNConv(4, 3), pyg.GCNConv(3, 2)
            self.pool = pyg.TopKPooling(3, ratio)

        def forward(self, x, edge_index):
            return self.second(*self.pool(self.first(x, edge_index), edge_index)[:2])

    model = randomized(Model())
    found = pb.probe(model, x, edge_index)
    assert list(found.skipped) == ["second"]
    assert "node set has changed" in found.skipped["second"]
    assert_gain(found.depths["second"], lambda h: model(h, edge_index), x, matrix)


def test_checkpointed_and_scripted_models(small):
    x, edge_index, matrix = small
    model = randomized(pyg.GCN(4, 3, 2, dropout=0.5))
    again = pb.probe(
        model,
        x,
        edge_index,
        forward=lambda *a: checkpoint(model, *a, use_reentrant=False),
        layers=[],
    )
    scripted = torch.jit.script(model)
    whole = pb.probe(scripted, x, edge_index)
    assert scripted.training
    model.eval()
    for found in (again, whole):
        assert_gain(found.overall, lambda h: model(h, edge_index), x, matrix)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, x, e: pb.probe(m.forward, x, e), "must be a torch module"),
        (lambda m, x, e: pb.probe(torch.nn.Linear(4, 2), x), "graph="),
        (lambda m, x, e: pb.probe(m, x[:5], e), "outside 0 to 4"),
        (lambda m, x, e: pb.probe(m, x * np.nan, e), "NaN"),
        (lambda m, x, e: pb.probe(m, x, e, -torch.ones(e.shape[1])), "not negative"),
        (lambda m, x, e: pb.probe(m, x, e, graph=pb.ring(5)), "has 5 nodes"),
        (lambda m, x, e: pb.probe(m, x, e, labels=[1, 2]), "labels have shape"),
        (lambda m, x, e: pb.probe(m, x, e, layers=["conv.0"]), "did you mean 'convs.0'"),
        (lambda m, x, e: pb.probe(m, x, e, method="quick"), "unknown method"),
        (lambda m, x, e: pb.probe(m, x, e, tolerance=2), "tolerance"),
        (lambda m, x, e: pb.probe(m, DataLoader([])), "empty"),
        (lambda m, x, e: pb.probe(m, HeteroData()), "which the data lacks"),
        (lambda m, x, e: pb.probe(m, Data(edge_index=e)), "takes 'x'"),
        (lambda m, x, e: pb.probe(pyg.GCNConv(-1, 2), x, e), "no weights yet"),
    ],
)
def test_bad_input(call, message, small):
    with pytest.raises(pb.PassbandError, match=message):
        call(pyg.GCN(4, 3, 2).double(), *small[:2])
