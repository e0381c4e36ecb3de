import json
import shutil
from pathlib import Path

import pytest
import tasks
from filelock import FileLock
from numpy.testing import assert_allclose

import passband as pb
from passband.training import entry, trainer

SMALL = {"seeds": 2, "epochs": 8, "hidden": 8}


def contents(folder):
    files = (f for f in folder.rglob("*") if f.is_file() and f.name not in (".lock", "data.npz"))
    return {file.relative_to(folder): file.read_bytes() for file in files}


@pytest.fixture
def interrupt(monkeypatch):
    """Stop in the middle of the n-th epoch from now. Returns the list of epochs that began."""
    monkeypatch.setattr(entry, "CHECKPOINT_SECONDS", 0)
    finite = trainer.Trainer._finite

    def after(count):
        seen = []

        def counted(self, loss, part):
            seen.extend([self.fit.epochs] * (part == "validation"))
            if len(seen) == count:
                raise KeyboardInterrupt
            return finite(self, loss, part)

        monkeypatch.setattr(trainer.Trainer, "_finite", counted)
        return seen

    return after


@pytest.mark.parametrize(
    ("make", "model", "options"),
    [
        (tasks.words, "gat", {"filter_dropout": 0.3}),
        (tasks.words, "jacobi", {"decay": 1.0, "schedule": "cosine"}),
        (tasks.molecules, "gin", {"batch_size": 7}),
    ],
)
def test_an_interrupted_run_resumes_to_the_same_bytes(make, model, options, tmp_path, interrupt):
    def train(name):
        return pb.train(make(), model, out=tmp_path / name, **SMALL, **options)

    train("whole")
    interrupt(13)
    with pytest.raises(KeyboardInterrupt):
        train("resumed")
    with pytest.raises(pb.PassbandError, match="unfinished"):
        pb.load_run(tmp_path / "resumed")
    seen = interrupt(99)
    train("resumed")
    assert seen == [4, 5, 6, 7]
    assert contents(tmp_path / "resumed") == contents(tmp_path / "whole")


def test_a_finished_run_stays_until_its_replacement_is_whole(tmp_path, interrupt):
    def train(**options):
        return pb.train(tasks.words(), out=tmp_path, **SMALL | options)

    first = train()
    (tmp_path / "notes.txt").write_text("mine")
    before, seen = contents(tmp_path), interrupt(99)
    assert (train().fits, seen) == (first.fits, [])
    with pytest.raises(pb.PassbandError, match="finished run with other models"):
        train(lr=0.1)
    with pytest.raises(pb.PassbandError, match="other data"):
        pb.train(tasks.words(1), out=tmp_path, **SMALL)
    with pytest.raises(pb.PassbandError, match="NaN"):
        train(lr=1e30, overwrite=True)
    interrupt(11)
    with pytest.raises(KeyboardInterrupt):
        train(model="mlp", overwrite=True)
    assert before.items() <= contents(tmp_path).items()
    interrupt(99)
    assert train(model="mlp", overwrite=True).fits == pb.load_run(tmp_path).fits
    assert [path.name for path in (tmp_path / "models").iterdir()] == ["mlp"]
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_replacement_that_was_half_moved_in_is_completed(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    pb.train(tasks.words(), out=old, **SMALL)
    pb.train(tasks.words(), "mlp", out=new, **SMALL)
    shutil.copytree(new, old / ".next")
    shutil.rmtree(old / "models")
    (old / ".next" / "models").replace(old / "models")
    pb.train(tasks.words(), "mlp", out=old, **SMALL)
    assert contents(old) == contents(new)


def test_folders_that_are_not_free(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(pb.PassbandError, match="other files"):
        pb.train(tasks.words(), out=tmp_path, overwrite=True)
    (tmp_path / "run").mkdir()
    with (
        FileLock(tmp_path / "run" / ".lock"),
        pytest.raises(pb.PassbandError, match="another proc"),
    ):
        pb.train(tasks.words(), out=tmp_path / "run")


@pytest.mark.parametrize(
    "name",
    [
        "settings.json",
        "data.npz",
        "models/gcn/seed-0/weights.safetensors",
        "models/gcn/seed-0/metrics.json",
    ],
)
def test_a_damaged_file_is_named(name, tmp_path):
    pb.train(tasks.words(), out=tmp_path, **SMALL)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:50])
    with pytest.raises(pb.PassbandError, match=name):
        pb.load_run(tmp_path).predict()


@pytest.mark.parametrize("name", ["run-1", "search-1"])
def test_a_version_1_run_still_opens(name):
    folder = Path(__file__).parents[1] / "stored" / name
    run = pb.load_run(folder)
    assert run.test_score == json.loads((folder / "metrics.json").read_text())["test_score"]
    for model in run.fits:
        rows = (folder / "models" / model / "seed-0" / "predictions.csv").read_text().split()[1:]
        stored = [float(row.split(",")[-1]) for row in rows]
        assert_allclose(run.predict(model=model).iloc[:, -1], stored, atol=1e-5)
