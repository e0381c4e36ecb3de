"""When a call takes the kernels. Meta tensors stand in for a card's, and have no entries."""

import copy
from types import SimpleNamespace

import pytest
import torch
import torch_geometric.nn as pyg

import passband as pb
from passband.nn.inputs import payoff
from passband.nn.ops import card

SMALLEST = dict(payoff.SMALLEST_WORK)
EDGES = SMALLEST["cuda"] // 64


@pytest.fixture
def pays(monkeypatch):
    monkeypatch.setattr(card, "has_kernels", lambda tensor: True)

    def call(layer, edges, channels=64, dtype=torch.float32):
        x = torch.empty(1000, channels, dtype=dtype, device="meta")
        edge_index = torch.empty(2, edges, dtype=torch.long, device="meta")
        return payoff.pays(layer, [x, edge_index, None])

    return call


def test_the_work_must_be_large(pays):
    assert pays(pyg.GCNConv(64, 64), EDGES)
    assert not pays(pyg.GCNConv(64, 64), EDGES - 1)


def test_the_width_is_that_of_the_messages(pays):
    assert not pays(pyg.GCNConv(64, 32), EDGES)
    assert not pays(pyg.SAGEConv(32, 64), EDGES, 32)
    assert pays(pyg.GATConv(3, 8, heads=8), EDGES, 3)
    assert pays(pyg.LGConv(), EDGES)


def test_16_bits_are_left_to_pyg(pays):
    assert not pays(pyg.GCNConv(64, 64), EDGES, dtype=torch.bfloat16)


def test_a_small_graph_on_the_cpu_runs_pygs_code(monkeypatch):
    monkeypatch.setitem(payoff.SMALLEST_WORK, "cpu", SMALLEST["cpu"])
    slow, x = pyg.GraphSAGE(8, 8, 2), torch.randn(100, 8)
    fast = pb.nn.accelerate(copy.deepcopy(slow))
    small, large = torch.randint(100, (2, 300)), torch.randint(100, (2, 13_000))
    assert torch.equal(fast(x, small), slow(x, small))
    assert "the graph is small" in pb.nn.describe(fast)["convs.0"]
    torch.testing.assert_close(fast(x, large), slow(x, large))
    assert "sparse product" in pb.nn.describe(fast)["convs.0"]


def test_a_sparse_matrix_counts_its_entries(monkeypatch):
    monkeypatch.setitem(payoff.SMALLEST_WORK, "cpu", 10 * 64)
    for nodes in (4, 5):
        arguments = torch.empty(nodes, 64), torch.eye(nodes).to_sparse()
        assert payoff.pays(pyg.LGConv(), arguments) == (nodes == 5)


def test_a_cards_kernels_run_only_on_request(monkeypatch):
    on_card = SimpleNamespace(is_cuda=True, device="cuda")
    monkeypatch.setattr(card, "_works", lambda device: True)
    monkeypatch.delenv("PASSBAND_TRITON", raising=False)
    assert not card.has_kernels(on_card)
    monkeypatch.setenv("PASSBAND_TRITON", "1")
    assert card.has_kernels(on_card)


def test_a_triton_that_cannot_run_is_reported(monkeypatch):
    pytest.importorskip("triton", "3.6")

    def fail(*_):
        raise RuntimeError("no C compiler")

    monkeypatch.setattr(card, "write", fail)
    with pytest.warns(UserWarning, match="no C compiler"):
        assert not card._works.__wrapped__(torch.device("cpu"))
