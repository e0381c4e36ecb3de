import gc
import weakref

import pytest
import torch
import torch_geometric.nn as pyg
from graphs import NODES, edges, features, symmetric_weights, to_dense
from torch.testing import assert_close
from torch_geometric.data import Batch, Data

import passband as pb
from passband.nn.inputs import cache, lambda_max, matrices
from passband.nn.inputs.edges import read_edges
from passband.nn.ops.pattern import Matrix

pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture
def layers():
    ours, theirs = pb.nn.GCNConv(8, 8).double(), pyg.GCNConv(8, 8).double()
    ours.load_state_dict(theirs.state_dict())
    ours.prefers_pyg = lambda *_: False  # PyG's code would not use the cache.
    return ours, theirs


def counted(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(1) or real(*arguments))
    return calls


@pytest.mark.parametrize("view", [lambda t: t, lambda t: t.data, lambda t: t.numpy()])
@pytest.mark.parametrize("nodes", [NODES, 9000])
@pytest.mark.usefixtures("two_threads")
def test_a_change_in_place_is_seen(layers, view, nodes):
    x, edge_index = features(nodes, 8), edges("directed", nodes, 5 * nodes)
    weights = symmetric_weights(edge_index)
    for tensor, place, value in [(weights, 3, 9.0), (edge_index, (1, -1), nodes - 1)]:
        layers[0](x, edge_index, weights)
        view(tensor)[place] = value
        assert_close(*(layer(x, edge_index, weights) for layer in layers))


def test_a_change_to_a_sparse_matrix_is_seen(layers):
    x, matrix = features(NODES, 8), to_dense(edges("directed")).to_sparse_csr()
    for array in (matrix.values().numpy(), matrix.col_indices().numpy()):
        layers[0](x, matrix)
        array[-1] = NODES - 1
        assert_close(*(layer(x, matrix) for layer in layers))


@pytest.mark.parametrize("nodes", [NODES, 9000])
@pytest.mark.usefixtures("two_threads")
def test_an_index_that_differs_only_past_32_bits_is_refused(layers, nodes):
    x, edge_index = features(nodes, 8), edges("directed", nodes, 5 * nodes)
    layers[0](x, edge_index)
    edge_index[0, 0] += 2**32
    with pytest.raises(pb.PassbandError, match="out of range"):
        layers[0](x, edge_index)


def test_the_backward_pass_uses_the_graph_of_its_forward_pass(layers):
    x, edge_index = features(NODES, 8), edges("directed")
    outputs = [
        layer(x, graph)
        for layer, graph in zip(layers, [edge_index, edge_index.clone()], strict=True)
    ]
    edge_index.fill_(10**9)
    pb.nn.clear_cache()
    assert_close(*(torch.autograd.grad(out.square().sum(), x) for out in outputs))


def test_the_same_edges_with_more_nodes_or_another_dtype(layers):
    for nodes, dtype in [(NODES, torch.float32), (NODES, torch.float64), (20, torch.float64)]:
        x = features(nodes, 8, dtype=dtype)
        assert_close(*(layer.to(dtype)(x, edges()) for layer in layers))


def test_normalization_and_lambda_max_are_computed_once(monkeypatch):
    normalized = counted(monkeypatch, matrices, "_laplacian")
    solved = counted(monkeypatch, lambda_max, "member_lambda_max")
    for _ in range(3):
        layer = pb.nn.SpectralConv(8, 8, "chebnet").double()
        layer(features(NODES, 8), edges(), symmetric_weights(edges())).sum().backward()
    assert len(normalized) == len(solved) == 1


