import io
import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import passband as pb
from passband.base import progress


def test_table_shows_the_six_designs(run):
    status, out, _ = run("profile", "karate")
    rows = {line.split()[0]: line for line in out.splitlines() if line.strip()}
    assert not status
    assert {"mlp", "gcn", "gin", "gat", "chebnet", "cayleynet", "theory", "label"} <= set(rows)
    assert "low-pass" in rows["gcn"]
    assert "█" in rows["gcn"]
    assert "auto" in rows["exact:"]


def test_json_is_alone_on_standard_output_and_loads(run, write):
    write("a,b\nb,a\nb,c\n")
    _, out, err = run("profile", "edges.csv", "-s", "gcn", "--json", "-o", "p.csv")
    assert "direction is dropped" in err
    assert json.loads(out)["verdict"] == ["low-pass"]
    assert_allclose(pb.load(write(out, "p.json")).response, [[0.994017, 0.5, -0.160684]], atol=1e-6)


def test_options_reach_the_library(run, write):
    write("x,y,z\n3,1,2\n2,2,3\n1,3,4\n")
    write("id,f,kind\n4,1,a\n3,0,a\n2,5,b\n1,2,b\n", "nodes.csv")
    columns = "--source y --target z --weight x --nodes nodes.csv --label kind --header"
    method = "--method estimate --bands 9 --seed 3 --vectors 32 --laplacian combinatorial"
    _, out, _ = run(
        "profile", "edges.csv", "-s", "gat:draws=2", "--json", *f"{columns} {method}".split()
    )
    ends, nodes = (
        [[0, 1, 2], [1, 2, 3]],
        {"features": np.float32([[2], [5], [0], [1]]), "labels": list("bbaa")},
    )
    graph = pb.Graph.from_edges(ends, [3, 2, 1], **nodes)
    options = {"vectors": 32, "laplacian": "combinatorial", "labels": True}
    assert (
        json.loads(out) == pb.profile(graph, pb.GAT(draws=2), "estimate", 9, 3, **options).to_dict()
    )


def test_full_profile_and_every_output(run, tmp_path):
    names = [f"p.{suffix}" for suffix in ("png", "svg", "pdf", "csv", "json")]
    status, out, _ = run("profile", "path:3", "-s", "mean", "--full", *(f"-o{n}" for n in names))
    assert not status
    assert "moved up" in out
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(names)
    assert pb.load(tmp_path / "p.json").matrix[0, 2, 0] == pytest.approx(0.201184, abs=1e-6)


def test_file_names_stay_text_and_come_before_built_in_graphs(run, write):
    write("1 2\n", "[red]:smile:.txt")
    write("1 2\n", "karate")
    assert run("profile", "[red]:smile:.txt")[1].startswith("[red]:smile:.txt: 2 nodes")
    assert run("profile", "karate")[1].startswith("karate: 2 nodes")


@pytest.mark.parametrize(("name", "method"), [("cora", "estimate"), ("enzymes", "exact")])
def test_named_data_sets(run, dataset, data_dir, name, method):
    result = json.loads(run("profile", name, "--data-dir", data_dir, "--json")[1])
    assert result["method"] == method
    assert result["verdict"][:2] == ["all-pass", "low-pass"]
    assert np.sum(result["density"]) == pytest.approx(dataset(name).num_nodes, rel=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gone.csv", "gone.csv: no such file"),
        ("karat", "did you mean 'karate'"),
        ("bad.csv", "bad.csv: row 2: edge (2, 3) has weight -1"),
        ("karate -s gnn", "unknown support 'gnn'"),
        ("karate --method best", "unknown method"),
        ("karate --nodes bad.csv", "does not apply"),
        ("ring:1", "at least 3"),
        ("ring:1000000 --method exact", "GB"),
        ("karate -o p.jpeg", "must end in"),
        ("karate -o no/p.png", "no folder"),
        ("bad.csv -o ./bad.csv", "it is an input"),
        ("bad.csv --weight 3 --unweighted", "not both"),
    ],
)
def test_bad_input_is_one_line(run, write, arguments, message):
    bad = write("1,2,1\n2,3,-1\n", "bad.csv")
    status, *_ = run("profile", *arguments.split())
    assert status.startswith("error: ")
    assert message in status
    assert "\n" not in status
    assert bad.read_text() == "1,2,1\n2,3,-1\n"


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


def test_a_real_process_fails_without_a_traceback(tmp_path):
    done = python("-m", "passband", "profile", "gone.csv", cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "error: gone.csv: no such file\n")


@pytest.mark.parametrize(("options", "shown"), [([], "b"), (["-W", "default"], "ab")])
def test_deprecations_are_shown_only_on_request(options, shown):
    program = (
        "import warnings; from passband.cli import main\n"
        "main.app = lambda **_: (warnings.warn('a', FutureWarning), warnings.warn('b'))\n"
        "main.main()"
    )
    done = python(*options, "-c", program)
    assert done.stderr.splitlines() == [f"warning: {message}" for message in shown]


def test_files_are_written_even_if_nobody_reads_the_table(tmp_path):
    command = [sys.executable, "-m", "passband", "profile", "karate", "-o", "p.json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert pb.load(tmp_path / "p.json").names[1] == "gcn"


def test_a_terminal_without_unicode(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = python("-m", "passband", "profile", "karate")
    assert done.returncode == 0
    assert "low-pass" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("--help", "numpy"),
        ("profile --help", "numpy"),
        ("profile karate", "pyarrow"),
        ("profile edges.csv --method estimate", "pandas"),
    ],
)
def test_small_jobs_import_nothing_heavy(write, tmp_path, arguments, unwanted):
    write("source,target,weight\na,b,1\nb,c,2\n")
    done = python(
        "-X", "importtime", "-m", "passband", *arguments.split(), cwd=tmp_path, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numba", "matplotlib", unwanted}


def test_long_work_shows_a_bar_on_a_terminal(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    for wanted in (True, False):
        monkeypatch.setattr(sys, "stderr", terminal := Terminal())
        pb.profile(pb.grid(20), "gcn", "estimate", progress=wanted)
        assert ("Estimating with" in terminal.getvalue()) == wanted


@pytest.mark.parametrize(("flag", "name"), [(["page.html"], "page.html"), ([], "report.html")])
def test_report_is_written_with_or_without_a_name(run, write, tmp_path, flag, name):
    write("<b>hub</b>,x\n<b>hub</b>,y\n")
    status, out, _ = run("profile", "edges.csv", "--report", *flag, "-s", "gcn")
    page = (tmp_path / name).read_text()
    assert not status
    assert f"wrote {name}" in out
    assert "&lt;b&gt;hub&lt;/b&gt;" in page
    assert "gcn: low-pass" in page


def test_report_must_be_html(run):
    assert "must end in .html" in run("profile", "karate", "--report", "page.png")[0]
