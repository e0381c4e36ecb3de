"""Each experiment's quick form. Small stand-ins replace the public data, which may be absent."""

import ast
import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import tasks
import torch
from scipy.io import loadmat, savemat

import passband as pb
from passband.experiments import communities
from passband.experiments.reproducing import EXPERIMENTS


@pytest.fixture
def quick(run, tmp_path, monkeypatch):
    def task(name, **_):
        return pb.Task(tasks.molecules()) if name in ("enzymes", "proteins") else tasks.words()

    monkeypatch.setattr(pb, "read_task", task)
    monkeypatch.setattr(pb, "load_dataset", lambda *_: pb.communities(3, 40, 0.3, 0.01))
    random = np.random.default_rng(0)
    for folder, images in (("2Dgrid", 1), ("2Dgrid-BernNet", 3)):
        (tmp_path / folder / "raw").mkdir(parents=True)
        arrays = {"F": random.random((144, images)), "Y": random.random((144, 3))}
        arrays |= {"A": pb.grid(12).adjacency.toarray(), "mask": np.pad(np.ones((8, 8)), 2).ravel()}
        savemat(tmp_path / folder / "raw" / "2Dgrid.mat", arrays)

    def reproduce(name):
        code, out, err = run("reproduce", name, "--quick", "--json", "--data-dir", tmp_path)
        found = json.loads(out)
        words = json.dumps(found, ensure_ascii=False) + err
        assert words.encode("cp1252", "replace").decode("cp1252") == words
        assert (code, found["quick"], "quick form" in err) == (0, True, True)
        assert "quick form" in Path(f"results/{name}-quick.md").read_text(encoding="utf-8")
        assert len(list(Path("results").glob(f"{name}-quick-*.csv"))) == len(found["tables"])
        assert min(plt.imread(file).std() for file in Path("results").glob("*.png")) > 0.05
        return found

    return reproduce


def test_profiles(quick):
    ours = {row["figure"]: row["ours"] for row in quick("profiles")["tables"]["Profiles"]}
    assert float(ours["ChebNet's 5 supports"].split()[-1]) < 1e-9
    assert ours["GCN on Ring"].startswith("low-pass")
    assert ours["GAT on Cora"].startswith("low-pass")


def test_bandclass(quick, monkeypatch):
    """Two epochs learn little, so this checks that the tables report what the models do."""
    runs, train = {}, pb.train

    def spy(task, models, **settings):
        (name,) = models
        runs[name] = train(task, models, **settings)
        return runs[name]

    monkeypatch.setattr(pb, "train", spy)
    found = quick("bandclass")
    assert list(found["test_score"]) == ["mlp", "gcn", "gin", "gat", "chebnet", "chosen"]
    chosen = min(found["tables"]["Candidates"], key=lambda row: row["validation loss"])["model"]
    assert chosen.endswith(" (chosen)")
    runs["chosen"] = runs[chosen.removesuffix(" (chosen)")]
    # The last fifth of the graphs are the test set, and their classes alternate.
    truth = 1 - np.arange(200, 250) % 2
    for row in found["tables"]["Accuracy"]:
        chances = runs[row["model"]].predict()[["p(0)", "p(1)"]].to_numpy()[200:]
        accuracy = np.mean(chances.argmax(axis=1) == truth)
        assert found["test_score"][row["model"]] == pytest.approx(accuracy)
        assert row["ours %"] == pytest.approx(100 * accuracy)
        assert row["our loss"] == pytest.approx(-np.log(chances[range(50), truth]).mean(), 1e-4)
    chebnet = 5 * (32 + 32 * 64 + 64 * 64) + 32 + 64 + 64 + 650 + 11
    assert found["tables"]["Accuracy"][4]["weights"] == chebnet
    assert max(row["weights"] for row in found["tables"]["Candidates"]) <= chebnet


def test_communities(quick):
    for row in quick("communities")["tables"]["Accuracy by order"]:
        assert row["supports"] == row["order"] * (1 + (row["model"] == "cayleynet")) + 1


def test_communities_are_learned_given_more_steps():
    """The quick form's ten steps leave every model at chance, which is 1 in 15."""
    torch.manual_seed(0)
    graph, random = pb.communities(15), torch.Generator().manual_seed(0)
    parts = [communities._samples(graph, count, random) for count in (3000, 150, 300)]
    network = pb.nn.Network(1, 15, "cayleynet:8,1", hidden=32, pooling="mean", head_norm=True)
    # The full experiment reaches 92% at this order.
    assert communities._accuracy(network, graph, parts, epochs=6) > 0.85


def test_filters(quick, tmp_path):
    tables = quick("filters")["tables"]
    stored = loadmat(tmp_path / "2Dgrid" / "raw" / "2Dgrid.mat")
    band, low, high = 64 * stored["Y"][stored["mask"].ravel() > 0].var(axis=0)
    assert [row["constant"] for row in tables["Networks"]] == pytest.approx([low, band, high], 1e-5)
    trained, optimal = (
        np.array([list(row.values())[1:] for row in tables[title]])
        for title in ("Curves trained", "Curves at the optimum")
    )
    assert (trained > 0.999 * optimal).all()
    # Bernstein, Jacobi and Chebyshev polynomials of one degree span the same curves.
    np.testing.assert_allclose(optimal[1:3], optimal[[0, 0]], rtol=1e-2)


def test_nodes(quick):
    rows = quick("nodes")["tables"]["Accuracy"]
    assert [row["published %"] for row in rows if row["model"] == "gcn"] == [87.14, 77.38]
    # The stand-in's features say little until they are averaged over neighbours.
    ours = {row["model"]: row["ours %"] for row in rows if row["data"] == "Cora"}
    assert min(ours["gcn"], ours["gat"], ours["chebnet"]) > 95 > 85 > ours["mlp"]


def test_nodes_on_the_public_data(data_dir):
    rows = pb.reproduce("nodes", quick=True, seeds=1, data_dir=data_dir).tables["Accuracy"]
    assert next(row["ours %"] for row in rows if row["model"] == "gat") > 75


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_only_the_public_api_is_used(name):
    source = Path(pb.__file__).parent / "experiments" / f"{name}.py"
    nodes = list(ast.walk(ast.parse(source.read_text(encoding="utf-8"))))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert {m for m in imported if m.startswith("passband")} == {"passband.experiments.outcome"}
    used = (n for n in nodes if isinstance(n, ast.Attribute) and getattr(n.value, "id", "") == "pb")
    assert {node.attr for node in used} <= set(pb.__all__)
