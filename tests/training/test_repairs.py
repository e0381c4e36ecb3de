"""Repairing a run, in the library and with the command."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tasks
import torch
from numpy.testing import assert_allclose

import passband as pb

QUICK = {"seeds": 2, "epochs": 40, "hidden": 16, "progress": False}


def high_pass(**options):
    return tasks.planted(lambda f: f**2, **options)


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    run = pb.train(high_pass(), ["gcn", "chebnet"], out=folder / "run", **QUICK)
    return run, run.repair(folder / "better", "gcn")


def test_the_probe_the_repair_and_the_predictions_agree(both):
    run, better = both
    found, loaded = run.probe("gcn", tolerance=0.9), pb.load_run(better.path)
    assert (found.diagnosis, found.score) == ("missing-bands", run.fits["gcn"][0].validation_score)
    assert found.evidence.next_step == f"passband repair {run.path} --model gcn"
    assert loaded.repairs[0].gain == found.headroom
    table = loaded.predict().query("split == 'test'")
    assert (table.prediction == table.label).mean() == loaded.fits["gcn"][0].test_score
    assert loaded.test_score["gcn"] > run.test_score["gcn"] + 0.15
    assert loaded.probe(tolerance=0.9).diagnosis == "healthy"
    assert pb.load_run(run.path).test_score == run.test_score


def test_the_module_the_export_and_new_data_agree(both, tmp_path):
    (_, better), new = both, high_pass(seed=1)
    wanted, listed = better.predict(new), new.graph.listed
    module = better.model()(
        torch.tensor(new.features), torch.tensor(np.array([listed.sources, listed.targets]))
    )
    assert_allclose(module.detach().sigmoid()[:, 0], wanted.iloc[:, -1], atol=1e-4)
    exported = pb.load_run(better.export(tmp_path / "shared").path)
    assert exported.predict(new).equals(wanted)
    assert (wanted.prediction == new.labels).mean() > 0.8
    own = exported.model().correction
    assert own.edge_index.numel() + own.labels.numel() + own.fingerprint.numel() == 0


def test_test_labels_change_no_weight():
    task = high_pass(values=True)
    other = tasks.with_other_test_labels(task, 9.0)
    runs = [pb.train(each, "gcn", **QUICK | {"seeds": 1}).repair() for each in (task, other)]
    torch.testing.assert_close(*(run.model().state_dict() for run in runs), rtol=0, atol=0)
    assert runs[0].test_score["gcn"] > 0.8


def test_a_split_by_time_is_repaired_without_the_labels_or_the_future():
    plain = tasks.planted(lambda f: 1 + 0 * f, nodes=1000)
    task = pb.Task(plain.graph, plain.features, plain.labels, times=np.arange(1000))
    run = pb.train(task, "gcn", **QUICK | {"seeds": 1})
    better = run.repair()
    assert better.repairs[0].sources == ("features", "outputs")
    assert better.repairs[0].score == run.validation_score["gcn"]
    assert better.test_score["gcn"] > run.test_score["gcn"] + 0.1


def test_what_cannot_be_repaired(both):
    run, better = both
    with pytest.raises(pb.PassbandError, match="repaired already"):
        better.repair()
    with pytest.raises(pb.PassbandError, match="folder of its own"):
        run.repair(run.path, overwrite=True)
    with pytest.raises(pb.PassbandError, match="predicts graphs"):
        pb.train(tasks.molecules(), "gcn", seeds=1, epochs=1).repair()


def test_the_command(run, both, tmp_path):
    folder = both[0].path
    code, out, _ = run("probe", folder, "-m", "gcn", "--layer-reliance", "--tolerance", 0.9)
    assert (code, "The model misses" in out, "lost at" in out) == (0, True, True)
    code, out, _ = run("repair", folder, "-m", "gcn", "--report")
    assert (code, f"{100 * both[1].test_score['gcn']:.2f}" in out) == (0, True)
    assert "added from the features" in Path("report.html").read_text(encoding="utf-8")
    stored = json.loads(run("repair", folder, "-m", "gcn", "--json")[1])
    assert (stored["path"], stored["test_score"]) == (f"{folder}-repaired", both[1].test_score)
    assert run("predict", stored["path"])[0] == 0
    assert_allclose(pd.read_csv("predictions.csv").iloc[:, -1], both[1].predict().iloc[:, -1])


def test_the_command_writes_nothing_where_nothing_is_gained(run):
    task = high_pass()
    noise = pb.Task(task.graph, task.features, np.random.default_rng(0).integers(2, size=600))
    pb.train(noise, "gcn", out="noise", **QUICK)
    code, out, _ = run("repair", "noise")
    assert (code, "nothing to gain" in out, Path("noise-repaired").exists()) == (0, True, False)


def test_a_version_3_run_still_opens():
    folder = Path(__file__).parents[1] / "stored" / "repaired-3"
    run, stored = pb.load_run(folder), pd.read_csv(folder / "models/mlp/seed-0/predictions.csv")
    assert run.repairs[0].gain > 0
    assert_allclose(run.predict().iloc[:, -1], stored.iloc[:, -1], atol=1e-5)
