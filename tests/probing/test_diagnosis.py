"""Reliance, headroom and the diagnosis, on models whose faults are known by construction."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from jacobians import Chain
from numpy.testing import assert_allclose
from torch_geometric.loader import DataLoader
from torch_geometric.utils import to_undirected
from trained import Edgeless, accuracy, blocks, changed, dense_bands, fit

import passband as pb
from passband.data.datasets import pyg_dataset
from passband.results.bands import BANDS

QUICK = {"tolerance": 0.9, "method": "estimate", "bands": 5}


def gcn(layers=2, outputs=3):
    return pyg.GCN(8, 16, layers, outputs)


def smoothing(hops):
    return Chain(Edgeless(8, 3), pyg.APPNP(hops, 0.0), between=lambda h: h)


@pytest.fixture
def alike():
    return blocks(0.75)


@pytest.fixture
def unlike():
    return blocks(0, signal=2.5)


def pointing():
    """A node's class is that of the nodes it points to, which are all that have features."""
    data = blocks(1, directed=True, degree=12, signal=3.0, nodes=1800)
    is_target = torch.arange(1800) >= 1500
    sources, targets = data.edge_index
    edges = torch.stack([sources, targets % 300 + 1500])[:, ~is_target[sources]]
    masks = {key: data[key] & ~is_target for key in ("train_mask", "val_mask", "test_mask")}
    noise = blocks(0, directed=True, nodes=1500, seed=1).edge_index
    x = torch.where(is_target[:, None], data.x, torch.randn(1800, 8))
    return changed(data, x=x, edge_index=torch.cat([edges, noise], 1), **masks)


CASES = {
    "healthy": lambda: (fit(gcn(), data := blocks(0.9), 30), data),
    "untrained": lambda: (gcn(), blocks(0.75)),
    "collapsed": lambda: (fit(gcn(6), data := blocks(0.75), 150, decay=0.3), data),
    "over-smoothing": lambda: (fit(smoothing(24), data := blocks(0.5), 150, 0.05), data),
    "missing-bands": lambda: (fit(gcn(), data := blocks(0, signal=2.5)), data),
    "direction": lambda: (fit(gcn(), data := pointing()), data),
}


@pytest.mark.parametrize("truth", CASES)
def test_each_fault_is_named_and_the_promise_comes_true(truth):
    model, data = CASES[truth]()
    found = pb.probe(model, data, **QUICK)
    before, after = (m(data.x, data.edge_index) for m in (model.eval(), pb.repair(model, data)))
    assert found.diagnosis == truth
    assert found.score == accuracy(before, data, "val")
    gain = accuracy(after, data) - accuracy(before, data)
    assert abs(gain - found.headroom) <= 3 * found.evidence.headroom_stderr
    assert (gain > 0.05) == (truth != "healthy")
    assert str(found).startswith(found.evidence.summary)
    assert f"{found.score:.1%} accuracy" in found.findings[0]


def test_a_dead_network_that_still_tells_degrees_apart_has_collapsed(alike):
    data = changed(
        alike, y=(alike.edge_index[0].bincount(minlength=900) + 9 * torch.randn(900) > 6).long()
    )
    model = gcn(outputs=2)
    model.convs[0].lin.weight.requires_grad_(False).zero_()
    model.convs[0].bias.data.fill_(1)
    assert pb.probe(fit(model, data, 200), data, **QUICK).diagnosis == "collapsed"


def test_a_weak_model_of_huge_features_has_not_collapsed():
    data = blocks(0.5, signal=0.3, nodes=3000)
    model = fit(gcn(), data, 20)
    model.convs[0].lin.weight.data /= 1e6
    assert pb.probe(model, changed(data, x=1e6 * data.x), **QUICK).diagnosis != "collapsed"


def test_a_model_that_cannot_do_better_than_chance_is_not_called_untrained():
    data = blocks(0, nodes=3000, signal=0.0)
    others = pyg.SimpleConv()(data.x[:, :3], data.edge_index)
    data = changed(data, y=others.argmax(1))
    found = pb.probe(fit(Edgeless(8, 3), data, 5), data, **QUICK)
    assert (found.diagnosis, found.headroom > 0.3) == ("missing-bands", True)


def test_edges_that_are_listed_once_are_a_fault_only_if_the_model_follows_them():
    data = blocks(0.9, signal=0.5, degree=10)
    data = changed(data, edge_index=data.edge_index[:, data.edge_index[0] < data.edge_index[1]])
    model = fit(gcn(), data)
    found = pb.probe(model, data, **QUICK)
    assert (found.diagnosis, "to_undirected" in found.findings[0]) == ("direction", True)
    found = pb.probe(
        model, data, forward=lambda x, edge_index: model(x, to_undirected(edge_index)), **QUICK
    )
    assert found.evidence.direction_headroom is None


def test_reliance_against_dense_algebra(unlike):
    model = fit(pyg.GraphSAGE(8, 16, 2, 3), unlike)
    found = pb.probe(model, unlike, layer_reliance=True, **QUICK)
    x, edge_index = unlike.x, unlike.edge_index
    hidden = model.convs[0](x, edge_index).relu()
    for band, matrix in enumerate(dense_bands(unlike, replace(BANDS, is_flat=True))):
        less_x, less_hidden = (
            h - torch.tensor(matrix).float() @ (h - h.mean(0)) for h in (x, hidden)
        )
        first, second = model(less_x, edge_index), model.convs[1](less_hidden, edge_index)
        lost = [found.score - accuracy(output, unlike, "val") for output in (first, second)]
        assert_allclose(found.reliance[band], lost[0], atol=0.004)
        assert_allclose(found.evidence.layer_reliance[:, band], lost, atol=0.004)


