import subprocess
import sys
import typing

import pytest

import passband as pb
from passband.base.errors import naming_the_extra

pyg = pytest.importorskip("torch_geometric.nn")

REMEDY = """: run pip install ".[torch]" in passband's source folder, with Python 3.14"""
TRAIN = ("train", "karate", "--seeds", 1, "--epochs", 2, "-o", "run", "-m")


@pytest.fixture
def later_python(monkeypatch):
    """From Python 3.15 on, this function needs an argument that PyG does not give."""
    evaluate = typing._eval_type

    def strict(hint, outer, inner, type_params, **options):
        return evaluate(hint, outer, inner, type_params, **options)

    monkeypatch.setattr(typing, "_eval_type", strict)


def test_a_pyg_that_cannot_make_layers_stops_only_the_models_that_need_them(run, later_python):
    assert run(*TRAIN, "gcn")[0] == 0
    status, _, _ = run(*TRAIN, "gat", "-o", "other")
    assert status.startswith("error: ")
    assert "needs PyG, which cannot make a layer on Python 3." in status
    assert status.endswith(REMEDY)


def test_the_library_says_so_too(later_python):
    with pytest.raises(pb.PassbandError, match="GCNConv needs PyG, which cannot make a layer"):
        pb.nn.GCNConv(2, 2)


def test_a_pyg_that_cannot_be_imported_stops_the_command_in_one_line(tmp_path):
    program = "import torch; del torch.jit.script; import passband.__main__"
    command = [sys.executable, "-c", program, "reproduce", "communities", "--quick"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert line.startswith("error: ")
    assert "needs PyG, which cannot be imported with torch 2." in line
    assert line.endswith(REMEDY)


def test_a_pyg_that_works_is_not_blamed_for_its_callers_mistake():
    with pytest.raises(TypeError), naming_the_extra("this"):
        pyg.GCNConv(2, 2, no_such_option=True)
    # Making a layer rewrites its class, so the check must not make one of the base class.
    assert pyg.MessagePassing.propagate.__module__ == pyg.MessagePassing.__module__


def test_pyg_is_not_blamed_for_an_error_from_elsewhere(later_python):
    assert not hasattr(pb, "no_such_name")
