"""Direction, types and columns of edges, from the data through advice and training to answers."""

import shlex

import numpy as np
import pandas as pd
import pytest
import torch
import torch_geometric.nn as pyg
from numpy.testing import assert_allclose
from torch_geometric.data import Data

import passband as pb
from passband.graph.edge_features import edge_features
from passband.graph.relations import Relations

NODES = 600
QUICK = {"seeds": 1, "hidden": 16, "epochs": 80, "lr": 0.03, "dropout": 0.0}


def tables(rule, seed=0):
    """Random payments of two types. The label follows from them by the rule."""
    random = np.random.default_rng(seed)
    sources, targets = random.integers(NODES, size=(2, 8 * NODES))
    types, amounts = random.choice(["card", "wire"], 8 * NODES), random.lognormal(size=8 * NODES)
    x = random.normal(size=NODES)

    def received(values):
        return np.bincount(targets, values, NODES)

    def sent(values):
        return np.bincount(sources, values, NODES)

    is_wire = types == "wire"
    score = {
        "direction": received(x[sources]) - sent(x[targets]),
        "neither": received(x[sources]) + sent(x[targets]),
        "type": received(x[sources] * is_wire) + sent(x[targets] * is_wire),
        "amount": received(np.log(amounts)) + sent(np.log(amounts)),
    }[rule]
    edges = pd.DataFrame({"source": sources, "target": targets})
    edges = edges.assign(**{"type": {"type": types}, "amount": {"amount": amounts}}.get(rule, {}))
    labels = np.where(score > 0, "yes", "no")
    return edges, pd.DataFrame({"id": range(NODES), "x": x, "label": labels})


@pytest.mark.parametrize(
    ("rule", "off", "on"),
    [
        ("direction", {}, {"directed": True}),
        ("type", {"edge_types": False}, {}),
        ("amount", {"edge_features": False}, {}),
    ],
)
def test_each_is_used_and_holds_on_new_data(rule, off, on, tmp_path):
    models = {"off": {"model": "sage", **off}, "on": {"model": "sage", **on}}
    run = pb.train(pb.read_task(*tables(rule)), models, **QUICK)
    exported, (edges, nodes) = run.export(tmp_path, "on"), tables(rule, seed=1)
    new = exported.read(edges, nodes.drop(columns="label"))
    without, with_it = (
        (each.prediction.loc[nodes.id].to_numpy() == nodes.label).mean()
        for each in (run.predict(new, "off"), pb.load_run(tmp_path).predict(new))
    )
    assert with_it > max(0.85, without + 0.1)
    assert ("on: direction is dropped" in str(run)) == (rule != "direction")


def test_the_advice_finds_what_was_planted_and_nothing_else():
    rules = "direction", "neither", "type", "amount"
    advice = {rule: pb.advise(pb.read_task(*tables(rule))) for rule in rules}
    assert [rule for rule in rules if advice[rule].direction_helps] == ["direction"]
    assert "direction is dropped" in str(advice["neither"])
    assert advice["type"].type_helps == {"card": False, "wire": True}
    assert "counts and columns help" in str(advice["amount"])


def test_the_advised_command_and_auto_follow_the_advice(run, tmp_path):
    for table, name in zip(tables("direction"), ("edges.csv", "nodes.csv"), strict=True):
        table.to_csv(tmp_path / name, index=False)
    _, out, _ = run("advise", "edges.csv", "--nodes", "nodes.csv", "-o", "advice.json")
    advice = pb.load(tmp_path / "advice.json")
    assert "Direction helps" in out
    assert advice.direction_helps
    assert not run(*shlex.split(advice.command)[1:], "--seeds=1", "--epochs=150", "-o", "run")[0]
    trained = pb.load_run(tmp_path / "run")
    assert trained.test_score[advice.pick] > max(advice.metric_score[0] - 0.08, 0.85)
    searched = pb.train(trained.task, "auto", seeds=1, trials=1, epochs=100)
    assert searched.fits["auto"][0].members[0]["directed"]
    assert searched.test_score["auto"] > 0.85


def test_the_order_of_ids_is_no_direction():
    """The labels follow the ids, which edges from the lower id to the higher would give away."""
    random = np.random.default_rng(0)
    ends = np.unique(np.sort(random.integers(NODES, size=(2, 8 * NODES)), axis=0), axis=1)
    labels = np.arange(NODES) > NODES / 2
    task = pb.Task(pb.Graph.from_edges(ends), random.normal(size=(NODES, 2)), labels)
    assert not pb.advise(task).direction_helps
    with pytest.warns(UserWarning, match="no direction"):
        run = pb.train(task, "gin", directed=True, edge_features=True, **QUICK)
    assert run.test_score["gin"] < 0.65


