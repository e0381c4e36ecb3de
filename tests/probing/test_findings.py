"""Signals, findings, saved probes and the recorder."""

import copy
import pickle
import re

import dense
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from jacobians import Chain
from numpy.testing import assert_allclose
from torch.testing import assert_close
from torch_geometric.data import Data

import passband as pb


def shares(matrix, signal):
    pools = dense.projectors(dense.laplacian(matrix))[1]
    energy = np.array([np.sum((pool @ signal) ** 2) for pool in pools])
    return energy / energy.sum()


@pytest.mark.parametrize("task", ["classes", "binary", "values"])
def test_spectra_of_features_labels_and_errors(task, small):
    x, edge_index, matrix = small
    model = pyg.GCN(4, 5, 2, 3 if task == "classes" else 1).double()
    out = model(x := 9 * x, edge_index).detach()
    y = {"classes": torch.arange(13) % 3, "binary": torch.arange(13) % 2, "values": x[:, 0]}[task]
    target = torch.eye(3)[y].double() if task == "classes" else y[:, None].double()
    predicted = {"classes": out.softmax(1), "binary": out.sigmoid(), "values": out}[task]
    found = pb.probe(model, Data(x, edge_index, y=y))
    assert_allclose(found.feature_energy, shares(matrix, (x - x.mean(0)).numpy()), atol=1e-9)
    assert_allclose(
        found.label_energy, shares(matrix, (target - target.mean(0)).numpy()), atol=1e-9
    )
    assert_allclose(found.error_energy, shares(matrix, (target - predicted).numpy()), atol=1e-9)


def test_wide_features_are_sketched_closely(dataset):
    graph = dataset("cora")
    edge_index = torch.tensor(np.array(graph.adjacency.nonzero())).long()
    found = pb.probe(pyg.GCNConv(1433, 2), torch.tensor(graph.features), edge_index)
    exact = pb.energy_spectrum(graph, graph.features - graph.features.mean(0), bands=33).share
    assert_allclose(found.feature_energy, exact, atol=0.05 * exact.max())


@pytest.fixture
def on_a_ring():
    """GCN's support has the response 1 - 2λ/3 here, and the labels lie at λ = 2."""
    edge_index = torch.tensor(np.array(pb.ring(12).adjacency.nonzero())).long()
    return Data(torch.randn(12, 1).double(), edge_index, y=torch.arange(12) % 2)


def test_findings_follow_from_the_numbers(on_a_ring):
    model = Chain(*(pyg.GCNConv(1, 1) for _ in range(4)), between=lambda h: h).double()
    found = pb.probe(model, on_a_ring)
    # The ring's eigenvalues from 1 up to 2 and back. The two at 1 count half.
    response = 1 - 2 * (1 - np.cos(2 * np.pi * np.arange(3, 10) / 12)) / 3
    kept = np.sqrt(np.average(response**2, weights=[0.5, 1, 1, 1, 1, 1, 0.5]))
    (told,) = (text for text in found.findings if text.startswith("Layer convs.1 is low-pass"))
    assert told.endswith(f"above frequency 1 it keeps {kept:.0%} of that.")
    assert "100% of the labels'" in found.findings[-1]


def test_without_a_validation_set_it_only_describes(on_a_ring):
    found = pb.probe(pb.nn.SpectralConv(1, 3, lambda f: f).double(), on_a_ring)
    assert found.findings[0].startswith("The whole model is high-pass")
    assert (found.diagnosis, found.score, found.reliance, found.headroom) == (None,) * 4
    assert not re.search("fit|better|over-smooth|miss", " ".join(found.findings))
    assert "no validation set" in found.notes[0]


def test_the_findings_do_not_depend_on_the_method():
    """Most of these eigenvalues lie on 1, which is the border between the two halves."""
    hubs = np.arange(100) % 10
    ends = np.r_[np.c_[hubs, np.arange(100)], np.c_[np.arange(9), np.arange(1, 10)]]
    edge_index = torch.tensor(np.r_[ends, ends[:, ::-1]].T)
    model, x = pyg.GraphSAGE(3, 8, 2, 2), torch.randn(100, 3)
    exact, estimate = (
        " ".join(pb.probe(model, x, edge_index, method=method, tolerance=0.02).findings)
        for method in ("exact", "estimate")
    )
    number = r"\d+\.?\d*"
    assert re.sub(number, "", exact) == re.sub(number, "", estimate)
    one, other = (np.array(re.findall(number, text), float) for text in (exact, estimate))
    assert_allclose(one, other, rtol=0.1)


def test_pooling_is_named_as_the_cause(on_a_ring):
    mlp = pyg.MLP([1, 8, 3], norm=None).double()
    found = pb.probe(mlp, on_a_ring, forward=lambda data: pyg.global_mean_pool(mlp(data.x), None))
    assert found.findings[0].startswith("The output is pooled")


def test_a_probe_is_saved_whole_and_outlives_its_model(on_a_ring, tmp_path):
    model = Chain(pyg.GATConv(1, 2, 2), pyg.ChebConv(4, 2, 2)).double()
    found, expected = (pb.probe(model, [on_a_ring] * 2) for _ in range(2))
    expected = expected.to_dict()
    model.convs[0].reset_parameters()
    assert pickle.loads(pickle.dumps(found)).to_dict() == expected
    for name in ("p.json", "p.csv", "p.png", "p.html"):
        found.save(tmp_path / name)
    assert pb.load(tmp_path / "p.json").to_dict() == expected
    assert len(found.to_frame()) == 5 * len(found.frequencies)


def test_recording_follows_the_training_and_does_not_change_it(on_a_ring, tmp_path):
    start = pyg.GCN(1, 8, 2, 2, dropout=0.3).double()

    def train(record):
        torch.manual_seed(1)
        model = copy.deepcopy(start)
        optimizer, recorder = (
            torch.optim.Adam(model.parameters(), 0.05),
            pb.Recorder(model, on_a_ring, every=3),
        )
        for _ in range(7):
            optimizer.zero_grad()
            out = model(on_a_ring.x, on_a_ring.edge_index)
            torch.nn.functional.cross_entropy(out, on_a_ring.y).backward()
            optimizer.step()
            if record:
                recorder.record()
        return model, recorder

    (model, recorder), (plain, unused) = train(True), train(False)
    history = recorder.history
    assert_close(model.state_dict(), plain.state_dict(), rtol=0, atol=0)
    assert history.epochs.tolist() == [0, 3, 6]
    assert_allclose(history.overall[-1], pb.probe(model, on_a_ring).overall.gain)
    assert not np.allclose(*history.layers["convs.0"][:2])
    history.save(tmp_path / "h.json")
    history.save(tmp_path / "h.svg")
    assert pb.load(tmp_path / "h.json").to_dict() == history.to_dict()
    with pytest.raises(pb.PassbandError, match="nothing is recorded"):
        _ = unused.history
