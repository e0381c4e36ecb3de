"""The drop-in layers against PyG's.

Kernels compile anew for each width and dtype, which takes seconds. So tests share a few widths (1,
3 and 8 channels, and 2 heads of 4) unless the width is what they are about.
"""

import pytest
import torch
import torch_geometric.nn as pyg
from graphs import KINDS, NODES, assert_same, edges, features, randomized, to_dense
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks

import passband as pb

REVERSED = {"flow": "target_to_source"}


def twins(name, *arguments, **options):
    def build(library):
        given = [argument() if callable(argument) else argument for argument in arguments]
        return getattr(library, name)(*given, **options).double()

    ours, theirs = build(pb.nn), randomized(build(pyg))
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def compare(layers, *arguments, tolerance=1e-9, **keywords):
    flat = [t for a in [*arguments, *keywords.values()] for t in (a if type(a) is tuple else [a])]
    inputs = [t for t in flat if getattr(t, "requires_grad", False)]
    outputs = []
    for layer in layers:
        torch.manual_seed(1)
        outputs.append(layer(*arguments, **keywords))
    assert_same(*outputs, *([*inputs, *layer.parameters()] for layer in layers), tolerance)


def weights_for(edge_index, learned=True):
    return (0.5 + torch.rand(edge_index.shape[1]).double()).requires_grad_(learned)


def network():
    return torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh(), torch.nn.Linear(8, 3))


WEIGHTED = [
    ("GCNConv", (8, 8), {}),
    ("GCNConv", (3, 8), {"add_self_loops": False, "bias": False}),
    ("GCNConv", (8, 3), {"normalize": False}),
    ("GCNConv", (8, 8), REVERSED),
    ("ChebConv", (8, 8, 5), {}),
    ("ChebConv", (8, 3, 2), {"normalization": "rw"}),
    ("ChebConv", (3, 8, 4), REVERSED),
    ("ChebConv", (1, 8, 3), {"bias": False}),
    ("ChebConv", (8, 8, 1), {}),
    ("APPNP", (4, 0.2), {}),
    ("APPNP", (1, 0.0), {"normalize": False, **REVERSED}),
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("name", "arguments", "options"), WEIGHTED)
def test_weighted_layers_match_pyg(backend, kind, name, arguments, options):
    layers, edge_index = twins(name, *arguments, **options), edges(kind)
    x = features(NODES, 8 if name == "APPNP" else arguments[0])
    compare(layers, x, edge_index)
    compare(
        layers, x.detach() if name != "APPNP" else x, edge_index, weights_for(edge_index, False)
    )
    compare(layers, x, edge_index, weights_for(edge_index))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("options", [{}, {"eps": 0.3, "train_eps": True}, {"eps": -1, **REVERSED}])
@pytest.mark.parametrize("make", [network, lambda: network()[::-1][:2], lambda: pyg.Linear(8, 3)])
def test_gin_matches_pyg(backend, kind, options, make):
    compare(twins("GINConv", make, **options), features(NODES, 8), edges(kind))


@pytest.mark.parametrize("hooked", ["", "0"])
def test_gin_calls_a_narrowing_network_that_has_hooks(hooked):
    layers = twins("GINConv", lambda: network()[::-1][:2])
    for layer in layers:
        module = layer.nn[0] if hooked else layer.nn
        module.register_forward_pre_hook(lambda _, inputs: inputs[0].square())
    compare(layers, features(NODES, 8), edges())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"concat": False, "residual": True, "negative_slope": 0.5},
        {"add_self_loops": False, "bias": False},
        {"dropout": 0.4, **REVERSED},
        {"edge_dim": 3},
        {"edge_dim": 3, "fill_value": 0.5, "dropout": 0.4},
        {"edge_dim": 3, "add_self_loops": False, **REVERSED},
    ],
)
def test_gat_matches_pyg(backend, kind, options):
    layers, edge_index = twins("GATConv", 5, 4, heads=2, **options), edges(kind)
    compare(layers, features(NODES, 5), edge_index, features(edge_index.shape[1], 3))


@pytest.mark.parametrize("kind", ["looped", "undirected"])
@pytest.mark.parametrize("options", [{}, {"dropout": 0.3, **REVERSED}])
def test_gat_returns_the_attention_of_pyg(backend, kind, options):
    layers, x, found = twins("GATConv", 5, 4, heads=2, **options), features(NODES, 5), []
    for layer in layers:
        torch.manual_seed(1)
        out, (listed, weights) = layer(x, edges(kind), return_attention_weights=True)
        found.append((listed, torch.cat([out.flatten(), weights.flatten()])))
    assert_close(found[0][0], found[1][0])
    assert_same(found[0][1], found[1][1], *([x, *layer.parameters()] for layer in layers))


