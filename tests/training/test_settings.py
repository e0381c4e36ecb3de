import inspect

import numpy as np
import pytest
import tasks
import torch

import passband as pb
from passband.base.settings import declared
from passband.training.settings import Settings
from passband.training.trainer import Trainer


def test_every_setting_shows_in_the_signature_the_docstring_and_the_command(run):
    parameters, shown = inspect.signature(pb.train).parameters, run("train", "--help")[1]
    assert len(declared(Settings)) > 30
    for name in declared(Settings):
        assert name in parameters
        assert f"\n    {name}: " in pb.train.__doc__
        assert f"--{name.replace('_', '-')} " in shown
    assert all(each.kind is not each.VAR_KEYWORD for each in parameters.values())


def test_the_command_and_the_library_make_one_run(run):
    given = {
        "hidden": [8, 8],
        "residual": True,
        "lr": 0.02,
        "select": "score",
        "epochs": np.int64(2),
    }
    own = pb.train("karate", "sage", seeds=1, under="runs", **given)
    words = "--hidden=8,8", "--residual", "--lr=0.02", "--select=score", "--epochs=2"
    assert str(own.path) in run("train", "karate", "-m", "sage", "--seeds=1", *words)[1]


@pytest.mark.parametrize(
    "call",
    [
        lambda: pb.train("karate", droput=0.1),
        lambda: pb.train("karate", "auto", droput=0.1),
        lambda: pb.train("karate", {"gcn": {"droput": 0.1}}),
        lambda: pb.nn.Network(2, 2, droput=0.1),
        lambda: pb.read_task("karate", edge_options={"wieght": "w"}),
    ],
)
def test_a_misspelling_is_named(call):
    with pytest.raises(pb.PassbandError, match=r"did you mean '(dropout|weight)'"):
        call()


def test_no_keywords_are_swallowed():
    layer = pb.nn.SpectralConv(2, 2, "gcn")
    with pytest.raises(TypeError, match="edge_wieght"):
        layer.filtered(torch.ones(2, 2), torch.tensor([[0], [1]]), edge_wieght=None)


def test_none_is_no_curve():
    assert list(pb.train("karate", curve=None, seeds=1, epochs=1, hidden=8).fits) == ["gcn"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["profile", "karate", "-s", "jacobi:a=1e300"], "a must be"),
        (["profile", "karate", "-s", "jacobi:order=255,a=1e5"], "too large"),
        (["profile", "karate", "-s", "gin:eps=1e300"], "eps must be"),
        (["profile", "karate", "-s", f"heat:time=1{'0' * 400}"], "time must be"),
        (["train", "karate", "--seeds", 10**30], "--seeds must be"),
        (["train", "karate", "--seed", 10**30], "a seed must be"),
        (["train", "karate", "--epochs", 10**400], "epochs must be"),
        (["train", "karate", "--select", "los"], "did you mean 'loss'"),
    ],
)
def test_absurd_numbers(run, arguments, message):
    assert message in run(*arguments)[0]


def test_absurd_seeds_in_python():
    with pytest.raises(pb.PassbandError, match="number of seeds"):
        pb.train("karate", seeds=range(10**30))


def test_a_gpu_that_runs_out_of_memory(run, monkeypatch):
    def step(self):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr(Trainer, "step", step)
    with pytest.raises(pb.TooLargeError, match="GPU ran out of memory"):
        pb.train(tasks.words())
    assert run("train", "karate")[0].startswith("error: the GPU ran out of memory")
