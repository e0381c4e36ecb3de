"""A split by time: nothing later reaches an earlier period."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose

import passband as pb

NODES = 200
QUICK = {"seeds": 1, "hidden": 8, "epochs": 10, "directed": True}


def tables(seed=0):
    """Ten days, each with 20 new nodes. Edges come on or after the day of their later end."""
    random = np.random.default_rng(seed)
    ends, days = random.integers(NODES, size=(2, 1500)), np.arange(NODES) // 20
    edges = pd.DataFrame({"source": ends[0], "target": ends[1], "amount": random.random(1500)})
    edges["day"] = days[ends].max(axis=0) + random.integers(3, size=1500)
    nodes = pd.DataFrame({"id": range(NODES), "day": days, "x": random.normal(size=NODES)})
    return edges, nodes.assign(label=random.choice(["a", "b"], NODES))


def with_another_future(day):
    (edges, nodes), (later_edges, later_nodes) = tables(), tables(seed=1)
    edges = pd.concat([edges[edges.day <= day], later_edges[later_edges.day > day]])
    nodes = pd.concat([nodes[nodes.day <= day], later_nodes[later_nodes.day > day]])
    return pb.read_task(edges.reset_index(drop=True), nodes, time="day")


@pytest.mark.parametrize("model", ["gcn", "chebnet", "gin"])
def test_the_future_does_not_reach_the_past(model):
    runs = [pb.train(with_another_future(day), model, **QUICK) for day in (99, 7, 5)]
    whole, after_validation, after_training = (np.array(run.fits[model][0].history) for run in runs)
    assert_allclose(after_validation, whole, atol=1e-5)
    assert_allclose(after_training[:, 0], whole[:, 0], atol=1e-5)
    assert not np.allclose(after_training[:, 1], whole[:, 1])
    assert runs[0].test_loss != runs[1].test_loss


def test_the_advice_does_not_see_the_test_period():
    one, other = (pb.advise(with_another_future(day)) for day in (99, 7))
    assert_allclose(one.score, other.score, atol=1e-4)


def test_each_period_is_predicted_from_its_own_graph(tmp_path):
    edges, nodes = tables()
    pb.train(pb.read_task(edges, nodes, time="day"), "gcn", out=tmp_path, **QUICK)
    run = pb.load_run(tmp_path)
    table = run.predict().loc[nodes.id]
    assert table.split.tolist() == ["train"] * 120 + ["validation"] * 40 + ["test"] * 40
    assert "time split of 120 / 40 / 40" in str(run)
    for part, day in (("train", 5), ("validation", 7), ("test", 99)):
        own = edges[edges.day <= day]
        x, ends = torch.tensor(nodes[["x"]].to_numpy("f")), torch.tensor(own.to_numpy()[:, :2].T)
        found = run.model()(x, ends.long(), edge_attr=torch.tensor(own.amount.to_numpy()))
        rows = (table.split == part).to_numpy(copy=True)
        assert_allclose(found.sigmoid().detach()[rows, 0], table["p(b)"][rows].tolist(), atol=1e-4)


def test_a_node_without_a_time_of_its_own_has_that_of_its_first_edge():
    edges, nodes = tables()
    run = pb.train(pb.read_task(edges, nodes.drop(columns="day"), time="day"), "gcn", **QUICK)
    first = pd.concat([edges.groupby(end).day.min() for end in ("source", "target")], axis=1)
    days = first.min(axis=1).groupby(run.predict().split)
    assert days.max()["train"] < days.min()["validation"] <= days.max()["validation"]
    assert days.max()["validation"] < days.min()["test"]


def test_times_that_allow_no_split_are_refused():
    graph, labels = pb.ring(30), np.arange(30) % 2
    for times, message in (
        (None, "needs times"),
        (labels, "three different times"),
        (np.r_[np.nan, 1:30], "missing for 1 labelled node, such as node 0"),
    ):
        with pytest.raises(pb.PassbandError, match=message):
            pb.train(pb.Task(graph, labels=labels, times=times), split="time")


def test_a_stored_run_of_tables_still_predicts():
    """It has categories, gaps, direction, types, amounts and a split by time."""
    folder = Path(__file__).parents[1] / "stored" / "tables-2"
    run, stored = pb.load_run(folder), pd.read_csv(next(folder.glob("models/*/*/predictions.csv")))
    assert_allclose(run.predict()["p(yes)"], stored["p(yes)"], atol=1e-5)
    assert (run.columns["town"].role, run.columns["day"].role) == ("feature", "time")
