"""The layers behave as torch modules do."""

import copy
import multiprocessing
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from graphs import NODES, assert_same, edges, features, randomized, symmetric_weights, to_dense
from torch.autograd import gradcheck, gradgradcheck
from torch.func import functional_call
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import passband as pb
from passband.nn.ops import launch, portable

MAKERS = {
    "gcn": lambda n: pb.nn.GCNConv(n, n),
    "cheb": lambda n: pb.nn.ChebConv(n, n, 3),
    "gin": lambda n: pb.nn.GINConv(torch.nn.Linear(n, n), train_eps=True),
    "narrowing gin": lambda n: pb.nn.GINConv(torch.nn.Linear(n, 3), train_eps=True),
    "gat": lambda n: pb.nn.GATConv(n, n // 8 * 4, heads=2),
    "appnp": lambda n: pb.nn.APPNP(2, 0.1),
    "chebnet": lambda n: pb.nn.SpectralConv(n, n, "chebnet:3"),
    "jacobi": lambda n: pb.nn.SpectralConv(n, n, "jacobi:2", mode="channel"),
    "cayley": lambda n: pb.nn.CayleyConv(n, n, order=1, h=0.3, mode="shared"),
}
SIZE = 3000


@pytest.fixture(params=[*MAKERS, "bruna"])
def layer(request):
    if request.param == "bruna":
        return randomized(pb.nn.FreeSpectralConv(8, 8, to_dense(edges())))
    return randomized(MAKERS[request.param](8))


@pytest.fixture(params=["cheb", "gat", "gin"])
def large(request, two_threads):
    """Enough work for several threads."""
    return MAKERS[request.param](64), torch.randn(SIZE, 64), edges("directed", SIZE, 20_000)


def test_second_derivatives(backend, layer):
    names = [name for name, _ in layer.named_parameters()]

    def run(x, *parameters):
        return functional_call(layer, dict(zip(names, parameters, strict=True)), (x, edges()))

    inputs = (features(NODES, 8), *layer.parameters())
    assert gradcheck(run, inputs, fast_mode=True)
    assert gradgradcheck(run, inputs, fast_mode=True)


@pytest.mark.parametrize("name", ["gcn", "cheb", "appnp", "jacobi", "gat"])
def test_second_derivatives_for_edge_weights(backend, name):
    layer = randomized(pb.nn.GATConv(8, 4, 2, edge_dim=1) if name == "gat" else MAKERS[name](8))
    edge_index = edges("looped")
    inputs = features(NODES, 8), symmetric_weights(edge_index).requires_grad_()
    assert gradcheck(lambda x, w: layer(x, edge_index, w), inputs, fast_mode=True)
    assert gradgradcheck(lambda x, w: layer(x, edge_index, w), inputs, fast_mode=True)


@pytest.mark.parametrize("outputs", [slice(0, 2), slice(1, 2)])
def test_second_derivatives_of_attention_with_dropout_on_a_pair(backend, outputs):
    layer = randomized(pb.nn.GATConv((8, 3), 4, heads=2, dropout=0.3))

    def run(*pair):
        torch.manual_seed(1)
        out, (_, weights) = layer(pair, edges("looped"), return_attention_weights=True)
        return (out, weights)[outputs]

    assert gradcheck(run, (features(NODES, 8), features(NODES + 2, 3)), fast_mode=True)
    assert gradgradcheck(run, (features(NODES, 8), features(NODES + 2, 3)), fast_mode=True)


def test_a_gradient_with_a_graph_has_the_same_value(layer):
    x = features(NODES, 8)
    loss, inputs = layer(x, edges()).square().sum(), [x, *layer.parameters()]
    assert_close(
        torch.autograd.grad(loss, inputs, create_graph=True), torch.autograd.grad(loss, inputs)
    )


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
def test_lower_precisions(backend, layer, dtype, error):
    x = features(NODES, 8)
    expected = layer(x, edges())
    (wanted,) = torch.autograd.grad(expected.sum(), x)
    out = layer.to(dtype)(x.to(dtype), edges())
    assert out.dtype is dtype
    assert (out - expected).norm() < error * expected.norm()
    assert (torch.autograd.grad(out.sum(), x)[0] - wanted).norm() < error * wanted.norm()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_autocast(backend, layer, dtype):
    layer, x = layer.float(), features(NODES, 8, dtype=torch.float32)
    expected = layer(x, edges())
    with torch.autocast("cpu", torch.bfloat16):
        out = layer(x.to(dtype), edges())
        (gradient,) = torch.autograd.grad(out.sum(), x)
    (wanted,) = torch.autograd.grad(expected.sum(), x)
    assert (out - expected).norm() < 0.03 * expected.norm()
    assert (gradient - wanted).norm() < 0.03 * wanted.norm()


def test_non_contiguous_input_and_gradients(backend, layer):
    wide = features(16, NODES)
    x, inputs = wide.T[:, ::2], [wide, *layer.parameters()]
    assert_same(layer(x, edges()).T, layer(x.contiguous(), edges()).T, inputs)
    assert_same(layer(x, edges()).sum(), (1 * layer(x, edges())).sum(), inputs)


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_sparse_features(backend, layer, layout):
    x = features(NODES, 8)
    kept = x * (x > 0)
    out = layer(kept.to_sparse(layout=layout), edges())
    assert_same(out, layer(kept, edges()), [x, *layer.parameters()], tolerance=1e-8)


def test_the_output_may_be_changed_in_place(layer):
    x = features(NODES, 8)
    assert_same(layer(x, edges()).relu_(), layer(x, edges()).relu(), [x, *layer.parameters()])


def test_nothing_given_is_changed(layer):
    x, edge_index = features(NODES, 8), edges()
    direction = torch.randn_like(layer(x, edge_index))
    given = [x, direction, edge_index]
    before, state = copy.deepcopy(given), torch.get_rng_state()
    layer(x, edge_index).backward(direction)
    assert_close([*given, torch.get_rng_state()], [*before, state], rtol=0, atol=0)


def test_copies_and_pickles_carry_no_graph(layer):
    x, size = features(NODES, 8), len(pickle.dumps(layer))
    expected = layer(x, edges())
    assert len(pickle.dumps(layer)) == size
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert_close(twin(x, edges()), expected)


def test_training_after_inference_mode(backend, layer):
    x, edge_index = features(NODES, 8), edges()
    with torch.inference_mode():
        expected = layer(x, edge_index.clone())
    out = layer(x, edge_index)
    assert_close(out, expected.clone())
    assert torch.autograd.grad(out.sum(), [x, *layer.parameters()], create_graph=True)[0].any()


def test_checkpointing(layer):
    x = features(NODES, 8)
    out = checkpoint(layer, x, edges(), use_reentrant=False)
    assert_same(out, layer(x, edges()), [x, *layer.parameters()])


def test_torch_compile(layer):
    def model(x, edge_index):
        return layer(x.tanh(), edge_index).sin()

    torch.compiler.reset()
    compiled, x = torch.compile(model, backend="aot_eager"), features(NODES, 8)
    graphs = [edges()] + [edges(seed=1)] * (not isinstance(layer, pb.nn.FreeSpectralConv))
    for edge_index in graphs:
        assert_same(compiled(x, edge_index), model(x, edge_index), [x, *layer.parameters()])


@pytest.mark.parametrize("name", ["gcn", "cheb", "gin", "gat", "appnp"])
def test_drop_ins_compile_as_one_graph(name):
    torch.compiler.reset()
    layer, x = randomized(MAKERS[name](8)), features(NODES, 8)
    compiled = torch.compile(layer, backend="eager", fullgraph=True)
    assert_same(compiled(x, edges()), layer(x, edges()), [x, *layer.parameters()])


def test_a_compiled_model_runs_the_kernels(monkeypatch):
    layer, x = MAKERS["gcn"](8).double(), features(NODES, 8)
    expected = layer(x, edges())
    monkeypatch.setattr(layer, "propagate", None)
    assert_close(torch.compile(layer, backend="aot_eager")(x, edges()), expected)


@pytest.mark.parametrize("name", ["gcn", "cheb", "gat", "gin", "jacobi"])
@pytest.mark.usefixtures("two_threads")
def test_no_message_is_stored_for_each_edge(backend, name, monkeypatch):
    monkeypatch.setattr(portable, "_GATHERED", 2**14)
    monkeypatch.setattr("passband.nn.dropin.base.DropIn.prefers_pyg", lambda *_: False)
    layer, x = MAKERS[name](64), features(300, 64, dtype=torch.float32)
    edge_index = edges("directed", 300, 40_000)
    weights = [torch.rand(edge_index.shape[1], requires_grad=True)] * (name not in ("gat", "gin"))
    sizes = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments, options=None):
            out = function(*arguments, **(options or {}))
            sizes.append(out.numel() if getattr(out, "layout", None) is torch.strided else 0)
            return out

    with Recorder():
        layer(x, edge_index, *weights).sum().backward()
    assert x.numel() <= max(sizes) <= 3 * edge_index.shape[1]


