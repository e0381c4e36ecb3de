import json

import numpy as np
import pytest
import tasks
import torch
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score

import passband as pb
from passband.training import entry, trainer

QUICK = {"seeds": 1, "trials": 3, "epochs": 15}


def high_pass(**options):
    return tasks.planted(lambda x: x**3, 300, **options)


def weights(run):
    return {name: tensor.tolist() for name, tensor in run.model().state_dict().items()}


@pytest.mark.parametrize("mode", ["shared", "channel", "full"])
@pytest.mark.parametrize("curve", [lambda x: np.exp(-4 * (x - 1) ** 2), lambda x: np.exp(-40 * x)])
def test_a_designed_layer_filters_as_wanted(curve, mode):
    graph, x = pb.karate(), torch.eye(34)[..., None]
    layer = pb.nn.SpectralConv(1, 1, pb.design_filter(curve, tolerance=0.002), mode=mode)
    layer.reset_parameters()
    frequencies, vectors = np.linalg.eigh(pb.laplacian(graph).toarray())
    found = layer(x, tasks.edge_index(graph))[..., 0].detach().numpy()
    wanted = vectors * curve(frequencies) @ vectors.T
    assert_allclose(found * np.vdot(wanted, found) / np.vdot(found, found), wanted, atol=0.01)


@pytest.mark.parametrize("model", [None, "jacobi:order=4", "cayleynet"])
def test_training_starts_from_a_curve(model, tmp_path):
    pb.train(high_pass(), model, curve=[0, 1], seeds=1, epochs=1, filter_lr=1e-9, out=tmp_path)
    response = pb.load_run(tmp_path).model().network.layers[-1].response([0, 0.5, 2]).detach()
    assert_allclose(response.flatten(), [0, 0.25, 1], atol=0.01)


def test_auto_finds_what_gcn_misses(tmp_path):
    run = pb.train(high_pass(), ["gcn", "auto"], seeds=1, trials=3, epochs=60, out=tmp_path)
    assert run.test_score["auto"] > max(0.8, run.test_score["gcn"] + 0.1)
    fit = run.fits["auto"][0]
    assert fit.members[0] == max(fit.trials, key=lambda trial: trial["merit"])["settings"]
    loaded, task = pb.load_run(tmp_path), high_pass()
    answers = loaded.predict()
    tested = answers.query("split == 'test'")
    assert (tested["prediction"] == tested["label"]).mean() == run.test_score["auto"]
    assert "of 3 trials" in str(loaded)
    given, ensemble = (torch.tensor(task.features), tasks.edge_index(task.graph)), loaded.model()
    mean = sum(member(*given) for member in ensemble.members) / len(fit.members)
    torch.testing.assert_close(ensemble(*given), mean)
    assert_allclose(answers.iloc[:, -1], mean[:, 0].sigmoid().detach(), atol=1e-5)
    assert loaded.probe(tolerance=0.5).overall.verdict == "high-pass"
    again = pb.train(task, dict(enumerate(fit.members)), seeds=1)
    assert sum(each.parameters for (each,) in again.fits.values()) == fit.parameters


def test_a_poor_trial_stays_out_of_the_ensemble_of_a_regression():
    task = high_pass(values=True)
    task = pb.Task(task.graph, task.features, 100 + 50 * task.labels)
    run = pb.train(task, "auto", seeds=1, trials=8, epochs=50, ensemble=8)
    tested, fit = run.predict().query("split == 'test'"), run.fits["auto"][0]
    assert r2_score(tested["label"].astype(float), tested["prediction"]) == pytest.approx(
        fit.test_score, abs=1e-4
    )
    assert fit.validation_score > max(trial["score"] for trial in fit.trials) - 0.05


@pytest.mark.parametrize("values", [False, True])
def test_test_labels_change_no_weight(values):
    task = high_pass(values=values)
    other = tasks.with_other_test_labels(task, 1e6 if values else np.arange(300))
    assert weights(pb.train(task, "auto", **QUICK)) == weights(pb.train(other, "auto", **QUICK))


def test_an_interrupted_search_goes_on_as_it_would_have(tmp_path, monkeypatch):
    def train(name):
        return pb.train(
            tasks.words(), "auto:mlp", seeds=1, trials=7, epochs=65, out=tmp_path / name
        )

    whole, started, start = train("whole"), [], trainer.Trainer.__init__

    def counted(self, *arguments):
        started.append(self)
        if len(started) == 6:
            raise KeyboardInterrupt
        start(self, *arguments)

    monkeypatch.setattr(entry, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(trainer.Trainer, "__init__", counted)
    with pytest.raises(KeyboardInterrupt):
        train("resumed")
    resumed = train("resumed")
    merits = [[t["merit"] for t in run.fits["auto:mlp"][0].trials] for run in (whole, resumed)]
    assert (len(started), merits[0], weights(resumed)) == (8 + 6, merits[1], weights(whole))


@pytest.mark.parametrize("make", [tasks.molecules, tasks.words, lambda: pb.communities(3)])
def test_every_kind_of_task_keeps_given_settings(make):
    run = pb.train(make(), "auto", seeds=1, trials=12, epochs=2, hidden=8, lr=0.02)
    trials = run.fits["auto"][0].trials
    assert [(t["settings"]["hidden"], t["settings"]["lr"]) for t in trials] == [((8,), 0.02)] * 12


def test_the_budget_ends_the_search_but_not_the_first_trial():
    first, *others = pb.train(high_pass(), "auto", budget=1e-9, **QUICK).fits["auto"][0].trials
    assert (first["epochs"], [trial["epochs"] for trial in others]) == (15, [1])


def test_the_validation_prior_is_bayes_rule():
    labels = np.r_[[0, 1] * 30, [0] * 27, [1] * 3]
    task = pb.Task(pb.ring(90), np.ones(90), labels, train=range(60), validation=range(60, 90))
    plain, shifted = (
        pb.train(task, "mlp", seeds=1, epochs=1, prior=prior).predict()["p(1)"].iloc[0]
        for prior in ("training", "validation")
    )
    assert shifted / (1 - shifted) == pytest.approx(plain / (1 - plain) * 3.5 / 27.5, rel=1e-4)


def test_residual_layers_against_their_formula():
    network = pb.nn.Network(3, 2, "mlp", hidden=(4, 4), residual=True)
    (first, second, last), x = network.layers, torch.randn(5, 3)
    h = torch.layer_norm(first(x), [4]).relu()
    expected = last(torch.layer_norm(second(h) + h, [4]).relu())
    torch.testing.assert_close(network(x, None), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--budget", 5], "for the model 'auto'"),
        (["-m", "auto", "--budget", 0], "budget must be"),
        (["-m", "auto:chebnt"], "did you mean 'chebnet'"),
        (["-m", "auto", "--curve", "1,0"], "does not go with curve"),
        (["-m", "auto", "--lr", 1e30, "--trials", 2], "NaN"),
        (["-m", "gcn", "--curve", "1,0"], "depends on the graph"),
        (["--curve", "low"], "--curve takes numbers"),
    ],
)
def test_bad_options(run, arguments, message):
    assert message in run("train", "communities", *arguments)[0]


def test_the_command(run):
    code, out, err = run("train", "karate", "-m", "auto", "--trials", 2, "--epochs", 3, "--json")
    assert (code, err.count("of 2 trials")) == (0, 3)
    assert all(fit["members"][0]["epochs"] == 3 for fit in json.loads(out)["fits"])
