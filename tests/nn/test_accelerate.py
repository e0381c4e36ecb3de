import copy
import io
import pickle
import subprocess
import sys

import pytest
import torch
import torch_geometric.nn as pyg
from graphs import NODES, assert_same, edges, features, randomized, to_dense
from torch.nn.utils import prune
from torch.testing import assert_close
from torch_geometric.explain.algorithm.utils import set_masks

import passband as pb
from passband.nn.lazy import steps
from passband.nn.ops import buffers

STOCK = [pyg.GCN, pyg.GIN, pyg.GAT, pyg.GraphSAGE]


def pair(model):
    return pb.nn.accelerate(copy.deepcopy(randomized(model))), model


def is_fast(model):
    accounts = pb.nn.describe(model).values()
    return all("sparse product" in line or "passband's own" in line for line in accounts)


@pytest.mark.parametrize("kind", STOCK)
def test_stock_models_keep_their_output_and_their_parameters(kind):
    model, x = randomized(kind(8, 8, 2, dropout=0.3)), features(NODES, 8)
    parameters, state = list(model.parameters()), list(model.state_dict())
    torch.manual_seed(1)
    before = model(x, edges("looped"))
    assert pb.nn.accelerate(model) is model
    assert all(a is b for a, b in zip(parameters, model.parameters(), strict=True))
    assert list(model.state_dict()) == state
    torch.manual_seed(1)
    assert_same(model(x, edges("looped")), before, [x, *parameters])
    assert is_fast(model)


@pytest.mark.parametrize("kind", STOCK)
def test_a_seed_gives_the_same_training_on_wide_and_mostly_zero_features(kind):
    # These sizes reach the kernels for dropout masks and for compressed features.
    x, edge_index = (torch.rand(1200, 300) < 0.03).float(), torch.randint(1200, (2, 4000))
    slow, losses = kind(300, 64, 2, dropout=0.5), []
    for model in (pb.nn.accelerate(copy.deepcopy(slow)), slow):
        torch.manual_seed(1)
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        for _ in range(3):
            optimizer.zero_grad()
            loss = model(x, edge_index).square().mean()
            loss.backward()
            optimizer.step()
        losses.append((loss, torch.rand(3)))
    assert_close(*losses)


@pytest.mark.parametrize("kind", STOCK)
def test_an_accelerated_model_can_be_pickled_and_copied(kind):
    (fast, slow), x = pair(kind(8, 8, 2)), features(NODES, 8)
    fast(x, edges())
    for again in (pickle.loads(pickle.dumps(fast)), copy.deepcopy(fast)):
        assert_close(again(x, edges()), slow(x, edges()))
        assert is_fast(again)


