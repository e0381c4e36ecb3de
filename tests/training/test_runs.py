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


@pytest.mark.parametrize("name", ["run-2", "export-2"])
def test_a_version_2_folder_still_opens(name):
    folder = Path(__file__).parents[1] / "stored"
    run, own = pb.load_run(folder / name), pb.load_run(folder / "run-2")
    stored = json.loads((folder / name / "metrics.json").read_text())
    assert (run.test_score, run.test_interval) == (stored["test_score"], stored["test_interval"])
    for model in run.fits:
        (file,) = (folder / "run-2" / "models").glob(f"{model}/seed-0/predictions.csv")
        wanted = [float(row.split(",")[-1]) for row in file.read_text().split()[1:]]
        assert_allclose(run.predict(own.task, model).iloc[:, -1], wanted, atol=1e-5)


def test_repeating_a_version_1_run_trains_nothing(tmp_path, interrupt):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored" / "search-1", tmp_path / "run")
    old, before, seen = pb.load_run(folder), contents(folder), interrupt(99)
    models = {"auto": {"trials": 3}, "once": {"model": "chebnet:terms=2", "precompute": True}}
    again = pb.train(old.task, models, seeds=1, epochs=2, hidden=8, out=folder)
    assert (again.fits, seen, contents(folder)) == (old.fits, [], before)
    assert "only the seeds' noise" in str(again)


def test_only_files_that_passband_wrote_are_removed(tmp_path, interrupt):
    def train(model, **options):
        return pb.train(tasks.words(), model, out=tmp_path, **SMALL, **options)

    train("gcn")
    names = "models/notes.txt", "models/gcn/seed-0/plot.png", ".draft.part", "a/.b.part", ".next/x"
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")
    (leftover := tmp_path / "models/gcn/seed-1" / f".passband-{'a' * 32}.part").touch()
    train("gcn")
    assert not leftover.exists()
    interrupt(11)
    with pytest.raises(KeyboardInterrupt):
        train("sage", overwrite=True)
    interrupt(99)
    train("mlp", overwrite=True)
    assert [(tmp_path / name).read_text() for name in names] == ["mine"] * len(names)
    of_run = {str(file) for file in contents(tmp_path)} - set(names)
    assert {name for name in of_run if "mlp" not in name} == {"settings.json", "metrics.json"}


def test_weights_whose_end_is_zeroed_are_refused(tmp_path, interrupt):
    def zero_the_end(file):
        file.write_bytes(file.read_bytes()[:-64] + bytes(64))

    interrupt(13)
    with pytest.raises(KeyboardInterrupt):
        pb.train(tasks.words(), out=tmp_path, **SMALL)
    interrupt(99)
    zero_the_end(checkpoint := tmp_path / "models/gcn/seed-1/checkpoint.safetensors")
    with pytest.raises(pb.PassbandError, match=r"checkpoint.safetensors is damaged: its checksum"):
        pb.train(tasks.words(), out=tmp_path, **SMALL)
    checkpoint.unlink()
    pb.train(tasks.words(), out=tmp_path, **SMALL)
    zero_the_end(tmp_path / "models/gcn/seed-0/weights.safetensors")
    with pytest.raises(pb.PassbandError, match=r"weights.safetensors is damaged: its checksum"):
        pb.load_run(tmp_path).predict()


def changed_copies(value):
    """The JSON value, with each of its entries in turn replaced by values of other types."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 1)):
            for other in changed_copies(value[key]):
                copy = value.copy()
                copy[key] = other
                yield copy
    yield from (other for other in ("x", -1.5, [[]], None) if type(other) is not type(value))


@pytest.mark.parametrize("name", ["settings.json", "models/gcn/seed-0/metrics.json"])
def test_a_wrongly_typed_field_gives_no_traceback(name, tmp_path, write):
    task = pb.read_task(*tasks.tables(tasks.communities(), write))
    folder = pb.train(task, out=tmp_path / "run", seeds=1, epochs=1, hidden=8).path
    refused = 0
    for changed in changed_copies(json.loads((folder / name).read_text())):
        (folder / name).write_text(json.dumps(changed))
        try:
            run = pb.load_run(folder)
            str(run), run.to_json(), run.predict(task)
        except pb.PassbandError:
            refused += 1
    assert refused > 40
