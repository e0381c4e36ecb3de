"""Each experiment's quick form. Small stand-ins replace the public data, which may be absent."""

import ast
import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import tasks
from scipy.io import savemat

import passband as pb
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
        assert json.dumps(found, ensure_ascii=False).encode("cp1252")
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


def test_bandclass(quick):
    found = quick("bandclass")
    assert list(found["test_score"]) == ["mlp", "gcn", "gin", "gat", "chebnet", "chosen"]
    assert all(0 <= score <= 1 for score in found["test_score"].values())
    chebnet = 5 * (32 + 32 * 64 + 64 * 64) + 32 + 64 + 64 + 650 + 11
    assert found["tables"]["Accuracy"][4]["weights"] == chebnet
    assert max(row["weights"] for row in found["tables"]["Candidates"]) <= chebnet


def test_communities(quick):
    for row in quick("communities")["tables"]["Accuracy by order"]:
        assert row["supports"] == row["order"] * (1 + (row["model"] == "cayleynet")) + 1


def test_filters(quick):
    tables = quick("filters")["tables"]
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
