"""Every layer of PyG gives its own outputs and gradients after ``accelerate``."""

import copy
import random

import pytest
import torch
import torch_geometric.nn.conv as conv
from torch.testing import assert_close

import passband as pb
from benchmarks.catalog import CASES, UNAVAILABLE, tensors
from passband.nn.lazy import graphs, steps

NODES = 40
# These form messages for each edge, since theirs are no sum of a few products.
UNRECOGNIZED = {
    *("CGConv", "DNAConv", "EdgeConv", "FastRGCNConv", "FiLMConv", "GENConv", "HEATConv"),
    *("MeshCNNConv", "NNConv", "PNAConv", "PointGNNConv", "PointNetConv", "PointTransformerConv"),
    *("PPFConv", "ResGatedGraphConv", "RGATConv"),
}


@pytest.fixture(autouse=True)
def in_float64():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def results(layer, arguments, leaves):
    torch.manual_seed(1)
    random.seed(1)
    outputs = tensors(layer(*arguments))
    assert all(type(output) is torch.Tensor for output in outputs)
    loss = sum((output * torch.randn(output.shape)).sum() for output in outputs)
    learned = [*leaves, *(p for p in layer.parameters() if p.requires_grad)]
    return outputs, torch.autograd.grad(loss, learned, allow_unused=True) if learned else ()


@pytest.mark.parametrize("name", ["GCN2Conv", "GINEConv", "RGCNConv", "TransformerConv"])
def test_the_general_path_runs_on_a_cards_kernels(name, interpreted):
    example = CASES[name](6, torch.randint(6, (2, 20)), 8)
    slow, fast = example.layer, pb.nn.accelerate(copy.deepcopy(example.layer))
    assert_close(*(results(layer, example.arguments, example.leaves) for layer in (fast, slow)))
    assert "PyG" not in pb.nn.describe(fast)[""]


def test_the_catalog_has_every_layer():
    layers = {getattr(conv, name).__name__ for name in conv.__all__} - {"MessagePassing"}
    assert layers <= {name.split(",")[0] for name in CASES} | set(UNAVAILABLE)


@pytest.mark.parametrize("name", CASES)
def test_outputs_and_gradients_are_pygs(name, device, monkeypatch):
    # Directed, with loops and duplicates.
    edge_index = torch.cat([torch.randint(NODES, (2, 300)), torch.full((2, 2), NODES - 1)], 1)
    example = CASES[name](NODES, edge_index, 24)
    slow, fast = example.layer, pb.nn.accelerate(copy.deepcopy(example.layer))
    expected = results(slow, example.arguments, example.leaves)
    assert_close(results(fast, example.arguments, example.leaves), expected)

    account = " ".join(pb.nn.describe(fast).values())
    assert "PyG" not in account
    assert (steps.UNKNOWN in account) == (name in UNRECOGNIZED)
    assert name in UNRECOGNIZED or steps.STORED not in account

    # The second call finds the graph cached, and takes the kernels that large graphs take.
    monkeypatch.setattr(graphs, "WORTH_A_KERNEL", 0)
    assert_close(results(fast, example.arguments, example.leaves), expected)
    if example.csr_arguments:
        given = [a if a.layout is torch.strided else a.double() for a in example.csr_arguments]
        assert_close(*(results(layer, given, example.leaves) for layer in (fast, slow)))