def test_reliance_and_headroom_find_a_planted_band():
    data = blocks(0, signal=0.0, nodes=1200)
    planted = torch.tensor(dense_bands(data, BANDS)[3]).float()
    data = changed(data, y=(planted @ data.x[:, :3]).argmax(1))
    knows = torch.nn.Linear(8, 3)
    found = pb.probe(knows, data, forward=lambda data: 9 * planted @ data.x[:, :3], **QUICK)
    assert (found.score, found.reliance.argmax(), found.headroom) == (1, 3, 0)
    found = pb.probe(fit(gcn(), data), data, **QUICK).evidence
    assert found.band_headroom.argmax() == 3
    assert found.sources[found.source_headroom[:, 3].argmax()] == "features"


@pytest.mark.parametrize("seed", range(6))
def test_shuffled_labels_leave_no_headroom(seed, alike):
    """One class is common, so a repair could gain by naming it. That is no frequency's doing."""
    model, random = fit(gcn(), alike, 10), torch.Generator().manual_seed(seed)
    y = torch.multinomial(torch.tensor([0.6, 0.2, 0.2]), 900, True, generator=random)
    found = pb.probe(model, data := changed(alike, y=y), **QUICK)
    assert (found.headroom, found.diagnosis) == (0, "healthy")
    assert not found.evidence.source_headroom.any()
    assert "nothing to gain" in found.findings[0]
    assert pb.repair(model, data) is model


def test_neither_the_method_nor_the_test_labels_change_anything():
    data = blocks(0, nodes=150, signal=2.5)
    model, other = fit(gcn(), data), changed(data, y=torch.where(data.test_mask, 7, data.y))
    found = [pb.probe(model, each, method="estimate").to_dict() for each in (data, other)]
    assert found[0] == found[1]
    assert pb.probe(model, data, method="exact").evidence.to_dict() == found[0]["evidence"]


def test_masks_and_labels_may_be_given_beside_the_arguments(unlike):
    model = fit(gcn(), unlike)
    names = np.array(["ant", "bee", "cat"])[unlike.y]
    given = {
        "labels": names,
        "train_mask": unlike.train_mask.nonzero()[:, 0],
        "val_mask": unlike.val_mask,
    }
    own, wanted = (
        pb.probe(model, unlike.x, unlike.edge_index, **given, **QUICK),
        pb.probe(model, unlike, **QUICK),
    )
    assert (own.score, own.headroom) == (wanted.score, wanted.headroom)


def test_a_loaders_graphs_are_judged_together():
    graphs = [blocks(0, nodes=150, signal=2.5, seed=seed) for seed in range(4)]
    model = fit(gcn(), graphs[0])
    found = pb.probe(model, DataLoader(graphs, 2), **QUICK)
    right = [(model(g.x, g.edge_index).argmax(1) == g.y)[g.val_mask] for g in graphs]
    assert found.score == pytest.approx(float(torch.cat(right).double().mean()))
    assert (found.diagnosis, found.evidence.sources) == ("missing-bands", ("features", "outputs"))


def test_the_evidence_is_saved_and_shown(unlike, tmp_path):
    found = pb.probe(fit(gcn(), unlike), unlike, layer_reliance=True, **QUICK)
    for name in ("p.json", "p.html", "p.png"):
        found.save(tmp_path / name)
    found.evidence.save(tmp_path / "e.csv")
    assert pb.load(tmp_path / "p.json").to_dict() == found.to_dict()
    page = (tmp_path / "p.html").read_text(encoding="utf-8")
    assert page.index("pb.repair(model, data)") < page.index("<svg") < page.index("<details")
    assert found.evidence.to_frame().band.tolist()[::2] == ["regional", "own", "alternating"]


def test_a_dead_network_is_drawn_as_dead(alike):
    model = gcn()
    with torch.no_grad():
        model.convs[1].lin.weight *= 1e-5
    figure = pb.probe(model, alike, **QUICK).plot()
    gain = figure.axes[-1]
    assert gain.get_ylim()[1] >= 1
    assert np.nanmax(gain.lines[-1].get_ydata()) < 1e-3


def test_a_stored_diagnosis_still_opens():
    found = pb.load(Path(__file__).parents[1] / "stored" / "diagnosis-1.json")
    assert (found.diagnosis, found.evidence.layers) == ("missing-bands", ("convs.0", "convs.1"))
    assert found.findings[0].startswith("The model misses")


def test_on_cora(data_dir):
    cora = pyg_dataset("cora", data_dir)

    def diagnosis(layers, **training):
        torch.manual_seed(0)
        model = pb.nn.accelerate(pyg.GCN(1433, 32, layers, 7, dropout=0.5))
        return pb.probe(fit(model, cora, rate=0.01, **training), cora, **QUICK).diagnosis

    assert diagnosis(2, epochs=0) == "untrained"
    assert diagnosis(2, epochs=60, decay=5e-4) == "healthy"
    assert diagnosis(8, epochs=100) == "over-smoothing"
    assert diagnosis(8, epochs=100, decay=0.05) == "collapsed"