def test_gat_survives_huge_scores(backend):
    compare(twins("GATConv", 5, 4, heads=2), 1e4 * features(NODES, 5), edges(), tolerance=1e-5)


def test_bipartite_graphs_match_pyg(backend):
    edge_index = torch.stack([torch.randint(9, (25,)), torch.randint(5, (25,))])
    gat = twins("GATConv", (5, 3), 4, heads=2, residual=True)
    compare(gat, (features(9, 5), features(5, 3)), edge_index)
    compare(gat, (features(9, 5), None), edge_index, size=(9, 5))
    gin = twins("GINConv", network, train_eps=True)
    compare(gin, (features(9, 8), features(5, 8)), edge_index)
    compare(gin, (features(9, 8), None), edge_index, size=(9, 5))
    compare(gin, (features(9, 8), None), edge_index)
    for layers in (twins("GINConv", network, **REVERSED), twins("GATConv", 8, 4, **REVERSED)):
        compare(layers, (features(9, 8), features(9, 8)), edge_index)


def test_a_subclass_with_its_own_message_is_followed():
    def message(self, x_j, edge_weight):
        return edge_weight[:, None] * x_j.tanh()

    ours, theirs = twins("GCNConv", 8, 8)
    for layer in (ours, theirs):
        layer.__class__ = type("Mine", (type(layer),), {"message": message})
    compare((ours, theirs), features(NODES, 8), edges())


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("GCNConv", (8, 8)), ("ChebConv", (8, 8, 3)), ("GINConv", (network,)), ("GATConv", (8, 8))],
)
def test_explainers_can_mask_edges(name, arguments):
    layers, x, mask = twins(name, *arguments), features(NODES, 8), features(edges().shape[1])
    for layer in layers:
        set_masks(layer, mask, edges())
    assert_same(*(layer(x, edges()) for layer in layers), [x, mask])
    for layer in layers:
        clear_masks(layer)
    compare(layers, x, edges())


@pytest.mark.parametrize("normalization", ["sym", "rw", None])
def test_cheb_takes_lambda_max_for_each_graph(backend, normalization):
    graphs = [Data(edge_index=edges(kind), num_nodes=NODES) for kind in KINDS]
    batch, layers = Batch.from_data_list(graphs), twins("ChebConv", 8, 8, 3, normalization)
    x, each = features(batch.num_nodes, 8), (2 + torch.rand(len(graphs)).double()).requires_grad_()
    for lambda_max in (2.5, each.detach(), each):
        compare(layers, x, batch.edge_index, batch=batch.batch, lambda_max=lambda_max)


def test_unnormalized_cheb_treats_each_graph_as_if_alone(backend):
    graphs = [Data(features(NODES, 8), edges(kind)) for kind in ("directed", "star", "empty")]
    batch, (ours, theirs) = Batch.from_data_list(graphs), twins("ChebConv", 8, 8, 3, None)
    compare((ours, theirs), graphs[0].x, graphs[0].edge_index, weights_for(graphs[0].edge_index))
    alone = [theirs(graph.x, graph.edge_index) for graph in graphs[:2]]
    alone.append(theirs(graphs[2].x, graphs[2].edge_index, lambda_max=1.0))
    assert_close(ours(batch.x, batch.edge_index, batch=batch.batch), torch.cat(alone))
    ours.register_propagate_forward_hook(lambda *_: None)
    assert_close(ours(batch.x, batch.edge_index, batch=batch.batch), torch.cat(alone))


@pytest.mark.parametrize("hooked", [False, True])
def test_improved_and_cached_do_what_they_say(hooked):
    ours, theirs = twins("GCNConv", 8, 8, improved=True, cached=True)
    theirs.cached, x = False, features(NODES, 8)
    if hooked:
        ours.register_propagate_forward_hook(lambda *_: None)
    for edge_index in (edges("looped"), edges("star")):
        ones = torch.ones(edge_index.shape[1]).double()
        assert_close(ours(x, edge_index), theirs(x, edge_index, ones))


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc])
@pytest.mark.parametrize("name", ["GCNConv", "ChebConv", "GINConv", "GATConv"])
def test_a_sparse_matrix_is_the_transposed_adjacency(backend, layout, name):
    arguments = {"ChebConv": (8, 8, 3), "GINConv": (network,)}.get(name, (8, 8))
    (ours, theirs), edge_index, x = twins(name, *arguments), edges("looped"), features(NODES, 8)
    weights = [weights_for(edge_index)] if name in ("GCNConv", "ChebConv") else []
    matrix = to_dense(edge_index, *weights).to_sparse(layout=layout)
    assert_same(ours(x, matrix), theirs(x, edge_index, *weights), [x, *weights])


