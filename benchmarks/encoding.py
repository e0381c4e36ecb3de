"""Node tables as they come: scores against columns encoded by hand, and speed against pandas."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

import passband as pb
from benchmarks.common import header, row, seconds, times

ROWS = 1_000_000
FACEBOOK = ["status", "gender", "major", "minor", "dorm", "year", "school"]


def amherst(data):
    """From its raw table, and with each code one-hot."""
    stored = loadmat(data / "Facebook100" / "Amherst41.mat", spmatrix=False)
    table = pd.DataFrame(stored["local_info"].astype(int), columns=FACEBOOK)
    table["gender"] = table.gender.where(table.gender > 0).astype("Int64")
    sources, targets = stored["A"].nonzero()
    raw = pb.read_task(pd.DataFrame({"source": sources, "target": targets}), table, label="gender")
    codes = table.drop(columns="gender")
    one_hot = pd.get_dummies(codes.astype(str)).to_numpy()
    return raw, pb.Task(raw.graph, one_hot, raw.labels)


def tolokers(data):
    """From its raw table, and with the features that PyG gives it."""
    stored = np.load(data / "Heterophilous" / "tolokers" / "raw" / "tolokers.npz")
    edges = pd.DataFrame(stored["edges"], columns=["source", "target"])
    raw = pb.read_task(edges, data / "Tolokers-table" / "nodes.tsv", label="banned")
    return raw, pb.Task(raw.graph, stored["node_features"], raw.labels)


def scores(data):
    header("Data", "Model", "Raw table", "Encoded by hand")
    for name, tasks in (("Amherst41", amherst(data)), ("Tolokers", tolokers(data))):
        runs = [pb.train(task, ["mlp", "sage"], seeds=3, epochs=200) for task in tasks]
        for model in ("mlp", "sage"):
            row(name, model, *(f"{100 * run.test_score[model]:.1f}" for run in runs))


def write_tables(folder, rows):
    """25 measures, of which 10 have gaps; 5 counts; 12 categories; 5 flags; 3 dates."""
    import pyarrow as pa
    from pyarrow import csv

    random, columns = np.random.default_rng(0), {"id": np.arange(rows)}
    for n in range(25):
        values = (random.normal(50, 10, rows) if n % 5 else random.lognormal(3, 2, rows)).round(3)
        columns[f"measure{n}"] = pa.array(values, mask=random.random(rows) < 0.05 * (n < 10))
    for n in range(5):
        columns[f"count{n}"] = random.poisson(3 * 4**n, rows)
    for n, size in enumerate([3, 4, 5, 8, 10, 12, 20, 30, 50, 200, 1000, 5000]):
        columns[f"kind{n}"] = pa.array([f"k{v}" for v in range(size)]).take(
            random.integers(size, size=rows)
        )
    for n in range(5):
        columns[f"flag{n}"] = random.random(rows) < 0.3
    for n in range(3):
        columns[f"date{n}"] = np.datetime64("2020-01-01") + random.integers(1500, size=rows)
    columns["label"] = random.integers(2, size=rows)
    plain = csv.WriteOptions(quoting_style="none", quoting_header="none")
    csv.write_csv(pa.table(columns), folder / "nodes.csv", plain)
    ring = {"source": np.arange(rows), "target": np.roll(np.arange(rows), 1)}
    csv.write_csv(pa.table(ring), folder / "edges.csv", plain)


def with_passband(folder):
    """This also reads a ring of edges, joins the rows to it, and looks for ids and leaks."""
    return pb.read_task(folder / "edges.csv", folder / "nodes.csv").features


def with_scikit_learn(folder):
    """It is told each column's kind."""
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    kinds, dates = [f"kind{n}" for n in range(12)], [f"date{n}" for n in range(3)]
    frame = pd.read_csv(folder / "nodes.csv", engine="pyarrow", dtype_backend="pyarrow")
    numbers = frame.columns.drop(["id", "label", *kinds])
    # Its encoder is several times faster on pandas' codes than on text.
    codes = {name: frame[name].factorize()[0] for name in kinds}
    days = {name: frame[name].astype("int32[pyarrow]") for name in dates}
    frame = frame.assign(**codes, **days).astype(dict.fromkeys(numbers, "float32"))
    return make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(copy=False)), numbers),
        (OneHotEncoder(handle_unknown="ignore", dtype=np.float32), kinds),
    ).fit_transform(frame)


def measure(name, folder):
    """In a process of its own, so that the peak of memory is this reader's."""
    import resource

    reader = globals()[name]
    reader(folder / "small")  # Imports are not timed.
    start = time.perf_counter()
    reader(folder)
    elapsed = time.perf_counter() - start
    print(json.dumps([elapsed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20]))


def speed():
    header(f"{ROWS:,} rows of 50 columns", "Time", "Peak memory", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        (small := Path(folder) / "small").mkdir()
        write_tables(small, 1000)
        command = [sys.executable, "-m", "benchmarks.encoding"]
        subprocess.run([*command, "write", folder], check=True)
        best = {}
        for name in ("with_passband", "with_scikit_learn"):
            runs = [json.loads(subprocess.check_output([*command, name, folder])) for _ in range(3)]
            best[name], peak = min(runs)
            ratio = times(best[name] / best["with_passband"])
            row(
                name.removeprefix("with_").replace("_", "-"),
                seconds(best[name]),
                f"{peak:.1f} GB",
                ratio,
            )


def run(data):
    scores(data)
    print()
    speed()


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write_tables(Path(sys.argv[2]), ROWS)
    else:
        measure(sys.argv[1], Path(sys.argv[2]))