def test_a_restored_model_loads_without_passband(tmp_path):
    model = torch.nn.ModuleList([kind(8, 8, 2) for kind in STOCK] + [pyg.SGConv(8, 8, cached=True)])
    (fast, slow), x = pair(model), features(NODES, 8).detach()
    for each in fast:
        each(x, edges())
    assert pb.nn.restore(fast) is fast
    assert [*map(type, fast.modules())] == [*map(type, slow.modules())]
    torch.save((fast, x, edges(), [each(x, edges()) for each in slow]), tmp_path / "model.pt")
    script = """
import sys, torch
sys.modules["passband"] = None
models, x, edge_index, wanted = torch.load(sys.argv[1], weights_only=False)
torch.testing.assert_close([model(x, edge_index) for model in models], wanted)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "model.pt"], check=True)


def test_restore_names_the_layers_that_still_need_passband():
    with pytest.warns(UserWarning, match="1: GCNConv"):
        pb.nn.restore(torch.nn.ModuleList([pyg.GCNConv(8, 8), pb.nn.GCNConv(8, 8)]))


def test_integers_still_work_where_pyg_takes_them():
    fast, slow = pair(pyg.GINConv(torch.nn.Linear(8, 8)))
    x = torch.randint(5, (NODES, 8))
    assert_close(fast(x, edges()), slow(x, edges()))
    (fast, slow), weights = pair(pyg.GCNConv(8, 8, normalize=False)), edges()[0]
    assert_close(fast(x.double(), edges(), weights), slow(x.double(), edges(), weights))


def test_a_bare_layer_is_accelerated_and_twice_is_harmless():
    layer = pb.nn.accelerate(pb.nn.accelerate(pyg.ChebConv(8, 8, 2)))
    layer(features(NODES, 8).float(), edges())
    assert is_fast(layer)
    assert type(pb.nn.restore(layer)) is pyg.ChebConv


def test_anything_but_a_module_is_refused():
    for function in (pb.nn.accelerate, pb.nn.restore, pb.nn.describe):
        with pytest.raises(pb.PassbandError, match="torch module, not dict"):
            function({})


def test_it_reports_what_it_leaves_alone():
    class Mine(pyg.SAGEConv):
        def propagate(self, edge_index, **given):
            return given["x"][0]

    patched = pyg.GCNConv(8, 8)
    patched.message = lambda x_j, edge_weight: -x_j
    reasons = {"message has been replaced": patched, "propagate of its own": Mine(8, 8)}
    model = torch.nn.ModuleList([*reasons.values(), pyg.GATConv(8, 8)])
    kinds = [type(layer) for layer in model]
    with pytest.warns(UserWarning, match=r"(?s)0: its message.*1: it has a propagate"):
        pb.nn.accelerate(model)
    assert [type(a) is b for a, b in zip(model, kinds, strict=True)] == [True, True, False]
    found = pb.nn.left_alone(model).values()
    assert all(words in reason for words, reason in zip(reasons, found, strict=True))


def test_it_tells_what_it_did_to_each_layer(capsys):
    layers = {
        steps.PRODUCT: pyg.SAGEConv(8, 8),
        steps.EXTREMUM: pyg.SAGEConv(8, 8, "max"),
        steps.REMEMBERED: pyg.TAGConv(8, 8),
        steps.SCORES: pyg.GATv2Conv(8, 8),
        steps.DOTS: pyg.TransformerConv(8, 8),
        steps.UNKNOWN: pyg.SAGEConv(8, 8, "median"),
    }
    model = pb.nn.accelerate(torch.nn.ModuleList(layers.values()), verbose=True)
    assert "0: SAGEConv: accelerated" in capsys.readouterr().out
    for layer in model:
        layer(features(NODES, 8).float(), edges())
    told = pb.nn.describe(model).values()
    assert all(step in line for step, line in zip(layers, told, strict=True))


@pytest.mark.parametrize(
    "layer",
    [
        pyg.GCNConv(8, 8, cached=True),
        pyg.APPNP(2, 0.1, cached=True),
        pyg.SGConv(8, 8, 2, cached=True),
        pyg.GCNConv(8, 8, improved=True),
        pyg.ChebConv(8, 8, 3, None),
    ],
)
def test_options_keep_pygs_meaning_when_the_graph_changes(layer):
    (fast, slow), x = pair(layer), features(NODES, 8)
    for kind in ("looped", "directed"):
        assert_close(fast(x, edges(kind)), slow(x, edges(kind)))
        assert is_fast(fast) or kind == "directed"
    fast.reset_parameters()
    slow.reset_parameters()
    fast.load_state_dict(slow.state_dict())
    assert_close(fast(x, edges("directed")), slow(x, edges("directed")))


@pytest.mark.parametrize("asked", [None, False, True])
@pytest.mark.parametrize("kind", [pyg.GATConv, pyg.GATv2Conv, pyg.TransformerConv])
def test_attention_weights_are_returned_as_pyg_returns_them(kind, asked):
    layers, x = pair(kind(8, 4, 2)), features(NODES, 8)
    assert_close(*(layer(x, edges(), return_attention_weights=asked) for layer in layers))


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
    pyg.SAGEConv(8, 8),
    pyg.SAGEConv(8, 8, "max"),
    pyg.TAGConv(8, 8),
    pyg.GATv2Conv(8, 4, 2),
    pyg.TransformerConv(8, 4, 2),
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


# PyG 2.8's own attention layers cannot be scripted.
@pytest.mark.parametrize("layer", [*LAYERS[:2], *LAYERS[3:8], pyg.GCN(8, 8, 2), pyg.GIN(8, 8, 2)])
def test_torchscript_still_works(layer):
    (fast, slow), x = pair(copy.deepcopy(layer)), features(NODES, 8)
    fast(x, edges())
    assert_close(torch.jit.script(fast)(x, edges()), slow(x, edges()))


def test_a_scripted_model_can_be_saved():
    (fast, slow), x, file = pair(pyg.GraphSAGE(8, 8, 2)), features(NODES, 8), io.BytesIO()
    torch.jit.save(torch.jit.script(fast), file)
    file.seek(0)
    assert_close(torch.jit.load(file)(x, edges()), slow(x, edges()))


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("kind", [pyg.GCN, pyg.GraphSAGE])
def test_compiling_and_exporting_still_work(kind, whole):
    (fast, slow), x = pair(kind(8, 8, 2)), features(NODES, 8)
    torch.compiler.reset()
    compiled = torch.compile(fast, backend="eager", fullgraph=whole and kind is not pyg.GCN)
    assert_same(compiled(x, edges()), slow(x, edges()), [x])
    assert is_fast(fast) == (kind is pyg.GCN or not whole)
    if whole and kind is not pyg.GCN:
        exported = torch.export.export(fast, (x, edges())).module()
        assert_close(exported(2 * x, edges()), slow(2 * x, edges()))


@pytest.mark.parametrize("layer", LAYERS)
def test_batched_gradients_still_work(layer):
    layers, x = pair(copy.deepcopy(layer)), features(NODES, 8)
    jacobian, seeds = torch.autograd.functional.jacobian, features(3, NODES, 8)
    assert_close(*(jacobian(lambda x, f=f: f(x, edges()), x, vectorize=True) for f in layers))
    assert_close(
        *(torch.autograd.grad(f(x, edges()), x, seeds, is_grads_batched=True) for f in layers)
    )


@pytest.mark.parametrize("layer", LAYERS)
def test_large_outputs_can_be_resized_and_written(layer, monkeypatch):
    monkeypatch.setattr(buffers, "SMALLEST_BYTES", 64)
    (fast, slow), x = pair(copy.deepcopy(layer)), features(NODES, 8).detach()
    with torch.no_grad():
        grown, written = fast(x, edges()).resize_(50 * NODES, 8), fast(x, edges())
        assert_close(grown[:NODES], slow(x, edges()))
        assert_close(torch.cat([x] * 50, out=written.resize_(0)), x.repeat(50, 1))
    assert len(x.resize_(50 * NODES, 8)) == 50 * NODES


@pytest.mark.parametrize("layer", LAYERS)
def test_sixteen_bits_give_pygs_dtype_and_nearly_its_numbers(layer):
    layers, x = [each.float() for each in pair(copy.deepcopy(layer))], features(NODES, 8).float()
    exact = layers[1](x, edges())

    def check(found, wanted):
        assert found.dtype is wanted.dtype
        assert (found - exact).norm() <= 2 * (wanted - exact).norm() + 1e-3 * exact.norm()

    with torch.autocast("cpu"):
        check(*(each(x, edges()) for each in layers))
    check(*(each.bfloat16()(x.bfloat16(), edges()) for each in layers))


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize(("nodes", "count"), [(1, 0), (1, 1), (3, 0), (3, 1), (3, 2)])
def test_the_smallest_graphs(layer, nodes, count):
    (fast, slow), x = pair(copy.deepcopy(layer)), features(nodes, 8)
    edge_index = torch.randint(nodes, (2, count))
    assert_same(fast(x, edge_index), slow(x, edge_index), [x])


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


@pytest.mark.parametrize("is_first", [False, True])
@pytest.mark.parametrize(
    "model", [pyg.GAT(8, 8, 2, add_self_loops=False), pyg.GraphSAGE(8, 8, 2)], ids=["gat", "sage"]
)
def test_to_hetero_may_come_before_or_after(model, is_first):
    kinds = [("a", "to", "b"), ("b", "to", "a")]
    slow = randomized(pyg.to_hetero(copy.deepcopy(model), (["a", "b"], kinds)))
    if is_first:
        fast = pb.nn.accelerate(copy.deepcopy(slow))
    else:
        fast = pyg.to_hetero(pb.nn.accelerate(copy.deepcopy(model)), (["a", "b"], kinds)).double()
        fast.load_state_dict(slow.state_dict())
    x = {"a": features(NODES, 8), "b": features(NODES + 2, 8)}
    edge_index = {kinds[0]: edges("directed"), kinds[1]: edges("looped")}
    assert_close(fast(x, edge_index), slow(x, edge_index))
    assert is_fast(fast)
