"""``repair``: what it adds, what it never reads, and the module that it returns."""

import copy
import io
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from numpy.testing import assert_allclose
from torch.nn import functional
from torch.testing import assert_close
from torch_geometric.data import Data
from trained import Edgeless, accuracy, blocks, changed, dense_bands, fit

import passband as pb
from passband.results.bands import BAND_NAMES, BANDS

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module")
def case():
    """An MLP where neighbours are alike, so that the outputs, features and labels all help."""
    torch.manual_seed(0)
    data = blocks(0.8, signal=0.7)
    model = fit(Edgeless(8, 3), data, 20)
    return model, data, pb.repair(model, data)


def test_the_output_is_the_sum_of_its_terms(case):
    model, data, better = case
    own = better.correction
    logits = model(data.x, None).detach().double()
    logits = (logits - logits.mean(1, keepdim=True)).numpy()
    supports = dict(zip(BAND_NAMES, dense_bands(data, BANDS), strict=True)) | {"self": np.eye(900)}
    labels = np.eye(3)[data.y] - np.eye(3)[data.y[data.train_mask]].mean(0)
    signals = {
        "outputs": logits - logits.mean(0),
        "labels": labels * data.train_mask.numpy()[:, None],
    }
    projected = iter(np.einsum("nf,ftc->tnc", data.x, own.weights) - own.shifts.numpy()[:, None])
    terms = [
        supports[t.support] @ (signals[t.source] if t.source in signals else next(projected))
        for t in own.terms
    ]
    both = logits + np.tensordot(own.coefficients, terms, 1) + own.bias.numpy()[:, None]
    assert {term.source for term in own.terms} == {"features", "outputs", "labels"}
    wanted = np.where(data.train_mask[:, None], both[1], both[0])
    assert_allclose(better(data.x, data.edge_index).detach(), wanted, atol=2e-4)


def test_it_gains_what_the_probe_promised(case):
    model, data, better = case
    assert better.curves.gain == pb.probe(model, data, tolerance=0.9).headroom
    gain = accuracy(better(data), data) - accuracy(model(data.x, None), data)
    assert gain > 0.3
    assert abs(gain - better.curves.gain) < 2 * better.curves.stderr
    again = pb.probe(better, data, tolerance=0.9)
    assert (again.diagnosis, again.overall.verdict) == ("healthy", "low-pass")
    assert "fitted on the validation nodes" in " ".join(again.notes)


def test_the_model_is_unchanged_and_no_test_label_is_read(case):
    model, data, better = case
    own, state = copy.deepcopy(model).train(), torch.get_rng_state()
    other = pb.repair(own, changed(data, y=torch.where(data.test_mask, 99, data.y)))
    assert own.training
    assert torch.equal(state, torch.get_rng_state())
    assert_close(other.state_dict(), better.state_dict(), rtol=0, atol=0)


def test_no_label_comes_back_to_its_own_node(case):
    _, data, better = case
    flipped = copy.deepcopy(better)
    flipped.correction.labels.neg_()
    differs = (flipped(data) - better(data)).abs().amax(1) > 1e-5
    assert not differs[data.train_mask].any()
    assert differs[data.test_mask].double().mean() > 0.9


def test_on_a_new_graph_of_the_same_size_the_labels_are_not_used(case):
    model, data, better = case
    new, without = blocks(0.8, signal=0.7, seed=1), copy.deepcopy(better)
    without.correction.forget_data()
    assert_close(better(new), without(new))
    gain = accuracy(better(new), new) - accuracy(model(new.x, None), new)
    assert abs(gain - better.curves.gain_elsewhere) < 2.5 * better.curves.stderr_elsewhere
    # The same edges in another order are still the graph of the labels.
    assert_close(better(data.x, data.edge_index.flip(1)), better(data))