def test_calls_from_several_threads(large):
    layer, x, edge_index = large
    graphs = [edge_index[:, start:].clone() for start in range(6)]
    barrier = threading.Barrier(3)

    def gradient(edge_index):
        own = x.clone().requires_grad_()
        return torch.autograd.grad(layer(own, edge_index).square().sum(), own)[0]

    def work(_):
        barrier.wait()
        return [gradient(graph) for graph in graphs]

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(work, range(3)))
    assert_close(results, [[gradient(graph) for graph in graphs]] * 3)


class Outputs(torch.utils.data.Dataset):
    def __init__(self, layer, x, edge_index):
        self.run = lambda i: layer(x, edge_index[:, i:]).detach()

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return self.run(index)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_forked_loader_workers(large):
    outputs = Outputs(*large)
    expected = [outputs[0], outputs[1]]
    loader = torch.utils.data.DataLoader(
        outputs, None, num_workers=2, multiprocessing_context="fork", timeout=60
    )
    assert_close(list(loader), expected)


@pytest.mark.parametrize("has_openmp", [True, False])
@pytest.mark.parametrize("threads", [1, 3])
def test_torch_sets_the_number_of_threads(large, threads, has_openmp, monkeypatch):
    layer, x, edge_index = large
    expected, before, teams = layer(x, edge_index), torch.get_num_threads(), set()
    if not has_openmp:
        monkeypatch.setattr(launch, "_launcher", 0)
    real = launch.launch

    def spy(kernel, *arguments, **options):
        real(lambda team, rest: teams.add(team[1]) or kernel(team, rest), *arguments, **options)

    monkeypatch.setattr(launch, "launch", spy)
    torch.set_num_threads(threads)
    try:
        assert_close(layer(x, edge_index), expected)
        assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    assert max(teams) == (threads if launch._launcher else 1)


def test_without_torch_the_error_names_the_extra():
    program = "import sys; sys.modules['torch'] = None; import passband as pb; pb.nn.GCNConv"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "passband[torch]" in result.stderr.splitlines()[-1]
