import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tasks
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge as Reference

import passband as pb
from passband.analysis import ridge
from passband.data.splits import pose

SELECTIVE = {"jacobi", "bernstein", "chebnet", "cayleynet"}


def bump(centre):
    return lambda x: np.exp(-8 * (x - centre) ** 2)


@pytest.mark.parametrize("width", [4, 30])
def test_left_out_predictions_are_those_of_refitting(width, monkeypatch):
    random, fitted = np.random.default_rng(0), 20
    x, other = random.normal(size=(2, 26, width))
    y = x[:, :2] + 0.1 * random.normal(size=(26, 2))
    monkeypatch.setattr(ridge, "_PENALTIES", np.array([0.5]))
    penalty = 0.5 * x[:fitted].var(axis=0).sum() * fitted / min(width, fitted - 1)
    expected, applied = np.zeros((2, 26, 2))
    for row in range(26):
        kept = [i for i in range(fitted) if i != row]
        model = Reference(penalty).fit(x[kept], y[kept])
        expected[row] = model.coef_ @ (x[row] - x[kept].mean(axis=0))
        applied[row] = model.coef_ @ (other[row] - other[:fitted].mean(axis=0))
    found = ridge.Ridge(x, y, fitted, False)
    centred = y - y[:fitted].mean(axis=0)
    scale = np.vdot(expected, centred) / np.vdot(expected, expected)
    assert_allclose(found.predicted - found.mean, scale * expected, atol=1e-8)
    assert_allclose(found.applied_to(other[None])[0], applied, atol=1e-8)


@pytest.mark.parametrize(("centre", "values"), [(0.25, False), (1.0, True), (1.75, False)])
def test_a_planted_band_is_found(centre, values):
    advice = pb.advise(tasks.planted(bump(centre), values=values))
    assert advice.frequencies[np.nanargmax(advice.band_score)] == centre
    assert advice.graph_helps
    assert not advice.too_few_labels
    x = np.linspace(0.2, 1.8, 17)
    assert np.corrcoef(advice.filter.curves(x)[0], bump(centre)(x))[0, 1] > 0.9
    assert centre < 1 or set(advice.tied) <= SELECTIVE
    assert advice.task == f"node {'regression' if values else 'classification'}"
    if values:
        # The noise leaves 1 / 1.09 to be explained.
        assert advice.score.max() == pytest.approx(0.917, abs=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_a_useless_graph_is_called_so(seed):
    advice = pb.advise(tasks.planted(np.ones_like, seed=seed))
    assert (advice.pick, advice.graph_helps) == ("mlp", False)
    assert "does not help" in str(advice)


def test_features_that_only_count_together():
    task = tasks.planted(np.ones_like)
    x = task.features
    advice = pb.advise(pb.Task(task.graph, x, x[:, 0] * x[:, 1] > 0))
    assert (advice.pick, advice.metric_score[0] > 0.9) == ("mlp", True)


def test_labels_that_nothing_predicts():
    task = tasks.planted(np.ones_like)
    advice = pb.advise(
        pb.Task(task.graph, task.features, np.random.default_rng(5).random(600) < 0.5)
    )
    assert advice.score.max() < 0.02
    assert advice.findings == ["No design predicts these labels clearly better than chance."]


def test_the_standard_error_is_that_over_samples():
    from passband.advisor.advising import _stderr
    from passband.advisor.surrogates import explained_shares

    y, noise = np.random.default_rng(0).normal(size=(2, 400, 200, 1))
    shares = np.array([explained_shares(a + 0.7 * b, a) for a, b in zip(y, noise, strict=True)])
    assert shares.mean() == pytest.approx(0.51, abs=0.02)
    assert _stderr(shares).mean() == pytest.approx(shares.mean(axis=1).std(), rel=0.1)


def test_without_features_and_with_few_labels():
    advice = pb.advise(pb.communities(6))
    assert advice.graph_helps
    assert advice.metric_score[0] > 0.9
    assert advice.homophily > 0.5
    assert "too few" in pb.advise("karate").findings[0]


def test_graphs():
    advice = pb.advise(pb.bandclass(700))
    assert advice.pick in SELECTIVE
    assert advice.ranking[-1] == "mlp"
    assert advice.frequencies[np.nanargmax(advice.band_score)] <= 0.75
    assert pb.advise(tasks.molecules()).metric_score[0] == 1


@pytest.mark.parametrize("values", [False, True])
def test_test_labels_change_nothing(values):
    task = tasks.planted(bump(2), 200, values)
    other = tasks.with_other_test_labels(task, 1e6 if values else np.arange(200))
    assert pb.advise(task).to_json() == pb.advise(other).to_json()


@pytest.mark.parametrize(("classes", "other"), [((-1, 1), 0), ((0.0, 1.0), 0.5)])
def test_nor_what_kind_the_labels_are(classes, other):
    task = tasks.planted(bump(2), 200)
    task.labels = np.take(classes, task.labels)
    assert (
        pb.advise(task).to_json() == pb.advise(tasks.with_other_test_labels(task, other)).to_json()
    )


def test_nor_where_other_splits_train_on_them():
    task = tasks.planted(bump(2), 200)
    train, validation, test = task.masks[0]
    masks = {"train": np.c_[train, test], "validation": validation, "test": np.c_[test, train]}
    task = pb.Task(task.graph, task.features, task.labels, **masks)
    assert pb.advise(task).to_json() == pb.advise(tasks.with_other_test_labels(task, 7)).to_json()


def test_awkward_data_works():
    task = tasks.planted(np.ones_like, 200)
    lone = np.where(np.arange(200) == np.argmax(task.masks[0, 0]), 2, task.labels)
    assert pb.advise(pb.Task(task.graph, task.features, lone)).pick == "mlp"
    heavy = pb.Graph(task.graph.adjacency * 1e30)
    assert pb.advise(pb.Task(heavy, 1e30 * task.features, task.labels)).metric_score[0] > 0.8
    no_edges = pb.Graph(np.zeros((200, 200)))
    assert pb.advise(pb.Task(no_edges, task.features, task.labels)).pick == "mlp"
    assert pb.advise(pb.Task(no_edges, np.zeros((200, 300)), task.labels)).score.max() <= 0
    noise = 0.01 * np.random.default_rng(0).normal(size=(200, 300))
    wide = task.features @ np.random.default_rng(1).normal(size=(3, 300)) + noise
    assert pb.advise(pb.Task(task.graph, wide, task.labels)).metric_score[0] > 0.8


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (None, {}, "no labels"),
        (np.zeros(30, int), {}, "single class"),
        (np.arange(30) % 2, {"train": [], "validation": [0, 1]}, "training split has no"),
        (np.arange(30) % 2, {"train": [0, 1], "validation": [2]}, "too few labels"),
    ],
)
def test_bad_input(labels, options, message):
    with pytest.raises(pb.PassbandError, match=message):
        pb.advise(pb.Task(pb.ring(30), np.eye(30)[:, :2], labels, **options))


