"""Under autocast and TF32 the probe gives the float32 curves, and restores the settings."""

import subprocess
import sys
import threading

import pytest
import torch
import torch_geometric.nn as pyg
from graphs import NODES, edges
from jacobians import adjacency, assert_gain
from numpy.testing import assert_allclose
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import passband as pb

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

MODELS = {
    "GCN": lambda: pyg.GCN(24, 4, 2, 2),
    "accelerated GAT": lambda: pb.nn.accelerate(pyg.GAT(24, 4, 2, 2)),
    "ChebNet": lambda: pb.nn.Network(24, 2, "chebnet:terms=2", hidden=4),
}


class Mixed(torch.nn.Module):
    def __init__(self, inner, how):
        super().__init__()
        self.inner, self.how = inner, how

    def forward(self, x, edge_index):
        if self.how == "decorator":
            return self.decorated(x, edge_index)
        if self.how == "checkpoint outside":
            return checkpoint(self.decorated, x, edge_index, use_reentrant=False)
        with torch.autocast("cpu", torch.bfloat16):
            if self.how == "checkpoint inside":
                return checkpoint(self.inner, x, edge_index, use_reentrant=False)
            return self.inner(x, edge_index)

    @torch.autocast("cpu", torch.bfloat16)
    def decorated(self, x, edge_index):
        return self.inner(x, edge_index)


def assert_float32_gain(found, model, x):
    assert not found.skipped
    matrix = adjacency(edges(), NODES)
    assert_gain(found.overall, lambda h: model(h, edges()), x.float(), matrix, tolerance=1e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", MODELS)
def test_autocast_around_the_call(name, dtype):
    model, x = MODELS[name]().eval(), torch.randn(NODES, 24).to(dtype)
    with torch.autocast("cpu", torch.bfloat16):
        found = pb.probe(model, x, edges())
        estimate = pb.probe(model, x, edges(), method="estimate", bands=5)
        assert (torch.ones(1, 1) @ torch.ones(1, 1)).dtype is torch.bfloat16
    assert_float32_gain(found, model, x)
    plain = pb.probe(model, x.float(), edges(), method="estimate", bands=5)
    assert_allclose(estimate.overall.gain, plain.overall.gain, rtol=1e-3)
    assert list(estimate.supports) == list(plain.supports) != []


@pytest.mark.parametrize("how", ["block", "decorator"])
@pytest.mark.parametrize("name", MODELS)
def test_autocast_inside_the_model(name, how):
    model, x = MODELS[name]().eval(), torch.randn(NODES, 24)
    assert_float32_gain(pb.probe(Mixed(model, how), x, edges()), model, x)
    assert Mixed(lambda h, _: h @ h.T, how)(x, None).dtype is torch.bfloat16


@pytest.mark.parametrize("how", ["checkpoint inside", "checkpoint outside"])
def test_autocast_with_checkpointing(how):
    model, x = MODELS["GCN"]().eval(), torch.randn(NODES, 24)
    assert_float32_gain(pb.probe(Mixed(model, how), x, edges(), layers=[]), model, x)


def test_a_recorder_in_a_mixed_precision_loop():
    model, x = MODELS["GCN"]().eval(), torch.randn(NODES, 24)
    recorder = pb.Recorder(Mixed(model, "block"), x, edges())
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(2):
        with torch.autocast("cpu", torch.bfloat16):
            found = recorder.record()
            loss = model(x, edges()).float().square().sum()
        assert_float32_gain(found, model, x)
        loss.backward()
        optimizer.step()


def test_another_thread_keeps_its_autocast():
    model, seen = MODELS["GCN"](), set()

    def multiply():
        with torch.autocast("cpu", torch.bfloat16):
            seen.add((torch.ones(1, 1) @ torch.ones(1, 1)).dtype)

    def forward(x, edge_index):
        (thread := threading.Thread(target=multiply)).start()
        thread.join()
        return model(x, edge_index)

    pb.probe(model, torch.randn(NODES, 24), edges(), forward=forward)
    assert seen == {torch.bfloat16}


class RoundsToTF32(TorchDispatchMode):
    """Stands in for a card: where torch allows TF32, a product's operands keep 10 bits."""

    def __torch_dispatch__(self, function, types, arguments, options=None):
        is_product = function in (torch.ops.aten.mm.default, torch.ops.aten.addmm.default)
        if is_product and torch.backends.cuda.matmul.allow_tf32 and arguments[0].itemsize == 4:
            arguments = [(a.view(torch.int32) & -(2**13)).view(torch.float32) for a in arguments]
        return function(*arguments, **(options or {}))


@pytest.mark.parametrize("precision", ["high", "medium"])
def test_products_that_round_to_tf32(precision):
    model, x = MODELS["GCN"]().eval(), torch.randn(NODES, 24)
    exact = model(x, edges())
    torch.set_float32_matmul_precision(precision)
    try:
        with RoundsToTF32():
            found = pb.probe(model, x, edges()), pb.Recorder(model, x, edges()).record()
            assert (model(x, edges()) - exact).abs().max() > 1e-4
        assert torch.get_float32_matmul_precision() == precision
    finally:
        torch.set_float32_matmul_precision("highest")
    for each in found:
        assert_float32_gain(each, model, x)


# In a process of its own, since torch has no way to put all of these back to their defaults.
SETTINGS = """
import contextlib, operator, torch
from passband.probing.precision import full_precision

b = torch.backends
b.cudnn.is_available = lambda: True
OPERATIONS = ["cuda.matmul", "cudnn.conv", "cudnn.rnn", "mkldnn.matmul", "mkldnn.conv"]
NEW = [f"{name}.fp32_precision" for name in OPERATIONS]
OLD = ["cuda.matmul.allow_tf32", "cudnn.allow_tf32"]

def read(names):
    for name in names:
        try:
            yield operator.attrgetter(name)(b) if name else torch.get_float32_matmul_precision()
        except RuntimeError:
            yield "the interfaces disagree"

changes = [
    "pass",
    "b.cuda.matmul.allow_tf32 = True",
    "b.cuda.matmul.allow_tf32 = b.cudnn.allow_tf32 = False",
    "b.cuda.matmul.fp32_precision = 'tf32'",
    "b.cuda.matmul.fp32_precision = 'none'; b.fp32_precision = 'tf32'",
    "b.fp32_precision = 'none'; assert b.cuda.matmul.fp32_precision == 'none'",
    "b.cudnn.fp32_precision = 'tf32'; b.mkldnn.matmul.fp32_precision = 'bf16'",
    "b.cudnn.allow_tf32 = True; b.cudnn.conv.fp32_precision = 'ieee'",
    "torch.set_float32_matmul_precision('medium')",
]
for change in changes:
    exec(change)
    before = list(read(["", *OLD, *NEW]))
    with contextlib.suppress(KeyboardInterrupt), full_precision():
        assert list(read(["", *OLD])) == ["highest", False, False], change
        assert set(read(NEW)) <= {"ieee", "none"}, change
        raise KeyboardInterrupt
    assert list(read(["", *OLD, *NEW])) == before, change
"""


def test_every_way_to_allow_tf32_is_turned_off_and_restored():
    result = subprocess.run([sys.executable, "-c", SETTINGS], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
