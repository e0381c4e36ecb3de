import copy
import pickle

import pytest
import torch
import torch_geometric.nn as pyg
from graphs import NODES, assert_same, edges, features, randomized, to_dense
from torch.nn.utils import prune
from torch.testing import assert_close
from torch_geometric.explain.algorithm.utils import set_masks

import passband as pb


def pair(model):
    return pb.nn.accelerate(copy.deepcopy(randomized(model))), model


@pytest.mark.parametrize("kind", [pyg.GCN, pyg.GIN, pyg.GAT])
def test_stock_models_keep_their_output_and_their_parameters(kind, monkeypatch):
    model, x = randomized(kind(8, 8, 2, dropout=0.3)), features(NODES, 8)
    parameters, state = list(model.parameters()), list(model.state_dict())
    torch.manual_seed(1)
    before = model(x, edges("looped"))
    assert pb.nn.accelerate(model) is model
    assert all(a is b for a, b in zip(parameters, model.parameters(), strict=True))
    assert list(model.state_dict()) == state
    for conv in model.convs:
        monkeypatch.setattr(conv, "propagate", None)
    torch.manual_seed(1)
    assert_same(model(x, edges("looped")), before, [x, *parameters])


@pytest.mark.parametrize("kind", [pyg.GCN, pyg.GIN, pyg.GAT])
def test_a_swapped_model_can_be_pickled(kind):
    (fast, slow), x = pair(kind(8, 8, 2)), features(NODES, 8)
    again = pickle.loads(pickle.dumps(fast))
    assert type(again.convs[0]) is type(fast.convs[0]) is not type(slow.convs[0])
    assert_close(again(x, edges()), slow(x, edges()))


def test_integers_still_work_where_pyg_takes_them():
    fast, slow = pair(pyg.GINConv(torch.nn.Linear(8, 8)))
    x = torch.randint(5, (NODES, 8))
    assert_close(fast(x, edges()), slow(x, edges()))
    (fast, slow), weights = pair(pyg.GCNConv(8, 8, normalize=False)), edges()[0]
    assert_close(fast(x.double(), edges(), weights), slow(x.double(), edges(), weights))


def test_a_bare_layer_is_swapped_and_twice_is_harmless():
    assert type(pb.nn.accelerate(pb.nn.accelerate(pyg.ChebConv(8, 8, 2)))) is pb.nn.ChebConv


def test_it_reports_what_it_leaves_alone():
    class Mine(pyg.GCNConv):
        pass

    patched = pyg.GCNConv(8, 8)
    patched.message = lambda x_j, edge_weight: -x_j
    reasons = {
        "cached=True": pyg.GCNConv(8, 8, cached=True),
        "improved=True": pyg.GCNConv(8, 8, improved=True),
        "normalization=None": pyg.ChebConv(8, 8, 2, None),
        "aggr='max'": pyg.GINConv(torch.nn.Identity(), aggr="max"),
        "no SAGEConv": pyg.SAGEConv(8, 8),
        "subclass": Mine(8, 8),
        "message has been replaced": patched,
    }
    model = torch.nn.ModuleList([*reasons.values(), pyg.GATConv(8, 8)])
    kinds = [type(layer) for layer in model]
    with pytest.warns(UserWarning, match=r"(?s)0: with cached=True.*4: passband has no SAGEConv"):
        pb.nn.accelerate(model)
    assert [type(layer) for layer in model] == [*kinds[:-1], pb.nn.GATConv]
    found = pb.nn.left_alone(model).values()
    assert all(words in reason for words, reason in zip(reasons, found, strict=True))


@pytest.mark.parametrize("kind", ["directed", "looped"])
@pytest.mark.parametrize("layer", [pyg.GCNConv(8, 8), pyg.GATConv(8, 8), pyg.APPNP(2, 0.1)])
def test_sparse_input_gives_pygs_result_even_with_doubled_loops(kind, layer):
    (fast, slow), x = pair(layer), features(NODES, 8)
    for layout in (torch.sparse_csr, torch.sparse_coo):
        matrix = to_dense(edges(kind)).to_sparse(layout=layout)
        assert_close(fast(x, matrix), slow(x, matrix))


LAYERS = [
    pyg.GCNConv(8, 8),
    pyg.ChebConv(8, 8, 3),
    pyg.GATConv(8, 8),
    pyg.GINConv(torch.nn.Linear(8, 8)),
    pyg.APPNP(2, 0.1),
]


@pytest.mark.parametrize("layer", LAYERS)
def test_message_hooks_still_work(layer):
    layers, x = pair(copy.deepcopy(layer)), features(NODES, 8)
    for each in layers:
        each.register_message_forward_hook(lambda module, inputs, out: 3 * out)
    assert_close(layers[0](x, edges()), layers[1](x, edges()))


@pytest.mark.parametrize("layer", LAYERS)
def test_torch_func_and_tracing_still_work(layer):
    (fast, slow), x, edge_index = pair(copy.deepcopy(layer)), features(NODES, 8).detach(), edges()
    found, wanted = (
        torch.func.jvp(lambda x, f=f: f(x, edge_index), (x,), (x,)) for f in (fast, slow)
    )
    assert_close(found, wanted)
    traced = torch.jit.trace(fast, (x, edge_index))
    assert_close(traced(2 * x, edge_index), slow(2 * x, edge_index))


def test_explainers_edge_masks_still_work():
    models, x, mask = pair(pyg.GCN(8, 8, 2)), features(NODES, 8), features(edges().shape[1])
    for model in models:
        set_masks(model, mask, edges())
    assert_same(*(model(x, edges()) for model in models), [x, mask])


@pytest.mark.parametrize("layer", LAYERS[:3])
def test_pruned_weights_are_followed(layer):
    layers, x = pair(copy.deepcopy(layer)), features(NODES, 8)
    for each in layers:
        linear = each.lins[1] if hasattr(each, "lins") else each.lin
        prune.l1_unstructured(linear, "weight", 0.5)
        linear.weight_orig.data *= 2
    assert_close(layers[0](x, edges()), layers[1](x, edges()))


def test_a_heterogeneous_model_is_swapped_too():
    kinds = [("a", "to", "b"), ("b", "to", "a")]
    model = pyg.to_hetero(pyg.GAT(8, 8, 2, add_self_loops=False), (["a", "b"], kinds))
    (fast, slow), x = pair(model), {"a": features(NODES, 8), "b": features(NODES + 2, 8)}
    edge_index = {kinds[0]: edges("directed"), kinds[1]: edges("looped")}
    assert any(type(layer) is pb.nn.GATConv for layer in fast.modules())
    assert_close(fast(x, edge_index), slow(x, edge_index))