def test_a_new_signal_on_the_same_edges_does_not_get_the_old_labels(case):
    _, data, better = case
    without = copy.deepcopy(better)
    without.correction.forget_data()
    new, noisy = (
        changed(data, x=x) for x in (torch.randn(900, 8), data.x + 0.2 * torch.randn(900, 8))
    )
    assert_close(better(new), without(new))
    assert not torch.allclose(better(noisy), without(noisy))


def test_edges_that_are_changed_in_place_are_noticed(case):
    _, data, better = case
    edge_index = data.edge_index.clone()
    better(data.x, edge_index)
    edge_index[1] = edge_index[1].roll(1)
    assert_close(better(data.x, edge_index), copy.deepcopy(better)(data.x, edge_index))


def test_it_saves_and_loads(case, tmp_path):
    _, data, better = case
    better.save(tmp_path / "better.safetensors")
    file, empty = io.BytesIO(), pb.Repaired(Edgeless(8, 3))
    torch.save(better.state_dict(), file)
    file.seek(0)
    empty.load_state_dict(torch.load(file, weights_only=True))
    loaded = pb.load_repair(tmp_path / "better.safetensors", Edgeless(8, 3))
    for each in (loaded, empty, pickle.loads(pickle.dumps(better))):
        assert_close(each(data), better(data), rtol=0, atol=0)
        assert each.curves.to_dict() == better.curves.to_dict()
    for name in ("c.json", "c.csv", "c.html"):
        better.curves.save(tmp_path / name)
    assert len(better.plot().axes) == len(pb.load(tmp_path / "c.json").sources) == 3


def test_a_stored_repair_still_opens():
    better, stored = (
        pb.load_repair(STORED / "repair-1.safetensors", Edgeless(8, 3)),
        np.load(STORED / "repair-1.npz"),
    )
    x, edge_index = torch.tensor(stored["x"]), torch.tensor(stored["edge_index"])
    assert_allclose(better(x, edge_index).detach(), stored["output"], atol=1e-4)


def test_bad_files_and_other_models_are_refused(case, tmp_path):
    _, data, better = case
    better.save(file := tmp_path / "better.safetensors")
    other = Edgeless(8, 4)
    before = copy.deepcopy(other.state_dict())
    with pytest.raises(pb.PassbandError, match="another kind of model"):
        pb.load_repair(file, other)
    assert_close(other.state_dict(), before)
    for content in (b"", file.read_bytes()[:-9], pickle.dumps(3)):
        file.write_bytes(content)
        with pytest.raises(pb.PassbandError, match="not a repair that passband saved"):
            pb.load_repair(file, other)
    with pytest.raises(pb.PassbandError, match="needs 8 features"):
        better(data.x[:, :5], data.edge_index)


