"""Private names of torch and PyG are used in one module, and nothing breaks if one is missing."""

import ast
import copy
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch_geometric.nn as pyg
from graphs import NODES, assert_same, edges, features, randomized
from jacobians import adjacency, assert_gain
from torch.testing import assert_close
from torch_geometric.explain.algorithm.utils import set_masks

import passband as pb
from passband.nn import compat
from passband.probing.passes import Passes

SOURCE = Path(pb.__file__).parent
NAMED_TUPLE = {"_asdict", "_field_defaults", "_fields", "_make", "_replace"}
IN_STRINGS = re.compile(r"torch\w*(\.\w+)*\._[a-zA-Z]|\wBackward\d*$|^_(cached|saved)_|_hooks$")


def is_private(name):
    return bool(re.fullmatch(r"_[a-zA-Z]\w*", name))


def inherited_names():
    """The private names that our layers and autograd functions inherit, or that tensors have."""
    layers = pyg.GCNConv(1, 1), pyg.GATConv(1, 1), pyg.APPNP(1, 0.1)
    owners = *layers, torch.Tensor, torch.autograd.Function
    return {"_orig_mod"} | {name for owner in owners for name in dir(owner) if is_private(name)}


def defined_names(tree):
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                yield name
            case ast.Attribute(ast.Name("self" | "cls"), name, ast.Store()):
                yield name


def private_uses(tree, ours, inherited):
    """The private names that a file uses although passband does not define them."""
    foreign = inherited if "import torch" in ast.unparse(tree) else set()
    # A class without bases inherits nothing, so its attributes may have any name.
    plain = (c for c in ast.walk(tree) if isinstance(c, ast.ClassDef) and not c.bases)
    in_plain_class = {node for definition in plain for node in ast.walk(definition)}
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name("self")) if node in in_plain_class:
                pass
            case ast.Import(names) | ast.ImportFrom(_, names):
                paths = [f"{getattr(node, 'module', '')}.{name.name}".strip(".") for name in names]
                yield from (p for p in paths if p.startswith("torch") and re.search(r"\._[^_]", p))
            case ast.Attribute(_, name) | ast.Call(
                ast.Name("getattr" | "hasattr" | "setattr"), [_, ast.Constant(str(name)), *_]
            ) if is_private(name) and (name in foreign or name not in ours):
                yield name
            case ast.FunctionDef(name) if name in foreign:
                yield name
            case ast.Constant(str(text)) if text in foreign or IN_STRINGS.search(text):
                yield text


def test_private_names_are_used_only_in_compat():
    paths = set(SOURCE.rglob("*.py")) - {Path(compat.__file__)}
    trees = {path.relative_to(SOURCE): ast.parse(path.read_text("utf-8")) for path in paths}
    ours, inherited = NAMED_TUPLE.union(*map(defined_names, trees.values())), inherited_names()
    uses = [(path, name) for path, t in trees.items() for name in private_uses(t, ours, inherited)]
    assert len(trees) > 100
    assert not uses


@pytest.mark.parametrize(
    "line",
    [
        "torch._C._is_tracing()",
        "from torch._dynamo import config",
        "from torch.nn.modules.module import _global_forward_hooks",
        "import torch_geometric._compile",
        "'torch._dynamo' in sys.modules",
        "self._cached_edge_index = None",
        "getattr(node, '_forward_cls')",
        "vars(module)['_forward_hooks']",
        "node.name() == 'MmBackward0'",
        "def _set_jittable_templates(self): pass",
    ],
)
def test_the_search_finds_each_kind_of_use(line):
    tree = ast.parse(f"import torch\n{line}")
    assert list(private_uses(tree, set(defined_names(tree)), inherited_names()))


