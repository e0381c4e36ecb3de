import json
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
import tasks

SMALL = "--seeds", 2, "--epochs", 30, "--hidden", 8


@pytest.fixture
def files(write):
    edges, nodes = tasks.tables(tasks.communities(), write, ["train", "val", "test"])
    return edges, "--nodes", nodes


def test_train_probe_and_predict_on_a_users_files(run, files):
    code, out, err = run("train", *files, "-m", "mlp,chebnet:terms=3", *SMALL, "--json")
    found = json.loads(out)
    assert (code, list(found["test_score"])) == (0, ["mlp", "chebnet:terms=3"])
    assert found["test_score"]["chebnet:terms=3"] > 0.85
    assert "given split of 36 / 36 / 36" in err
    folder = Path(found["path"])
    stored = pd.read_csv(folder / "models/chebnet_terms_3/seed-0/predictions.csv", index_col="node")
    assert stored.loc[["n0", "n41", "n82"], "label"].tolist() == ["ant", "bee", "'=cat"]
    assert stored.prediction[stored.label.isna()].notna().sum() == 12

    code, out, _ = run("train", *files, "-m", "mlp", "-m", "chebnet:terms=3", *SMALL)
    assert f"{100 * found['test_score']['mlp']:.2f}" in out
    assert list(Path("runs").absolute().iterdir()) == [folder]

    code, out, _ = run("probe", folder, "--report")
    assert (code, "whole model" in out) == (0, True)
    assert "Side by side" in Path("report.html").read_text(encoding="utf-8")

    # New data: no labels, and its rows and columns in another order.
    table = pd.read_csv(files[2]).drop(columns=["class", "split"])
    table.iloc[::-1, ::-1].to_csv("new.csv", index=False)
    assert run("predict", folder, files[0], "--nodes", "new.csv")[0] == 0
    again = pd.read_csv("predictions.csv", index_col="node")
    pd.testing.assert_frame_equal(again, stored[again.columns], atol=1e-5)
    table.drop(columns="f1").to_csv("new.csv", index=False)
    assert "feature 'f1'" in run("predict", folder, files[0], "--nodes", "new.csv")[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "karate", "--hidden", "wide"], "whole numbers"),
        (["train", "karate", "--seeds", "0"], "--seeds"),
        (["train", "ring"], "no labels"),
        (["probe", "."], "not a run"),
        (["reproduce", "node"], "did you mean 'nodes'"),
        (["reproduce", "filters", "--data-dir", "."], "2Dgrid.mat is missing"),
    ],
)
def test_errors(run, arguments, message):
    assert message in run(*arguments)[0]
    assert not Path("runs").exists()


def test_a_killed_run_resumes_to_the_same_result(run, files):
    arguments = ["train", *map(str, files), "--seeds", "1", "--epochs", "400", "--patience", "400"]
    program = (
        "from passband.training import entry; entry.CHECKPOINT_SECONDS = 0\n"
        "from passband.cli.main import main; main()"
    )
    with subprocess.Popen([sys.executable, "-c", program, *arguments, "-o", "killed"]) as process:
        while not list(Path("killed").rglob("checkpoint*")) and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert not Path("killed/metrics.json").exists()
    assert [run(*arguments, "-o", name)[0] for name in ("killed", "whole")] == [0, 0]
    for name in ("metrics.json", "models/gcn/seed-0/weights.safetensors"):
        assert Path("killed", name).read_bytes() == Path("whole", name).read_bytes()
