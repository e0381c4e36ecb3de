import json
from dataclasses import fields
from pathlib import Path
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import passband as pb

STORED = Path(__file__).parents[1] / "stored"
RESULTS = {
    "exact": lambda: pb.profile(pb.karate(), labels=True),
    "cloud": lambda: pb.profile(pb.communities(4), ["gcn", "gat"], laplacian="combinatorial"),
    "estimate": lambda: pb.profile(pb.karate(), ["gcn", "gat", "chebnet", "mean"], "estimate"),
    "one node": lambda: pb.profile(pb.path(1), "gcn", laplacian="combinatorial"),
    "full": lambda: pb.full_profile(pb.karate(), ["gcn", "mean"], bands=33),
    "full of one node": lambda: pb.full_profile(pb.path(1), "gcn"),
    "advice": lambda: pb.advise(pb.communities(3)),
    "energy": lambda: pb.energy_spectrum(pb.karate(), np.eye(34)[:, :2]),
}


@pytest.fixture(scope="module", params=RESULTS)
def result(request):
    return RESULTS[request.param]()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_json_loads_again(result, tmp_path):
    result.save(tmp_path / "r.json")
    json.loads((tmp_path / "r.json").read_text(), parse_constant=pytest.fail)
    loaded = pb.load(tmp_path / "r.json")
    assert type(loaded) is type(result)
    for field in fields(result):
        assert_array_equal(getattr(loaded, field.name), getattr(result, field.name))


def test_csv_holds_the_frame(result, tmp_path):
    result.save(tmp_path / "r.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "r.csv"), result.to_frame())


def test_every_result_has_a_picture(result, tmp_path):
    result.save(tmp_path / "r.PNG", title="a title")
    assert plt.imread(tmp_path / "r.PNG", "png").std() > 0.05
    assert not plt.get_fignums()


def test_a_result_saves_itself_as_a_page(tmp_path):
    pb.profile(pb.ring(4), "gcn").save(tmp_path / "r.html", title="a \udcff title")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<title>a \\udcff title</title>" in page
    # GCN's response on this ring runs from 1 to -1/3.
    assert '>1.000</td><td class="number">-0.333<' in page


def test_version_1_files_still_open():
    profile = pb.load(STORED / "profile-1.json")
    assert_allclose(profile.response[0], [0.994017, 0.5, -0.160684], atol=1e-6)
    assert pb.load(STORED / "full_profile-1.json").matrix[0, 2, 0] == pytest.approx(
        0.201184, abs=1e-6
    )
    assert_allclose(pb.load(STORED / "energy_spectrum-1.json").energy, [0.25, 0.5, 0.25])
    # GCN's support on a ring of four nodes, with a weight of 2.
    probe = pb.load(STORED / "probe-1.json")
    assert_allclose(probe.overall.gain, [2, 2 / 3, 2 / 3], atol=1e-6)
    assert_allclose(probe.layers["conv"].supports.profile.response, [[1, 1 / 3, -1 / 3]], atol=1e-6)
    assert_allclose(pb.load(STORED / "history-1.json").overall, [probe.overall.gain] * 2)
    stored = json.loads((STORED / "advice-1.json").read_text())
    assert pb.load(STORED / "advice-1.json").score.tolist() == stored["score"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade"),
        ({"format": "other"}, "not a result"),
        ({"gain": [[1, 2]]}, "'gain' is missing or malformed"),
        ({"names": ["a", "b"]}, "malformed"),
        ({"frequencies": [0, None, 2]}, "'frequencies'"),
        ({"note": None}, "'note'"),
    ],
)
def test_damaged_json(write, change, message):
    stored = json.loads((STORED / "profile-1.json").read_text())
    with pytest.raises(pb.PassbandError, match=message):
        pb.load(write(json.dumps(stored | change), "r.json"))
    with pytest.raises(pb.PassbandError, match="not JSON"):
        pb.load(write("{", "r.json"))


def test_frame_has_a_row_for_each_support_and_frequency():
    frame = pb.profile(pb.path(3), ["mlp", "gin"]).to_frame().set_index(["support", "frequency"])
    assert len(frame) == 6
    assert frame.loc["gin", 2.0].response == pytest.approx(-0.414214, abs=1e-6)
    full = pb.full_profile(pb.path(3), "mean").to_frame()
    value = full.query("input_frequency == 0 and output_frequency == 2").value.item()
    assert value == pytest.approx(0.201184, abs=1e-6)


def test_plot_draws_the_numbers_and_the_error_bars():
    profile = pb.profile(pb.karate(), "gcn", "estimate")
    _, ax = plt.subplots()
    assert profile.plot(ax=ax) is ax
    for curve in (profile.response, profile.gain, profile.theory):
        assert any(np.array_equal(line.get_ydata(), curve[0], equal_nan=True) for line in ax.lines)
    bars = [np.ptp(bar[:, 1]) for bar in ax.containers[0].lines[2][0].get_segments() if len(bar)]
    assert_allclose(bars, 6 * profile.stderr[np.isfinite(profile.stderr)])
    assert profile.plot().number in plt.get_fignums()


def test_heat_map_has_outputs_going_up():
    full = pb.full_profile(pb.path(3), "mean")
    ax = full.plot(ax=plt.subplots()[1])
    assert_allclose(ax.collections[0].get_array(), full.matrix[0])
    assert ax.get_ylabel().startswith("output")
    with pytest.raises(pb.PassbandError, match="one heat map"):
        pb.full_profile(pb.path(3), ["gcn", "gin"]).plot(ax=ax)


def test_names_stay_text(tmp_path):
    name = r"=$\bad$ <b>"
    profile = pb.profile(pb.path(3), {name: "gcn"})
    for suffix in ("svg", "pdf", "csv"):
        profile.save(tmp_path / f"r.{suffix}", title=name)
    assert name in "".join(ElementTree.parse(tmp_path / "r.svg").getroot().itertext())
    assert (tmp_path / "r.pdf").read_bytes().startswith(b"%PDF")
    assert pd.read_csv(tmp_path / "r.csv").support[0] == f"'{name}"


def test_a_failed_write_keeps_the_old_file(write, tmp_path, monkeypatch):
    def fail(self, path, **options):
        path.write_text("half")
        raise OSError("disk full")

    monkeypatch.setattr(plt.Figure, "savefig", fail)
    old = write("old", "r.png")
    with pytest.raises(OSError, match="disk full"):
        pb.profile(pb.path(3), "gcn").save(old)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("method", ["exact", "estimate"])
@pytest.mark.parametrize(
    ("support", "expected"),
    [
        ("mlp", "all-pass"),
        ("gcn", "low-pass"),
        (pb.GIN(-1), "band-stop"),
        (pb.GIN(-2), "high-pass"),
        (lambda x: -np.exp(-3 * x), "low-pass"),
        (lambda x: np.exp(-10 * (x - 1) ** 2), "band-pass"),
        (lambda x: 1 - np.exp(-10 * (x - 1) ** 2), "band-stop"),
        (lambda x: np.cos(1.5 * np.pi * x / 2), "band-stop"),
        (lambda x: 0, "all-stop"),
    ],
)
def test_verdicts(support, expected, method):
    assert pb.profile(nx.cycle_graph(120), support, method, vectors=64).verdict == (expected,)


@pytest.mark.parametrize("name", ["cora", "citeseer", "texas", "minesweeper"])
def test_verdicts_on_real_graphs(dataset, name):
    assert pb.profile(dataset(name), ["gcn", "gin"]).verdict == ("low-pass", "low-pass")