FORMS = {
    "log-probabilities": (lambda z: z.log_softmax(1), lambda out: out.exp()[:, 1]),
    "probabilities": (lambda z: z.softmax(1), lambda out: out[:, 1]),
    "one logit": (lambda z: z[:, 1] - z[:, 0], torch.sigmoid),
    "one probability": (lambda z: z.softmax(1)[:, 1:], lambda out: out[:, 0]),
    "with embeddings": (lambda z: (z, z[:, :1]), lambda out: out[0].softmax(1)[:, 1]),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_output_keeps_its_form(form):
    data, (to_form, chance) = blocks(0.8, classes=2, signal=0.7), FORMS[form]
    model = fit(Edgeless(8, 2), data, 20)
    wanted = pb.repair(model, data)(data).softmax(1)[:, 1]
    better = pb.repair(model, data, forward=lambda x, edge_index: to_form(model(x, edge_index)))
    assert_close(chance(better(data)), wanted, atol=1e-3, rtol=0)


@pytest.mark.parametrize("columns", [1, 2])
def test_values_in_any_units(columns):
    data = blocks(0, signal=0.0)
    contrast = data.x - pyg.SimpleConv("mean")(data.x, data.edge_index)
    scale, shift = torch.tensor([1000.0, 0.01])[:columns], 5e3
    y = (contrast[:, :columns] + 0.2 * torch.randn(900, columns)) * scale + shift * (scale > 1)
    data, inner = changed(data, y=y), pyg.GCN(8, 16, 2, columns)
    fit(inner, changed(data, y=(y - y.mean(0)) / scale), loss=functional.mse_loss)
    better = pb.repair(
        inner, data, forward=lambda x, edge_index: inner(x, edge_index) * scale + y.mean(0)
    )
    errors = (better(data) - y)[data.test_mask].square().mean(0) / y.var(0)
    assert (better.curves.metric, better.curves.score < 0.3) == ("r2", True)
    assert errors.max() < 0.1


def test_a_metric_that_balances_the_classes_is_not_traded_for_accuracy():
    data = blocks(0.5, nodes=3000, classes=6, signal=1.0)
    data = changed(data, y=(data.y - 3).clamp(min=0))
    weights = 1 / data.y.bincount()
    model = fit(Edgeless(8, 3), data, loss=lambda z, y: functional.cross_entropy(z, y, weights))
    found = pb.repair(model, data, metric="balanced_accuracy")(data).argmax(1)
    recalls = [(found == k)[data.test_mask & (data.y == k)].double().mean() for k in range(3)]
    assert np.ptp(recalls) < 0.15


def test_the_order_of_the_ids_is_not_taken_for_a_direction():
    """The classes follow the ids, so an edge's place in its listing would give them away."""
    data = blocks(0, signal=0.0, degree=20)
    once = data.edge_index[:, data.edge_index[0] < data.edge_index[1]]
    data = changed(data, y=torch.arange(900) // 300, edge_index=once)
    model = fit(Edgeless(8, 3), data, 5)
    assert pb.repair(model, data) is model


def test_a_model_that_takes_no_edges(case):
    model, data, wanted = case
    plain = torch.nn.Sequential(*model)
    better, new = pb.repair(plain, data), blocks(0.8, nodes=300)
    assert_close(better(data.x), wanted(data))
    assert_close(better(new.x, graph=new.edge_index), wanted(new))
    with pytest.raises(pb.PassbandError, match="900 nodes"):
        better(new.x)


def test_sparse_features_gradients_and_other_precisions(case):
    model, data, better = case
    assert_close(better(data.x.to_sparse_csr(), data.edge_index), better(data), atol=1e-4, rtol=0)
    with torch.inference_mode():
        fresh = pb.repair(model, data)
        fresh(data)
    double, small = copy.deepcopy(fresh).double(), blocks(0.8, nodes=9)
    x = small.x.double().requires_grad_()
    assert torch.autograd.gradcheck(lambda x: double(x, small.edge_index), x)
    fresh(data).sum().backward()
    assert model[0].weight.grad is not None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: {"val_mask": None}, "no validation set; give the data a val_mask"),
        (lambda d: {"train_mask": None}, "no training set"),
        (lambda d: {"y": None}, "no labels"),
        (lambda d: {"val_mask": d.train_mask}, "300 validation nodes are also training nodes"),
        (lambda d: {"val_mask": d.val_mask & (torch.arange(900) < 12)}, "it takes 2 and 10"),
        (lambda d: {"train_mask": d.train_mask[:, None].repeat(1, 10)}, "hold 10 splits"),
        (lambda d: {"y": torch.arange(900) % 5}, "3 outputs for a node, and the labels 5 classes"),
        (lambda d: {"y": torch.zeros(900).long()}, "the same label"),
        (lambda d: {"y": (torch.rand(900, 3) < 0.5).float()}, "several"),
    ],
)
def test_it_says_what_it_needs(case, change, message):
    model, data, _ = case
    values = data.to_dict() | change(data)
    data = Data(**{key: value for key, value in values.items() if value is not None})
    with pytest.raises(pb.PassbandError, match=message):
        pb.repair(model, data)
    found = pb.probe(model, data, tolerance=0.9)
    assert found.headroom is None
    assert data.y is None or message in found.notes[0]