def test_texas_with_its_class_of_one_node(data_dir):
    advice = pb.advise(pb.read_task("texas", data_dir=data_dir))
    assert "gcn" not in advice.tied


def test_the_command_ends_with_what_trains_its_pick(run, write, tmp_path):
    edges, nodes = tasks.tables(tasks.communities(), write)
    edges = edges.rename(tmp_path / "my $edges.csv")
    reading = edges, "--nodes", nodes, "--label", "class", "--header", "--split", "balanced"
    code, out, _ = run("advise", *reading)
    assert code == 0
    *_, first, second, third, _, command = out.splitlines()
    code, trained, _ = run(*shlex.split(command)[1:], "--seeds", 1, "--epochs", 2, "--json")
    scope = {}
    exec("\n".join([first, second, third[:-1] + ", seeds=1, epochs=2)"]), scope)
    assert json.loads(trained)["test_loss"] == scope["run"].test_loss

    files = "-o", "a.json", "-o", "a.csv", "-o", "a.png", "--report"
    _, out, _ = run("advise", *reading, "--json", *files)
    assert json.loads(out) == pb.load("a.json").to_dict()
    assert json.loads(out)["ranking"][0] == scope["run"].best
    assert "passband train" in Path("report.html").read_text()


def test_it_needs_no_torch():
    code = "import sys, passband as pb; pb.advise('karate'); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("seed", [0, 5])
def test_the_printed_command_tests_on_nothing_that_the_advice_has_seen(run, seed):
    command = run("advise", "communities:3", "--seed", seed)[1].splitlines()[-1]
    out = run(*shlex.split(command)[1:], "--epochs", 1, "--hidden", 8, "--json")[1]
    trained = pb.load_run(json.loads(out)["path"])
    split = pose(trained.task, "random", "auto", [seed])[seed].split
    assert len(trained.seeds) == 3
    for each in trained.seeds:
        assert not np.isin(trained.split(each).test, np.r_[split.train, split.validation]).any()


def test_a_single_given_split_needs_no_seed():
    assert "seed" not in pb.advise(tasks.planted(np.ones_like, 200), seed=5).command
