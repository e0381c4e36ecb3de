import numpy as np
import pandas as pd
import pytest
import tasks
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import metrics as sk
from torch_geometric.data import Batch, Data
from torch_geometric.datasets import WebKB
from torch_geometric.loader import DataLoader

import passband as pb
from passband.data import metrics
from passband.data.splits import pose
from passband.nn.inputs.edges import read_edges
from passband.nn.inputs.undirected import as_undirected

QUICK = {"seeds": 1, "epochs": 40, "hidden": 16}
THIRDS = {part: np.arange(i, 120, 3) for i, part in enumerate(("train", "validation", "test"))}


def test_the_graph_helps_and_the_interval_is_students():
    run = pb.train(tasks.communities(), ["mlp", pb.Chebyshev(2)], **QUICK | {"seeds": 4})
    assert run.best == "chebnet:terms=2"
    assert run.test_score[run.best] > max(0.9, run.test_score["mlp"] + 0.15)
    scores = run.to_frame().query("model == 'mlp'").test_score
    _, high = stats.t.interval(0.95, 3, scores.mean(), scores.sem())
    assert run.test_score["mlp"] + run.seed_interval["mlp"] == pytest.approx(high)
    assert "chebnet:terms=2" in str(run)


@pytest.mark.parametrize(("select", "column", "pick"), [("loss", 1, np.min), ("score", 2, np.max)])
def test_it_stops_early_and_keeps_the_best_epoch(select, column, pick):
    task = tasks.communities()
    run = pb.train(task, "mlp", seeds=1, patience=7, select=select)
    (fit,), items = run.fits["mlp"], run.split().validation
    assert fit.epochs == fit.best_epoch + 7
    assert fit.history[fit.best_epoch - 1][column] == pick(np.array(fit.history)[:, column])
    logits = run.model()(torch.tensor(task.features), tasks.edge_index(task.graph))[items]
    loss = torch.nn.functional.cross_entropy(logits, torch.tensor(task.labels[items]))
    assert loss.item() == pytest.approx(fit.validation_loss, rel=1e-5)


def test_test_labels_change_nothing_but_the_test_score():
    task = tasks.communities(**THIRDS)
    labels = task.labels.copy()
    labels[THIRDS["test"]] = 7
    one, other = (pb.train(t, **QUICK) for t in (task, tasks.communities(labels=labels, **THIRDS)))
    torch.testing.assert_close(one.model().state_dict(), other.model().state_dict(), rtol=0, atol=0)
    assert other.test_score == {"gcn": 0}


def test_it_repeats_and_leaves_the_random_state_alone():
    task, before = tasks.words(), torch.get_rng_state()
    with torch.no_grad():
        first = pb.train(task, "gat", **QUICK)
    assert torch.equal(before, torch.get_rng_state())
    assert first.fits == pb.train(task, "gat", **QUICK).fits


def test_regression_in_the_users_units():
    task = tasks.communities()
    y = pb.filter_signal(task.graph, task.features[:, :2], lambda x: x**2) * [1e3, 1] + [5e4, 0]
    y[::7] = np.nan
    task = pb.Task(task.graph, task.features * 1e4, y)
    run = pb.train(task, "chebnet:3", seeds=1, hidden=(), lr=0.05, epochs=400)
    table = run.predict().query("split == 'test'")
    truth, found = (table.filter(like=word).astype(float) for word in ("label", "prediction"))
    assert run.test_score["chebnet:3"] == pytest.approx(sk.r2_score(truth, found), abs=1e-5)
    assert run.test_score["chebnet:3"] > 0.95


@pytest.mark.parametrize("classes", [2, 3])
def test_unbalanced_classes_get_a_fair_metric(classes):
    y = np.where(np.arange(120) < 25, 1 + np.arange(120) % (classes - 1), 0)
    run = pb.train(tasks.communities(labels=y), **QUICK)
    table = run.predict().query("split == 'test'")
    truth = table.label.astype(int)
    if classes == 2:
        expected = "roc_auc", sk.roc_auc_score(truth, table["p(1)"])
    else:
        expected = "balanced_accuracy", sk.balanced_accuracy_score(truth, table.prediction)
    assert (run.metric, run.test_score["gcn"]) == pytest.approx(expected)


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), min_size=1, max_size=30))
def test_auc_with_ties(pairs):
    scores, y = np.array([*pairs, (1, 0), (2, 1)]).T
    found = metrics.roc_auc(np.column_stack([0 * scores, scores]), y)
    assert found == pytest.approx(sk.roc_auc_score(y, scores))
    found = metrics.average_precision(np.column_stack([0 * scores, scores]), y)
    assert found == pytest.approx(sk.average_precision_score(y, scores))


