"""Torch's path against the kernels: on the CPU, and on a CUDA card where there is one."""

import numpy as np
import pytest
import tasks
import torch
from numpy.testing import assert_allclose

import passband as pb
from passband.kernels import in_torch
from passband.nn.ops import launch

NO_CARD = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA card")


@pytest.fixture(params=["cpu:0", pytest.param("cuda", marks=NO_CARD)])
def there(request, monkeypatch):
    """Makes a call on the device, where neither layers nor recurrences may take the kernels."""

    def call(function, *arguments, **options):
        pb.nn.clear_cache()
        steps, terms = [], in_torch.TorchMatrix._terms
        with monkeypatch.context() as patch:
            patch.setattr(launch, "has_kernels", lambda tensor: steps.append(1))
            patch.setattr(in_torch.TorchMatrix, "_terms", lambda *a: steps.append(1) or terms(*a))
            found = function(*arguments, device=request.param, **options)
        pb.nn.clear_cache()
        assert steps
        return found

    return call


def test_profiles(there, skewed):
    given = skewed(), ["gcn", "gin", "chebnet:terms=3"], "estimate", 9
    own, other = pb.profile(*given, vectors=64), there(pb.profile, *given, vectors=64)
    assert_allclose(other.response, own.response, atol=2e-3)
    assert_allclose(other.spread, own.spread, rtol=1e-3)
    given = pb.communities(4), "gcn", "estimate", 9
    own, other = pb.full_profile(*given, vectors=64), there(pb.full_profile, *given, vectors=64)
    assert_allclose(other.matrix, own.matrix, atol=5e-3)


def test_advice(there):
    task = tasks.planted(np.square, 300)
    own, other = pb.advise(task), there(pb.advise, task)
    assert other.ranking == own.ranking
    assert_allclose(other.score, own.score, atol=1e-3)


@pytest.mark.parametrize(
    ("make", "model", "options"),
    [
        (tasks.words, "gcn", {}),
        (tasks.words, "gat", {"metric": "balanced_accuracy"}),
        (tasks.communities, "cayleynet", {"prior": "validation"}),
        (tasks.communities, "jacobi", {"decay": 1.0}),
        (tasks.communities, "chebnet", {"precompute": True, "batch_size": 32}),
        (lambda: pb.communities(3), "bruna:k=8", {}),
        (tasks.molecules, "gin", {}),
        (tasks.molecules, "chebnet", {"batch_size": 16}),
    ],
)
def test_training(there, make, model, options, tmp_path):
    options = {"seeds": 1, "epochs": 3, "dropout": 0.0, "hidden": 8, **options}
    own, other = (
        pb.train(make(), model, **options),
        there(pb.train, make(), model, out=tmp_path, **options),
    )
    assert other.test_loss == pytest.approx(own.test_loss, rel=5e-3)
    assert_allclose(other.predict().iloc[:, -1], own.predict().iloc[:, -1], atol=5e-3)


@pytest.mark.parametrize("method", ["exact", "estimate"])
def test_probes(there, method):
    network = pb.nn.Network(3, 2, "chebnet:terms=2", hidden=4)
    given = network, torch.randn(34, 3), tasks.edge_index(pb.karate())
    own, other = pb.probe(*given, method=method), there(pb.probe, *given, method=method)
    assert_allclose(other.gain, own.gain, atol=1e-3 * np.nanmax(own.gain))
    assert all(parameter.is_cpu for parameter in network.parameters())


@pytest.mark.parametrize("command", ["profile", "advise", "train"])
@pytest.mark.parametrize("device", ["gpu", "cuda:99", "meta"])
def test_a_device_that_does_not_work_is_named(run, command, device):
    assert f"cannot use the device '{device}'" in run(command, "karate", "--device", device)[0]