@pytest.mark.parametrize("kind", [pyg.GCN, pyg.GAT, pyg.GIN])
@pytest.mark.parametrize("name", ["_are_functorch_transforms_active", "_current_level", "hooks"])
def test_a_layer_that_cannot_tell_who_is_watching_runs_pygs_code(kind, name, monkeypatch):
    slow, x, calls = randomized(kind(8, 8, 1)), features(NODES, 8), []
    fast = pb.nn.accelerate(copy.deepcopy(slow))
    layer, expected = fast.convs[0], slow(x, edges())
    propagate = layer.propagate
    monkeypatch.setattr(layer, "propagate", lambda *a, **k: calls.append(1) or propagate(*a, **k))
    with monkeypatch.context() as patch:
        if name == "hooks":
            patch.delattr(layer, "_message_and_aggregate_forward_hooks")
        else:
            patch.delattr(torch.autograd.forward_ad if "level" in name else torch._C, name)
        found = fast(x, edges())
    assert calls
    assert_same(found, expected, [x, *fast.parameters()], [x, *slow.parameters()])


def test_a_linear_module_whose_hooks_cannot_be_seen_is_called(monkeypatch):
    slow, x = randomized(pyg.GCNConv(8, 8)), features(NODES, 8)
    fast = pb.nn.accelerate(copy.deepcopy(slow))
    assert not compat.has_hooks(fast.lin)
    monkeypatch.delattr(fast.lin, "_backward_pre_hooks")
    assert compat.has_hooks(fast.lin)
    monkeypatch.setattr(type(fast.lin), "__call__", lambda self, x: 2 * self.forward(x))
    assert_close(fast(x, edges()), slow(x, edges()))


def test_without_pygs_table_of_sources_explainers_still_work(monkeypatch):
    hide(monkeypatch, "_source_dict")
    theirs = randomized(pyg.GCNConv(8, 8))
    ours = type("GCNConv", (pb.nn.GCNConv,), {})(8, 8).double()
    ours.load_state_dict(theirs.state_dict())
    x, mask = features(NODES, 8), features(edges().shape[1])
    for layer in (ours, theirs):
        set_masks(layer, mask, edges())
    assert_same(ours(x, edges()), theirs(x, edges()), [x, mask])


def test_the_layers_import_when_names_have_moved():
    program = """
import torch, torch_geometric.nn as pyg, torch._dynamo.symbolic_convert as convert
translator = convert.InstructionTranslator
del convert.InstructionTranslator, torch._C.__file__
from passband.nn import GCNConv, accelerate, compat
assert compat.openmp_launcher() == 0 and compat.compiles_one_graph()
convert.InstructionTranslator = translator
del translator.current_tx
assert compat.compiles_one_graph()
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def hide(monkeypatch, hidden):
    """Make an attribute seem missing to compat. Those of torch's C++ classes cannot be deleted."""
    asked = []

    def look_up(owner, name, *default):
        if not name.startswith(hidden):
            return getattr(owner, name, *default)
        asked.append(name)
        return getattr(object(), name, *default)

    monkeypatch.setattr(compat, "getattr", look_up, raising=False)
    return asked


@pytest.mark.parametrize(
    ("make", "hidden"),
    [
        (pyg.SAGEConv, "_saved_"),
        (pyg.SAGEConv, "_input_metadata"),
        (pb.nn.GCNConv, "_forward_cls"),
        (pyg.GCNConv, "_version"),
    ],
)
def test_the_probe_needs_no_field_of_autograd(make, hidden, monkeypatch):
    layer, x, widths, pull = randomized(make(24, 2)), features(NODES, 24), set(), Passes.__call__

    def spy(self, cotangent):
        gradients = pull(self, cotangent)
        widths.update(gradient.shape[1] for gradient in gradients)
        return gradients

    monkeypatch.setattr(Passes, "__call__", spy)
    asked = hide(monkeypatch, hidden)
    found = pb.probe(layer, x, edges())
    assert asked
    assert (widths == {24}) == (hidden != "_version")
    assert_gain(found.overall, lambda h: layer(h, edges()), x, adjacency(edges(), NODES))