def test_lambda_max_follows_a_graph_from_batch_to_batch(monkeypatch):
    solved = counted(monkeypatch, lambda_max, "member_lambda_max")
    layer = pb.nn.SpectralConv(8, 8, "chebnet").double()
    graphs = [Data(features(NODES, 8), edges(seed=seed)) for seed in range(3)]
    first, second = (
        layer(batch.x, batch.edge_index, batch=batch.batch).view(3, NODES, 8)
        for batch in map(Batch.from_data_list, (graphs, graphs[::-1]))
    )
    assert_close(first, second.flip(0))
    assert len(solved) == 1


def test_graphs_that_are_gone_are_let_go(layers):
    x, kept = features(NODES, 8), edges()
    layers[0](x, kept)
    first = cache._graphs[0]
    gc.disable()
    try:
        layers[0](x, edges(seed=99)).sum().backward()
        pattern = weakref.ref(cache._graphs[-1].pattern.sources)
        for seed in range(1, 20):
            layers[0](x, edges(seed=seed))
        assert pattern() is None
    finally:
        gc.enable()
    assert cache._graphs[0] is first
    assert len(cache._graphs) <= 4


def test_the_cache_keeps_to_its_size(layers, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 20_000)
    graphs = [edges(seed=seed) for seed in range(20)]
    for edge_index in graphs:
        for _ in range(5):
            layers[0](features(NODES, 8), edge_index, torch.rand(edge_index.shape[1]).double())
    assert 0 < sum(graph.nbytes for graph in cache._graphs) <= 20_000


@pytest.mark.parametrize("dtype", [torch.int64, torch.int32, torch.int16])
def test_graphs_that_differ_in_any_one_index_are_told_apart(dtype):
    like, first = torch.empty(NODES), edges("directed", NODES, 30).to(dtype)
    graphs = [first.clone() for _ in range(first.numel())]
    for place, graph in enumerate(graphs):
        graph.view(-1)[place] = (graph.view(-1)[place] + 1) % NODES
    for graph in graphs + graphs:
        pattern = read_edges(graph, None, like).graph.pattern
        assert [pattern.sources.tolist(), pattern.targets.tolist()] == graph.tolist()
    assert len(cache._graphs) == len(graphs)


@pytest.mark.parametrize("index", [-1, -(2**63), 2**63 - 1, 2**32, "count"])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("row", [0, 1])
def test_each_end_is_checked_against_its_own_count(index, reverse, row):
    shape, edge_index = (5, 9), torch.zeros(2, 40, dtype=torch.long)
    count = shape[row == reverse]
    edge_index[row, 17] = count - 1
    read_edges(edge_index, None, torch.empty(0), shape, reverse)
    edge_index[row, 17] = count if index == "count" else index
    with pytest.raises(pb.PassbandError, match=f"out of range for {count} nodes"):
        read_edges(edge_index, None, torch.empty(0), shape, reverse)


@pytest.mark.parametrize("count", [0, 1, 7, 100])
@pytest.mark.parametrize("sorted_row", [0, 1, None])
def test_rows_are_a_stable_sort(count, sorted_row):
    edge_index = torch.randint(2, 11, (2, count))
    if sorted_row is not None:
        edge_index = edge_index[:, edge_index[sorted_row].argsort()]
    pattern = read_edges(edge_index, None, torch.empty(0), (13, 11)).graph.pattern
    matrix = Matrix(pattern, torch.rand(count))
    for each, (sources, targets) in (matrix, edge_index), (matrix.T, edge_index.flip(0)):
        (indptr, indices, _, values, _), order = each.csr, targets.argsort(stable=True)
        rows = range(each.pattern.shape[0] + 1)
        assert indptr.tolist() == [int((targets < row).sum()) for row in rows]
        assert indices.tolist() == sources[order].tolist()
        assert values[:, 0].tolist() == matrix.values[order].tolist()


def test_the_callers_tensors_stay_resizable(layers):
    edge_index = edges()
    weights = symmetric_weights(edge_index)
    for _ in range(2):
        layers[0](features(NODES, 8), edge_index, weights)
    assert edge_index.untyped_storage().resizable()
    assert weights.untyped_storage().resizable()
