"""On a device without kernels the drop-in layers run PyG's code, and keep their own results."""

import copy

import pytest
import torch
import torch_geometric.nn as pyg
from graphs import NODES, edges, features, randomized, to_dense
from torch.nn import Linear, Sequential, Tanh

import passband as pb
from passband.nn.inputs import cache
from passband.nn.ops import launch

LAYERS = {
    "gcn": lambda library, **options: library.GCNConv(8, 3, **options),
    "cheb": lambda library, **options: library.ChebConv(8, 3, 3, **options),
    "gat": lambda library: library.GATConv(8, 3, heads=2),
    "gin": lambda library: library.GINConv(Sequential(Linear(8, 3), Tanh()), train_eps=True),
    "widening gin": lambda library: library.GINConv(Linear(8, 9), 0.3),
    "appnp": lambda library, **options: library.APPNP(3, 0.1, **options),
}


@pytest.fixture
def leave_the_cpu(monkeypatch):
    def leave():
        pb.nn.clear_cache()
        monkeypatch.setattr(launch, "has_kernels", lambda tensor: False)
        monkeypatch.setattr(launch, "launch", None)

    yield leave
    pb.nn.clear_cache()


@pytest.mark.parametrize("is_swapped", [False, True])
@pytest.mark.parametrize("name", LAYERS)
def test_the_result_is_pygs_to_the_last_bit(leave_the_cpu, name, is_swapped):
    theirs, x = randomized(LAYERS[name](pyg)), features(NODES, 8)
    ours = pb.nn.accelerate(copy.deepcopy(theirs)) if is_swapped else LAYERS[name](pb.nn).double()
    ours.load_state_dict(theirs.state_dict())
    leave_the_cpu()
    assert torch.equal(ours(x, edges("looped")), theirs(x, edges("looped")))
    assert not cache._graphs


@pytest.mark.parametrize("name", LAYERS)
def test_no_entry_of_a_tensor_is_read_that_pyg_would_not_read(name, monkeypatch):
    """Meta tensors have no entries. PyG's own code stands in, since it reads some."""
    layer = LAYERS[name](pb.nn).to("meta")
    x, edge_index = torch.empty(NODES, 8, device="meta"), edges().to("meta")
    calls = []
    monkeypatch.setattr(type(layer).__bases__[0], "forward", lambda *a: calls.append(a))
    monkeypatch.setattr(layer, "propagate", lambda *a, **k: calls.append(a) or k["x"][0])
    layer(x, edge_index)
    assert len(calls) == 1
    assert any(argument is edge_index for argument in calls[0])


@pytest.mark.parametrize(
    ("name", "options", "form"),
    [
        ("gcn", {"improved": True}, "list"),
        ("gcn", {"cached": True}, "list"),
        ("appnp", {"cached": True}, "list"),
        ("cheb", {"normalization": None}, "list"),
        *((name, {}, form) for name in LAYERS for form in ("matrix", "sparse x", "int32")),
    ],
)
def test_a_device_gives_the_result_of_the_cpu(leave_the_cpu, name, options, form):
    layer, x = randomized(LAYERS[name](pb.nn, **options)), features(NODES, 8).detach()
    given = x.relu().to_sparse_csr() if form == "sparse x" else x.requires_grad_()
    graphs = [edges("looped"), edges("star")]
    if form == "matrix":
        graphs = [to_dense(graph).to_sparse_csr() for graph in graphs]
    elif form == "int32":
        graphs = [graph.int() for graph in graphs]
    inputs = [tensor for tensor in (given, *layer.parameters()) if tensor.requires_grad]

    def output_and_gradients():
        out = torch.cat([layer(given, graph) for graph in graphs])
        return out, torch.autograd.grad(out.sin().sum(), inputs) if inputs else ()

    expected = output_and_gradients()
    leave_the_cpu()
    torch.testing.assert_close(output_and_gradients(), expected)
    assert not cache._graphs


@pytest.mark.parametrize("name", ["gcn", "cheb", "appnp"])
def test_learned_weights_of_zero_keep_a_finite_gradient(leave_the_cpu, name):
    options = {} if name == "cheb" else {"add_self_loops": False}
    weights = torch.zeros(edges().shape[1]).double().requires_grad_()
    leave_the_cpu()
    LAYERS[name](pb.nn, **options).double()(features(NODES, 8), edges(), weights).sum().backward()
    assert weights.grad.isfinite().all()


@pytest.mark.parametrize("name", LAYERS)
def test_edges_of_the_wrong_form_are_still_named(leave_the_cpu, name):
    layer, x = LAYERS[name](pb.nn).double(), features(NODES, 8)
    leave_the_cpu()
    for wrong, message in [
        (edges().T, "transpose it"),
        (edges().float(), "integer"),
        (1, "tensor"),
    ]:
        with pytest.raises(pb.PassbandError, match=message):
            layer(x, wrong)


@pytest.mark.parametrize("model", ["gat", "gin"])
def test_a_network_trains_on_sparse_features_as_on_the_cpu(leave_the_cpu, model):
    start = pb.nn.Network(30, 2, model, hidden=8, dropout=0.0, input_dropout=0.0).double()
    x, y = features(NODES, 30).detach().relu().to_sparse_csr(), torch.arange(NODES) % 2

    def losses():
        network = copy.deepcopy(start)
        optimizer = torch.optim.SGD(network.parameters(), 0.1)
        for _ in range(5):
            optimizer.zero_grad()
            (loss := torch.nn.functional.cross_entropy(network(x, edges()), y)).backward()
            optimizer.step()
            yield loss.item()

    expected = list(losses())
    leave_the_cpu()
    assert list(losses()) == pytest.approx(expected)
    assert expected[-1] < expected[0]
