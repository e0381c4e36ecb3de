"""Layers on a CUDA card: when they take the kernels, and that the result is always PyG's."""

import copy

import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close

import passband as pb
from benchmarks.catalog import CASES
from passband.nn.inputs import cache, payoff
from passband.nn.ops import card

NODES, EDGES, CHANNELS = 2000, 60_000, 64
NAMES = ["GCNConv", "GATConv", "ChebConv", "SAGEConv", "GATv2Conv", "TransformerConv"]

pytestmark = pytest.mark.usefixtures("on_card")


@pytest.fixture(params=NAMES)
def case(request):
    """PyG's layer, the same one accelerated, features, and a graph with hubs."""
    pb.nn.clear_cache()
    example = CASES[request.param](NODES, (torch.rand(2, EDGES) ** 3 * NODES).long(), CHANNELS)
    return example.layer, pb.nn.accelerate(copy.deepcopy(example.layer)), *example.arguments


def results(layer, x, edge_index):
    out = layer(x, edge_index)
    return out, *torch.autograd.grad(out.sin().sum(), [x, *layer.parameters()])


def test_float32_is_near_pygs_float64(case):
    slow, fast, x, edge_index = case
    expected = results(slow.double(), x.double(), edge_index)
    for found, wanted in zip(results(fast, x, edge_index), expected, strict=True):
        # Some gradients are zero but for rounding, such as that of the bias of attention's keys.
        assert (found - wanted).norm() < 1e-4 * max(wanted.norm(), 1)
    assert cache._graphs


@pytest.mark.parametrize("view", [lambda t: t, lambda t: t.data])
def test_a_change_in_place_is_seen(case, view):
    slow, fast, x, edge_index = case
    before = fast(x, edge_index)
    view(edge_index)[1, 7] = NODES - 1
    assert_close(fast(x, edge_index), slow(x, edge_index), atol=1e-4, rtol=1e-4)
    assert not torch.equal(fast(x, edge_index), before)


def test_small_work_runs_pygs_code(case, monkeypatch):
    slow, fast, x, edge_index = case
    monkeypatch.setitem(payoff.SMALLEST_WORK, "cuda", EDGES * CHANNELS + 1)
    assert_close(fast(x, edge_index), slow(x, edge_index), atol=1e-4, rtol=1e-4)
    assert not cache._graphs


def test_without_triton_pygs_code_runs(case, monkeypatch):
    slow, fast, x, edge_index = case
    monkeypatch.setattr(card, "find_spec", lambda name: None)
    monkeypatch.setattr(card, "_works", card._works.__wrapped__)
    assert_close(fast(x, edge_index), slow(x, edge_index), atol=1e-4, rtol=1e-4)
    assert not cache._graphs


@pytest.mark.parametrize("is_autocast", [False, True])
def test_16_bits_give_pygs_result(case, is_autocast):
    slow, fast, x, _ = case
    # With one edge into each node, the order of PyG's 16-bit sums makes no difference.
    edge_index = torch.stack([torch.randperm(NODES), torch.arange(NODES)])
    if not is_autocast:
        slow, fast, x = slow.half(), fast.half(), x.half()
    with torch.autocast("cuda", enabled=is_autocast):
        assert_close(fast(x, edge_index), slow(x, edge_index), atol=5e-3, rtol=5e-3)


@pytest.mark.parametrize("index", [-1, NODES, 2**32])
def test_an_index_out_of_range_is_named(index):
    x, edge_index = torch.randn(NODES, 8), torch.randint(NODES, (2, EDGES))
    layer = pb.nn.GCNConv(8, 8)
    layer(x, edge_index)
    edge_index[0, 5] = index
    with pytest.raises(pb.PassbandError, match="out of range"):
        layer(x, edge_index)


def test_a_cuda_graph_can_be_captured():
    x, edge_index = torch.randn(NODES, 8), torch.randint(NODES, (2, EDGES))
    layer, graph = (
        pb.nn.accelerate(pyg.SAGEConv(8, 8)).requires_grad_(False),
        torch.cuda.CUDAGraph(),
    )
    layer(x, edge_index)
    with torch.cuda.graph(graph):
        out = layer(x, edge_index)
    edge_index.random_(NODES)
    graph.replay()
    assert_close(out, layer(x, edge_index))


@pytest.mark.parametrize("design", ["gcn", "gin", "gat", "chebnet", "pagerank", "cayleynet"])
def test_a_spectral_layer_gives_the_result_of_the_cpu(design):
    ends = torch.randint(200, (2, 900))
    layer, edge_index = (
        pb.nn.SpectralConv(8, 8, design).double(),
        torch.cat([ends, ends.flip(0)], 1),
    )
    x = torch.randn(200, 8, dtype=torch.float64, requires_grad=True)
    found = results(layer, x, edge_index)
    with torch.device("cpu"):
        assert_close(found, results(layer.cpu(), x.cpu(), edge_index.cpu()), check_device=False)
