"""A run applies its own encoding to new tables."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import passband as pb

SMALL = {"seeds": 1, "epochs": 5, "hidden": 8}
EDGES = pd.DataFrame({"source": np.arange(200), "target": (np.arange(200) * 7 + 1) % 200})


def accounts():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "account": np.arange(200),
            "plan": random.choice(["free", "pro", "team"], 200),
            "town": random.choice([f"Secret{n}" for n in range(50)], 200),
            "zip": random.choice(["01067", "10115", "80331"], 200),
            "spend": np.where(random.random(200) < 0.1, np.nan, random.lognormal(3, 2, 200)),
            "since": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.integers(99, size=200), "D"),
            "churned": random.random(200) < 0.5,
        }
    )


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """An export of an MLP, whose answer for a row does not depend on other rows."""
    trained = pb.train(pb.read_task(EDGES, accounts(), label="churned"), "mlp", **SMALL)
    folder = trained.export(tmp_path_factory.mktemp("run") / "model").path
    return pb.load_run(folder), trained.predict()["p(True)"]


def test_rows_and_columns_in_any_order_from_any_source(exported, tmp_path):
    model, own = exported
    new = accounts().drop(columns="churned").iloc[::-1, ::-1]
    new.to_csv(tmp_path / "new.csv", index=False)
    for task in (
        model.read(EDGES, new),
        model.read(EDGES, tmp_path / "new.csv"),
        model.read(EDGES, pd.read_csv(tmp_path / "new.csv")),
        pb.read_task(EDGES, new),
        pb.read_graph(EDGES, tmp_path / "new.csv"),
        pb.Task(pb.ring(200), new.set_index("account")),
    ):
        assert_allclose(model.predict(task)["p(True)"], own, atol=1e-6)
    # Among three rows every town differs, and yet they are the run's categories.
    assert_allclose(model.predict(pb.Task(pb.ring(3), new[-3:]))["p(True)"], own[:3], atol=1e-6)


def test_unseen_categories_and_new_gaps_predict(exported):
    model, own = exported
    new = accounts()
    new.loc[:9, ["plan", "town", "zip", "since"]] = "gold", "Elsewhere", "99999", pd.NaT
    found = model.predict(model.read(EDGES, new))["p(True)"]
    assert found.between(0, 1).all()
    assert (found[:10] != own[:10]).all()
    assert_allclose(found[10:], own[10:], atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda new: new.drop(columns="plan"), "needs the feature 'plan'"),
        (lambda new: new.assign(plan=1.5), "'plan' held text in training, and now holds numbers"),
        (
            lambda new: new.assign(spend="high"),
            "'spend' held numbers in training, and now .*'high'",
        ),
        (lambda new: new.assign(since=3), "'since' held dates in training, and now holds numbers"),
    ],
)
def test_a_column_that_is_missing_or_changed(exported, change, message):
    model, new = exported[0], change(accounts())
    for read in (model.read, pb.read_task):
        with pytest.raises(pb.PassbandError, match=message):
            model.predict(read(EDGES, new))


def test_an_array_cannot_stand_in_for_an_encoded_table(exported):
    with pytest.raises(pb.PassbandError, match="trained on a table's columns"):
        exported[0].predict(pb.Task(pb.ring(3), np.ones((3, 2))))


@pytest.mark.parametrize("edit", [{"holds": "sound"}, {"categories": ["free"]}, {"unit": "1"}])
def test_the_stored_encoding_is_checked_and_hides_many_values(exported, tmp_path, edit):
    file = exported[0].export(tmp_path / "copy").path / "settings.json"
    assert "Secret" not in file.read_text()
    stored = json.loads(file.read_text())
    stored["inputs"]["encoding"]["kinds"][0]["columns"][0] |= edit
    file.write_text(json.dumps(stored))
    with pytest.raises(pb.PassbandError, match=r"settings\.json"):
        pb.load_run(file.parent)


@pytest.mark.parametrize("names", [None, ["a", "b"]])
def test_a_run_from_arrays_takes_a_tables_numbers_as_they_are(names):
    x = np.c_[np.arange(200) % 5, np.random.default_rng(0).lognormal(0, 2, 200)]
    trained = pb.train(
        pb.Task(pb.ring(200), x, np.arange(200) % 2, feature_names=names), "mlp", **SMALL
    )
    new = pb.Task(pb.ring(200), pd.DataFrame(x, columns=["a", "b"]))
    assert new.features.shape[1] > 2
    assert_allclose(trained.predict(new)["p(1)"], trained.predict()["p(1)"], atol=1e-6)


def test_several_kinds_on_the_command_line(run):
    accounts().to_csv("accounts.csv", index=False)
    EDGES.assign(target=EDGES.target % 9).to_csv("buys.csv", index=False)
    EDGES.to_csv("pays.csv", index=False)
    files = "--edges account,buys,shop=buys.csv --edges account,pays,account=pays.csv"
    files = [*files.split(), "--nodes", "account=accounts.csv"]
    options = "--label churned --ignore town,zip -m mlp --seeds 1 --epochs 3 --hidden 8 -o run"
    assert run("train", *files, *options.split())[0] == 0
    own, new = (json.loads(run("predict", "run", *given, "--json")[1]) for given in ([], files))
    assert_allclose(*([row["p(True)"] for row in rows] for rows in (own, new)), atol=1e-6)
    assert "it is an input" in run("predict", "run", *files, "-o", "buys.csv")[0]
    assert "no table of them" in run("predict", "run", *files[:4])[0]


def test_the_names_of_two_kinds_are_stored(tmp_path):
    edges = EDGES.assign(target=EDGES.target % 9)
    task = pb.read_task(
        edges, {"person": accounts()}, label="churned", bipartite=("person", "shop")
    )
    own = pb.train(task, "mlp", out=tmp_path / "run", **SMALL).predict()["p(True)"]
    loaded = pb.load_run(tmp_path / "run")
    assert_allclose(loaded.predict(loaded.read(edges, accounts()))["p(True)"], own, atol=1e-6)


def test_the_columns_tell_of_other_spellings_and_unseen_categories(exported):
    new = accounts().rename(columns={"spend": "Spend"})
    new.loc[:2, "plan"] = "gold"
    columns = exported[0].read(EDGES, new).columns
    assert columns["Spend"].role == "feature"
    assert columns["plan"].encoding == "3 categories; 3 rows in none of them"


def test_new_files_do_not_inherit_a_text_encoding(tmp_path):
    nodes, path = accounts().replace({"plan": {"pro": "privé"}}), tmp_path / "nodes.csv"
    nodes.to_csv(path, index=False, encoding="cp1252")
    run = pb.train(pb.read_task(EDGES, path, label="churned", encoding="cp1252"), "mlp", **SMALL)
    with pytest.raises(pb.PassbandError, match="--encoding"):
        run.read(EDGES, path)
    nodes.to_csv(path, index=False)
    assert_allclose(run.predict(run.read(EDGES, path))["p(True)"], run.predict()["p(True)"], 1e-4)


def test_hetero_data_that_was_built_in_another_order():
    torch, data = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.data")
    random = np.random.default_rng(0)
    x = {"paper": random.normal(size=(30, 4)), "author": random.normal(size=(30, 3))}
    pairs = torch.tensor(random.integers(30, size=(2, 90)))

    def built(*kinds):
        graph = data.HeteroData()
        for kind in kinds:
            graph[kind].x = torch.tensor(x[kind]).float()
        graph["paper"].y = torch.arange(30) % 2
        graph["author", "wrote", "paper"].edge_index = pairs
        return graph

    run = pb.train(built("paper", "author"), "sage", **SMALL)
    assert_allclose(run.predict(built("author", "paper"))["p(1)"], run.predict()["p(1)"], 1e-4)
