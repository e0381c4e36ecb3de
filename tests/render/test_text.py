"""What passband prints, also on streams that are not UTF-8, as a pipe on Windows is not."""

import io
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from rich.console import Console

import passband as pb
from passband.base.text_table import TextTable
from passband.base.words import counted, listed, printable
from passband.render import terminal

STORED = Path(__file__).parents[1] / "stored"
SHOW = {
    "profile": terminal.show_profile,
    "full_profile": terminal.show_full_profile,
    "probe": terminal.show_probe,
    "advice": terminal.show_advice,
}


def printed(*values):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252")
    print(*values, *map(repr, values), file=stream, flush=True)
    return stream.buffer.getvalue().decode("cp1252")


def shown(show, value, encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    show(Console(file=stream, width=80), value)
    return [line.rstrip() for line in stream.buffer.getvalue().decode(encoding).splitlines()]


@pytest.mark.parametrize(
    ("strong", "words"), [([1], "near frequency 0.25"), ([6, 7, 8], "from frequency 1.5 to 2")]
)
def test_advice_prints_on_cp1252(strong, words):
    advice = pb.advise(pb.communities(3))
    scores = 0.9 * np.isin(np.arange(9), strong)
    advice = replace(advice, band_score=scores, band_stderr=np.full(9, 0.01))
    assert f"the labels best {words}." in printed(advice, advice.findings)


def test_a_probe_prints_on_cp1252():
    probe = pb.load(STORED / "probe-1.json")
    energy = np.array([0.1, 0.2, 0.7])
    probe = replace(probe, label_energy=energy, feature_energy=energy, skipped={"a": "why"})
    text = printed(probe, probe.findings, probe.notes, probe.curves, probe.supports)
    # The eigenvalue at 1 itself counts half.
    assert "Above frequency 1 lies 80% of the features' and 80% of the labels' energy" in text


@pytest.mark.parametrize("method", ["auto", "exact", "estimate"])
def test_other_results_print_on_cp1252(method):
    graph = pb.karate()
    for result in (
        pb.profile(graph, method=method),
        pb.full_profile(graph, "gcn", method),
        pb.energy_spectrum(graph, graph.degrees, method),
    ):
        assert result.note in printed(result)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
@pytest.mark.parametrize("kind", SHOW)
def test_the_commands_tables_need_no_escapes(kind, encoding):
    result = pb.load(STORED / f"{kind}-1.json")
    lines, in_unicode = (shown(SHOW[kind], result, each) for each in (encoding, "utf-8"))
    assert len(lines) == len(in_unicode)
    assert set(lines[1]) == {"-"}
    assert not set("".join(lines)) & set("\\?|")


def test_columns_stay_aligned_where_characters_are_replaced():
    table = TextTable(["model", "± 95%"], [["名", "–"], ["gcn", "1.25"]], range(1, 2))
    assert shown(terminal.show_table, table, "ascii") == [
        "model   +/- 95%",
        "---------------",
        "\\u540d        -",
        "gcn        1.25",
    ]
    assert shown(terminal.show_table, table, "cp1252")[0] == "model   ± 95%"


def test_a_table_as_plain_text():
    rows = [["名前", "1.5", "pick"], ["chebnet", "10.25", ""]]
    assert str(TextTable(["model", "score", ""], rows, range(1, 2))).splitlines() == [
        "model    score",
        "--------------------",
        "名前       1.5  pick",
        "chebnet  10.25",
    ]
    assert str(TextTable(["a", "b"], [], range(0))) == "a  b\n----"


def test_words():
    assert [counted(n, "node") for n in (0, 1, 2708)] == ["0 nodes", "1 node", "2,708 nodes"]
    assert [listed(list("abc"[:n])) for n in (1, 2, 3)] == ["a", "a and b", "a, b and c"]
    assert printable("λ ± é", "cp1252") == "lambda ± é"
    assert printable("λ ± é", "utf-8") == "λ ± é"


def test_results_are_read_and_saved_without_the_renderer(tmp_path):
    code = (
        "import sys, passband as pb; r = pb.load(sys.argv[1]); print(r); r.save(sys.argv[2]); "
        "sys.exit(', '.join({'matplotlib', 'rich', 'passband.render'} & set(sys.modules)) or 0)"
    )
    files = STORED / "probe-1.json", tmp_path / "r.csv"
    done = subprocess.run([sys.executable, "-c", code, *files], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