def test_gin_multiplies_by_a_sparse_matrixs_values():
    matrix = to_dense(edges("looped"), weights_for(edges("looped"), False)).to_sparse_csr()
    compare(twins("GINConv", network), features(NODES, 8), matrix)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("GCNConv", (8, 8)), ("ChebConv", (8, 8, 3)), ("GINConv", (network,)), ("APPNP", (2, 0.1))],
)
def test_several_signals_on_one_graph(backend, name, arguments):
    (ours, theirs), x = twins(name, *arguments), features(2, NODES, 8)
    compare((ours, theirs), x, edges("looped"))
    ours.node_dim = 0
    assert_close(ours(x.transpose(0, 1), edges()), theirs(x, edges()).transpose(0, 1))


@pytest.mark.parametrize(
    "convert",
    [lambda e: e.int(), lambda e: e.T.contiguous().T, lambda e: EdgeIndex(e, sparse_size=(13, 13))],
)
def test_other_forms_of_edge_index(convert):
    x = features(NODES, 8)
    for ours, theirs in (twins("GCNConv", 8, 8), twins("GATConv", 8, 8), twins("GINConv", network)):
        assert_close(ours(x, convert(edges("looped"))), theirs(x, edges("looped")))


@pytest.mark.parametrize(
    ("name", "arguments"), [("GCNConv", (-1, 8)), ("ChebConv", (-1, 8, 2)), ("GATConv", (-1, 8))]
)
def test_a_seed_gives_pygs_weights_even_for_a_lazy_layer(name, arguments):
    x, outputs = torch.randn(NODES, 3).double(), []
    for library in (pb.nn, pyg):
        torch.manual_seed(3)
        outputs.append(getattr(library, name)(*arguments).double()(x, edges()))
    assert_close(*outputs)


def test_no_nodes(backend):
    x, none = features(0, 8), edges("empty")
    for name, *arguments in [("GCNConv", 8, 8), ("ChebConv", 8, 8, 3), ("GATConv", 8, 8)]:
        out = twins(name, *arguments)[0](x, none)
        assert out.shape == torch.autograd.grad(out.sum(), x)[0].shape == (0, 8)


def test_a_weight_of_zero_has_a_finite_gradient():
    weights = torch.zeros(edges().shape[1]).double().requires_grad_()
    pb.nn.ChebConv(8, 8, 3).double()(features(NODES, 8), edges(), weights).sum().backward()
    assert weights.grad.isfinite().all()


@given(
    st.integers(1, 9).flatmap(
        lambda n: st.tuples(st.just(n), st.lists(st.tuples(*[st.integers(0, n - 1)] * 2)))
    )
)
def test_any_edge_list_matches_pyg(graph):
    nodes, pairs = graph
    edge_index, x = torch.tensor(pairs).long().reshape(-1, 2).T, features(nodes, 8)
    compare(twins("GCNConv", 8, 8), x, edge_index, weights_for(edge_index))
    compare(twins("ChebConv", 8, 8, 4), x, edge_index)
    compare(twins("GINConv", network), x, edge_index)
    compare(twins("GATConv", 8, 4, heads=2), x, edge_index)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("GCNConv", (100, 100)),
        ("ChebConv", (64, 64, 5)),
        ("ChebConv", (16, 100, 3)),
        ("ChebConv", (100, 16, 3)),
        ("GATConv", (64, 8, 8)),
        ("GATConv", (64, 100, 2)),
        ("GATConv", (64, 8, 16)),
        ("GATConv", (64, 5, 3)),
        ("APPNP", (3, 0.1)),
    ],
)
@pytest.mark.usefixtures("two_threads")
def test_float32_on_several_threads_with_recycled_memory(name, arguments):
    layers = [layer.float() for layer in twins(name, *arguments)]
    edge_index = edges("duplicated", 9001, 40_000)
    x = features(9001, 100 if name == "APPNP" else arguments[0], dtype=torch.float32)
    outputs = [layer(x, edge_index) for layer in layers]
    direction = torch.randn_like(outputs[0])
    found, wanted = (
        [out, *torch.autograd.grad(out, [x, *layer.parameters()], direction)]
        for out, layer in zip(outputs, layers, strict=True)
    )
    for a, b in zip(found, wanted, strict=True):
        assert (a - b).norm() <= 1e-5 * b.norm()
