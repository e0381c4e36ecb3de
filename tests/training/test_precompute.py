import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import tasks
import torch
from numpy.testing import assert_allclose

import passband as pb
from passband.training import precomputed

STILL = {"seeds": 1, "epochs": 4, "dropout": 0.0, "input_dropout": 0.0, "lr": 0.01}


def test_filtered_features_against_dense_algebra():
    graph, x = pb.karate(), torch.randn(34, 3, dtype=torch.float64)
    supports = ["gcn", "chebnet:terms=3"]
    found = pb.nn.SpectralConv(7, 1, supports).double().filtered(x, tasks.edge_index(graph))
    wanted = [
        matrix @ x.numpy() for name in supports for matrix in pb.support_matrices(graph, name)
    ]
    assert_allclose(found, np.stack(wanted, 1), atol=1e-8)


@pytest.mark.parametrize("model", ["chebnet", "gcn", "monomial:order=2", "bandpass", "mlp"])
@pytest.mark.parametrize("make", [tasks.words, lambda: tasks.communities(19)])
def test_one_batch_of_all_nodes_is_full_batch_training(make, model):
    stored = pb.train(make(), model, precompute=True, **STILL)
    whole = pb.train(make(), model, mode="once", **STILL)
    assert_allclose(stored.fits[model][0].history, whole.fits[model][0].history, rtol=1e-3)


def test_mini_batches_learn_a_model_that_works_on_the_graph(tmp_path, monkeypatch):
    write, calls = precomputed.FeatureStore._write, []
    monkeypatch.setattr(precomputed.FeatureStore, "_write", lambda *a: calls.append(write(*a)))
    options = {"precompute": True, "batch_size": 16, "epochs": 25, "seeds": 2}
    pb.train(tasks.communities(), "cayleynet:order=1", out=tmp_path, **options)
    run = pb.load_run(tmp_path)
    assert (len(calls), min(run.test_score.values()) > 0.85) == (1, True)
    (file,) = tmp_path.glob("models/*/seed-0/predictions.csv")
    stored = np.genfromtxt(file, delimiter=",", skip_header=1)[:, -3:]
    assert_allclose(run.predict().iloc[:, -3:], stored, atol=1e-4)
    assert {path.name for path in tmp_path.iterdir()} <= {
        *(".lock", "data.npz", "metrics.json", "models", "settings.json")
    }


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (tasks.molecules, {}, "for nodes"),
        (pb.karate, {}, "labels and features"),
        (tasks.words, {"model": "gat"}, "no fixed supports"),
        (tasks.words, {"mode": "full"}, "needs the mode 'once'"),
        (tasks.words, {}, "GB is free"),
    ],
)
def test_refusals(make, options, message, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
    with pytest.raises(pb.PassbandError, match=message):
        pb.train(make(), precompute=True, **options)
