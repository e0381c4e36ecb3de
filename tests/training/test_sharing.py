"""What a run keeps to its owner, and what an export leaves out."""

import json
import os
import stat

import numpy as np
import pandas as pd
import pytest
import tasks

import passband as pb

SMALL = {"seeds": 2, "epochs": 3, "hidden": 8}


def everything_in(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_only_the_owner_can_read_the_data(tmp_path):
    pb.train(tasks.words(), out=tmp_path, **SMALL)
    for name in ("data.npz", "models/gcn/seed-0/predictions.csv"):
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600


def test_new_data_needs_no_copy_of_the_old(tmp_path):
    wanted = pb.train(tasks.words(), out=tmp_path, **SMALL).predict(tasks.words(1))
    (tmp_path / "data.npz").unlink()
    run = pb.load_run(tmp_path)
    assert run.predict(tasks.words(1)).equals(wanted)
    assert "test accuracy" in str(run)
    with pytest.raises(pb.PassbandError, match="no copy of its training data"):
        run.predict()


@pytest.mark.parametrize("model", ["chebnet", "auto"])
def test_an_export_predicts_the_same_and_holds_no_data(model, write, tmp_path, run):
    edges, nodes = tasks.tables(tasks.communities(), write)
    task, limits = pb.read_task(edges, nodes), {"trials": 2} if model == "auto" else {}
    trained = pb.train(task, ["mlp", model], out="run", **SMALL, **limits)
    code, out, _ = run("export", "run", "shared", "-m", model, "--seed", 1, "--json")
    assert (code, json.loads(out)["test_score"]) == (0, {model: trained.fits[model][1].test_score})
    assert run("predict", "shared", edges, "--nodes", nodes)[0] == 0
    found = pd.read_csv("predictions.csv", index_col="node")
    assert np.allclose(found.iloc[:, 1:], trained.predict(model=model, seed=1).iloc[:, 3:])

    held, exported = everything_in(tmp_path / "run"), everything_in(tmp_path / "shared")
    for secret in (b"n117", task.features[0].tobytes(), str(tmp_path).encode("utf-32-le")):
        assert (secret in held, secret in exported) == (True, False)
    assert "no copy of its training data" in run("probe", "shared")[0]
    assert "--overwrite" in run("export", "run", "shared", "-m", "mlp")[0]
    assert run("export", "run", "shared", "-m", "mlp", "--overwrite")[0] == 0
    assert [path.name for path in (tmp_path / "shared" / "models").iterdir()] == ["mlp"]
    assert "holds a run" in run("export", "run", "run", "--overwrite")[0]


def test_an_export_knows_featureless_nodes_without_their_names(write, tmp_path):
    edges, _ = tasks.tables(tasks.communities(), write)
    graph = pb.read_graph(edges)
    run = pb.train(pb.Task(graph, labels=np.arange(120) % 2), **SMALL)
    run.export(tmp_path / "shared")
    assert b"n117" not in everything_in(tmp_path / "shared")
    found = pb.load_run(tmp_path / "shared").predict(graph)
    assert found["p(1)"].equals(run.predict()["p(1)"])


def test_an_export_of_a_model_of_graphs(tmp_path):
    run, new = pb.train(tasks.molecules(), "sage", **SMALL), tasks.molecules(6, seed=1)
    assert run.export(tmp_path).predict(new).equals(run.predict(new))


def test_a_model_that_holds_its_graph_is_not_exported(tmp_path):
    with pytest.raises(pb.PassbandError, match="holds its training graph"):
        pb.train("karate", "bruna:k=8", **SMALL).export(tmp_path)