@pytest.mark.parametrize("model", ["gcn", "gin", "chebnet", "bernstein"])
def test_graphs_are_classified_as_pygs_batches_would_be(model):
    run = pb.train(tasks.molecules(), model, batch_size=5, lr=0.02, **QUICK | {"epochs": 25})
    assert run.test_score[model] > 0.8
    new = tasks.molecules(8, seed=1)
    batch = Batch.from_data_list(new)
    logits = run.model()(batch.x, batch.edge_index, batch=batch.batch)[:, 0]
    assert_allclose(run.predict(new)["p(1)"], logits.sigmoid().detach(), atol=1e-4)
    alone = run.predict(Data(new[3].x, new[3].edge_index))
    assert_allclose(alone["p(1)"], logits[3].sigmoid().detach(), atol=1e-4)
    assert list(run.probe().layers) == ["layers.0"]


def test_weights_of_edges_are_used():
    task = tasks.communities()
    adjacency = task.graph.adjacency.multiply(np.add.outer(*[np.arange(120.0) + 1] * 2))
    graph = pb.Graph(adjacency, task.features, task.labels)
    run = pb.train(graph, **QUICK)
    given = (
        torch.tensor(task.features),
        tasks.edge_index(graph),
        torch.tensor(graph.weights).float(),
    )
    assert_allclose(run.predict().iloc[:, 3:], run.model()(*given).softmax(1).detach(), atol=1e-5)


def test_without_features(tmp_path):
    run = pb.train(pb.communities(3, 40, 0.3, 0.01), out=tmp_path, **QUICK)
    assert run.test_score["gcn"] > 0.9
    assert pb.load_run(tmp_path).probe().overall.verdict == "low-pass"
    graphs = [
        Data(edge_index=g.edge_index, y=g.y, num_nodes=g.num_nodes) for g in tasks.molecules()
    ]
    assert pb.train(graphs, **QUICK).test_score["gcn"] > 0.8


@given(st.lists(st.integers(1, 30), min_size=1, max_size=4), st.integers(0, 99))
def test_splits_divide_the_labelled_nodes(sizes, seed):
    y = np.r_[np.repeat(np.arange(len(sizes) + 1), [60, *sizes]), [-1] * 5]
    task, labelled = pb.Task(pb.path(len(y)), labels=y), len(y) - 5
    for rule in ("random", "balanced"):
        split = pose(task, rule, "auto", [seed])[seed].split
        assert_array_equal(np.sort(np.concatenate(split)), np.arange(labelled))
        counts, whole = np.bincount(y[split.train]), np.array([60, *sizes])
        if rule == "random":
            assert (np.abs(counts - 0.6 * whole) <= 1).all()
        else:
            assert_array_equal(counts, np.minimum(whole, round(0.6 * labelled / len(whole))))


def test_given_splits_take_turns_and_are_completed():
    masks = np.arange(120)[:, None] % 3 == [0, 1]
    task = tasks.communities()
    data = Data(
        torch.tensor(task.features), tasks.edge_index(task.graph), y=torch.tensor(task.labels)
    )
    data.train_mask = torch.tensor(masks)
    run = pb.train(data, seeds=3, epochs=1)
    for seed, column in enumerate([0, 1, 0]):
        train, validation, test = run.split(seed)
        assert_array_equal(np.union1d(train, validation), np.flatnonzero(masks[:, column]))
        assert_array_equal(test, np.flatnonzero(~masks[:, column]))


def test_a_test_part_alone_leaves_the_rest_to_train():
    split = pb.train(tasks.communities(test=THIRDS["test"]), seeds=1, epochs=1).split()
    assert_array_equal(split.test, THIRDS["test"])
    assert len(split.train) + len(split.validation) == 80


@pytest.mark.parametrize(
    ("labels", "classes"),
    [([0, 3, None], [0, 3]), (["a", "b", pd.NA], ["a", "b"]), ([0.5, 2, None], None)],
)
def test_labels_with_gaps(labels, classes):
    run = pb.train(tasks.communities(labels=labels * 40), seeds=1, epochs=1)
    assert (run.classes, sum(map(len, run.split()))) == (classes, 80)


