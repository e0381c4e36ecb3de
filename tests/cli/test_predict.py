import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tasks
import torch

import passband as pb

SMALL = "--seeds", 1, "--epochs", 5, "--hidden", 8, "-o", "run"


@pytest.fixture
def files(tmp_path):
    """Neither the labels, nor the weights, nor the ends are where a reader would look for them."""
    task, random = tasks.communities(), np.random.default_rng(0)
    edges = task.graph.edge_list()
    numbers = {name: random.uniform(0.1, 9, len(edges.sources)) for name in ("amount", "weight")}
    table = {"when": np.arange(len(edges.sources)), "p": edges.sources, "q": edges.targets}
    pd.DataFrame(table | numbers).to_csv(tmp_path / "edges.csv", index=False)
    nodes = pd.DataFrame(task.features, columns=["a", "b", "category", "d"]).rename_axis("id")
    nodes["outcome"] = pd.array(np.where(np.arange(120) % 10, task.labels, None), "Int64")
    nodes.to_csv(tmp_path / "nodes.csv")
    return "edges.csv", "--nodes", "nodes.csv"


def predicted(run, *arguments):
    code, out, _ = run("predict", "run", *arguments, "--json")
    assert code == 0
    return pd.DataFrame(json.loads(out)).filter(like="p(")


@pytest.mark.parametrize("weights", [["--weight", "amount"], ["--unweighted"], []])
def test_new_files_are_read_as_the_runs_own_were(run, files, weights):
    reading = "--label", "outcome", "--source", "p", "--target", "q", *weights
    assert run("train", *files, *reading, *SMALL)[0] == 0
    own = predicted(run)
    assert np.allclose(predicted(run, *files), own, atol=1e-6)
    pd.read_csv("nodes.csv").drop(columns="outcome").to_csv("nodes.csv", index=False)
    assert np.allclose(predicted(run, *files), own, atol=1e-6)
    loaded = pb.load_run("run")
    assert np.allclose(loaded.predict(loaded.read("edges.csv", "nodes.csv")).iloc[:, 1:], own)
    if weights[:1] == ["--weight"]:
        assert not np.allclose(predicted(run, *files, "--unweighted"), own, atol=1e-3)
        pd.read_csv("edges.csv").drop(columns="amount").to_csv("edges.csv", index=False)
        assert "no column 'amount'" in run("predict", "run", *files)[0]


def test_weights_reach_a_model_only_if_it_was_trained_with_them():
    task, options = tasks.communities(), {"seeds": 1, "epochs": 2, "hidden": 8}
    scales = np.add.outer(*[np.arange(120.0) + 1] * 2)
    heavy = pb.Task(task.graph.adjacency.multiply(scales), task.features, task.labels)
    plain, weighted = pb.train(task, **options), pb.train(heavy, ["gcn", "gin"], **options)
    with pytest.warns(UserWarning, match="trained without edge weights"):
        assert plain.predict(heavy).equals(plain.predict(task))
    with pytest.raises(pb.PassbandError, match="trained with edge weights"):
        weighted.predict(task, "gcn")
    with pytest.raises(pb.PassbandError, match="pass edge_weight"):
        weighted.model("gcn")(torch.tensor(task.features), tasks.edge_index(task.graph))
    assert weighted.predict(task, "gin").equals(weighted.predict(heavy, "gin"))
    assert "edge weights play no part in gin" in str(weighted)


def test_it_replaces_only_its_own_predictions(run, write):
    edges, nodes = tasks.tables(tasks.communities(), write)
    run("train", edges, "--nodes", nodes, *SMALL)
    write("node,prediction\nann,mine\n", "predictions.csv")
    assert "--overwrite" in run("predict", "run")[0]
    assert Path("predictions.csv").read_text() == "node,prediction\nann,mine\n"
    for arguments in (["--overwrite"], [], [edges, "--nodes", nodes], []):
        assert run("predict", "run", *arguments)[0] == 0
    for own in (nodes, Path("run/models/gcn/seed-0/predictions.csv")):
        before = own.read_bytes()
        assert "it is an input" in run("predict", "run", "-o", own, "--overwrite")[0]
        assert own.read_bytes() == before