def test_summaries_are_those_of_pandas():
    edges = tables("amount")[0]
    edges.loc[::7, "amount"] = np.nan
    graph = pb.Graph.from_edges(edges.to_numpy()[:, :2].T.astype(int), attributes=edges[["amount"]])
    found = edge_features(graph, Relations(directed=True), ("count", "amount"))
    for own, end in ((found[:, :8], "target"), (found[:, 8:], "source")):
        groups = edges.assign(log=np.log1p(edges.amount)).groupby(end)
        logs = groups.log.mean(), groups.log.std(ddof=0), groups.log.min(), groups.log.max()
        wanted = pd.concat([np.log1p(groups.size()), np.log1p(groups.amount.sum()), *logs], axis=1)
        assert_allclose(own[wanted.index][:, [0, 3, 4, 5, 6, 7]], wanted.fillna(0), atol=1e-5)


def test_without_features_the_summaries_stand_beside_the_embedding():
    edges, nodes = tables("amount")
    run = pb.train(pb.read_task(edges, nodes.drop(columns="x")), "sage", **QUICK)
    assert run.test_score["sage"] > 0.75
    listed = run.task.graph.listed
    ends, amounts = np.array([listed.sources, listed.targets]), listed.attributes["amount"]
    found = run.model()(None, torch.tensor(ends), edge_attr=torch.tensor(amounts)).sigmoid()
    assert_allclose(found.detach()[:, 0], run.predict()["p(yes)"], atol=1e-4)
    assert np.isfinite(run.probe(method="estimate", progress=False).gain).any()


def test_graphs_in_batches_keep_their_direction():
    """Stars that point in and stars that point out are the same undirected graph."""
    stars = []
    for index in range(40):
        spokes = torch.arange(1, 4 + index % 5)
        ends = torch.stack([spokes, 0 * spokes]).flip(0 if index % 2 else 1)
        stars.append(Data(torch.ones(len(spokes) + 1, 1), ends, y=torch.tensor([index % 2])))
    run = pb.train(stars, "gin", directed=True, batch_size=8, **QUICK | {"epochs": 30})
    assert run.test_score["gin"] == 1
    alone = [run.model()(star.x, star.edge_index).sigmoid().item() for star in stars[:4]]
    assert_allclose(alone, run.predict()["p(1)"][:4], atol=1e-4)


def test_a_module_of_ones_own_gets_the_types():
    def make(inputs, outputs):
        return pyg.RGCNConv(inputs, outputs, 2, aggr="sum")

    run = pb.train(pb.read_task(*tables("type")), make, **QUICK | {"hidden": None, "dropout": None})
    assert run.test_score["make"] > 0.9


def test_precomputed_features_and_the_probe_keep_direction():
    task = pb.read_task(*tables("direction"))
    run = pb.train(task, "gcn", directed=True, precompute=True, edge_features=True, **QUICK)
    tested = run.predict().query("split == 'test'")
    assert (tested.prediction == tested.label).mean() == pytest.approx(run.test_score["gcn"])
    assert run.test_score["gcn"] > 0.8  # Without direction, these labels are pure chance.
    supports = run.probe(method="estimate", progress=False).supports["layers.0"]
    assert [name.split()[-1] for name in supports.names] == ["self", "in", "out"]


def test_what_new_data_lacks_is_named():
    edges, nodes = tables("type")
    edges["amount"] = np.linspace(1, 2, len(edges)) ** 2
    run = pb.train(pb.read_task(edges, nodes), "gcn", **QUICK | {"epochs": 1})
    for column in ("type", "amount"):
        with pytest.raises(pb.PassbandError, match=column):
            run.predict(run.read(edges.drop(columns=column), nodes))
    with pytest.warns(UserWarning, match="no supports for the type cash"):
        run.predict(run.read(edges.replace("card", "cash"), nodes))
    with pytest.raises(pb.PassbandError, match="bruna has no supports for direction"):
        pb.train(run.task, "bruna", directed=True)


def test_the_advice_knows_that_one_support_blurs_the_summaries():
    task = pb.read_task(*tables("amount"))
    advice = pb.advise(task, designs=["pagerank", "sage"])
    run = pb.train(task, ["pagerank", "sage"], **QUICK)
    assert advice.tied == [run.best] == ["sage"]