def test_a_loader_stands_for_its_data_set():
    assert pb.Task(DataLoader(tasks.molecules(6), 4)).labels.tolist() == [0, 1] * 3


def with_nan():
    task = tasks.words()
    x = task.features.toarray()
    x[5, 7] = np.nan
    return pb.Task(task.graph, x)


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (with_nan, {}, "feature 7 of node 5 is NaN"),
        (lambda: tasks.communities(train=[1, 50], test=[50]), {}, "node 50 is in train and test"),
        (lambda: tasks.communities(train=[1, 120]), {}, "mask of the 120 nodes"),
        (
            lambda: tasks.communities(train=[1, 2], validation=[50]),
            {},
            "training split has a single",
        ),
        (lambda: tasks.communities(validation=[1, 50]), {}, "training split has no labelled"),
        (lambda: tasks.communities(labels=["a"] * 120), {}, "single class, 'a'"),
        (lambda: tasks.communities(labels=np.arange(120)), {}, "--regression"),
        (lambda: tasks.communities(labels=np.arange(119)), {}, r"shape \(119,\)"),
        (lambda: tasks.communities(labels=np.ones((120, 2))), {}, "several"),
        (lambda: tasks.communities(labels=["a", "b", "A."] * 40), {}, "'A.' and 'a' may be one"),
        (pb.ring, {}, "no labels"),
        (tasks.words, {"lr": 1e30}, "loss of gcn became NaN"),
        (tasks.words, {"model": "chebnett"}, "did you mean 'chebnet'"),
        (tasks.words, {"hiden": 3}, "did you mean 'hidden'"),
        (tasks.words, {"dropout": 1}, "below 1"),
        (tasks.words, {"mode": "shared"}, "gcn is no basis"),
        (tasks.words, {"metric": "roc_auc"}, "accuracy, balanced_accuracy"),
        (tasks.words, {"split": "given"}, "no split of its own"),
        (tasks.words, {"hidden": [2**16] * 99}, "narrower"),
        (tasks.molecules, {"model": "bruna"}, "tied to one graph"),
    ],
)
def test_bad_input(make, options, message):
    with pytest.raises(pb.PassbandError, match=message):
        pb.train(make(), **options)


def test_gcn_on_coras_public_split(data_dir):
    run = pb.train(pb.read_task("cora", data_dir=data_dir), seeds=1, scaling="rows", epochs=200)
    assert [len(part) for part in run.split()] == [140, 500, 1000]
    assert run.test_score["gcn"] == pytest.approx(0.815, abs=0.02)


def test_the_module_and_predict_agree_on_texas(data_dir):
    data = WebKB(data_dir / "WebKB", "Texas")[0]
    run = pb.train(data, "chebnet:terms=2", **QUICK)
    found = run.model()(data.x, data.edge_index).argmax(1)
    assert found.tolist() == run.predict().prediction.tolist()
    assert (found == data.y)[data.test_mask[:, 0]].double().mean() == run.test_score[run.best]


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), max_size=14), st.booleans())
def test_a_module_reads_edges_as_a_graph_does(records, is_weighted):
    ends, weights = np.split(np.array(records, int).reshape(-1, 3).T, [2])
    weights = weights[0].astype(float) if is_weighted else None
    given = torch.from_numpy(ends), None if weights is None else torch.from_numpy(weights)
    found, values = as_undirected(read_edges(*given, torch.zeros(5).double())) or given
    matrix = np.zeros((5, 5))
    np.add.at(matrix, tuple(found.numpy()), 1 if values is None else values.numpy())
    assert_array_equal(matrix, pb.Graph.from_edges(ends, weights, 5).adjacency.toarray())


def test_a_module_without_features_takes_none():
    graph = pb.communities(3, 40, 0.3, 0.01)
    run = pb.train(graph, **QUICK | {"epochs": 2})
    one_way = torch.tensor(np.array([graph.listed.sources, graph.listed.targets]))
    assert_allclose(
        run.model()(None, one_way).softmax(1).detach(), run.predict().iloc[:, 3:], atol=1e-5
    )


def test_labels_of_minus_one_and_one_mean_the_same_everywhere():
    graph = pb.karate()
    signs = pb.Graph(graph, labels=2 * graph.labels - 1)
    one, other = (pb.profile(g, "gcn", labels=True).label_energy for g in (graph, signs))
    assert_allclose(one, other, atol=1e-12)
    assert pb.train(signs, seeds=1, epochs=1, hidden=8).classes == [-1, 1]
