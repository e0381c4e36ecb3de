"""Users' own bases and torch modules, beside the built-in designs."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
import tasks
import torch
import torch_geometric.nn as pyg
from numpy.testing import assert_allclose
from torch_geometric.data import Batch

import passband as pb

QUICK = {"seeds": 1, "epochs": 40}


@dataclass(frozen=True)
class Tikhonov(pb.Basis):
    strength: float = 1.0

    def shapes(self, x):
        return 1 / (1 + self.strength * x[None])


class AsInPygsExamples(torch.nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.first, self.second = pyg.SAGEConv(-1, 8), pyg.SAGEConv(8, outputs)

    def forward(self, x, edge_index):
        x = torch.nn.functional.dropout(self.first(x, edge_index).relu(), 0.2, self.training)
        return self.second(x, edge_index).log_softmax(1)


class Pooling(torch.nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.conv, self.last = pyg.GraphConv(inputs, 8), torch.nn.Linear(8, outputs)

    def forward(self, x, edge_index, batch):
        return self.last(pyg.global_max_pool(self.conv(x, edge_index).relu(), batch))


def gcn(inputs, outputs):
    return pyg.GCN(inputs, 8, 2, outputs)


def test_they_share_splits_table_and_folder(tmp_path, run):
    task, models = tasks.communities(), {"mine": gcn, "smooth": Tikhonov(3), "mlp": "mlp"}
    trained = pb.train(task, models, out=tmp_path / "run", hidden=8, **QUICK)
    assert min(trained.test_score["mine"], trained.test_score["smooth"]) > 0.85
    assert all(label in str(trained) for label in models)
    assert trained.probe("mine", method="estimate").overall.verdict == "low-pass"

    # A basis is stored as numbers, so even the command can use it. A module needs its code.
    code, out, _ = run("predict", "run", "-m", "smooth", "--json")
    found = [row["p(0)"] for row in json.loads(out)]
    assert (code, found) == (0, pytest.approx(trained.predict(model="smooth")["p(0)"].tolist()))
    assert "models={NAME: gcn}" in run("predict", "run", "-m", "mine")[0]
    assert pb.load_run("run").test_score == trained.test_score
    loaded = pb.load_run("run", models={"mine": gcn})
    assert loaded.predict(task, "mine").equals(trained.predict(task, "mine"))
    with pytest.raises(pb.PassbandError, match="do not fit mine"):
        pb.load_run("run", models={"mine": Pooling}).model("mine")


def test_annotations_may_name_what_only_type_checkers_import():
    class Annotated(AsInPygsExamples):
        def forward(self, x: Features, edge_index: Edges):  # noqa: F821
            return super().forward(x, edge_index)

    def make(inputs: Count, outputs: Count):  # noqa: F821
        return pb.nn.accelerate(Annotated(inputs, outputs))

    run = pb.train(tasks.communities(), make, **QUICK)
    assert run.test_score["make"] > 0.8
    assert "first" in " ".join(run.probe("make").layers)


def test_a_module_trains_as_in_a_plain_loop():
    task = tasks.communities()
    run = pb.train(task, gcn, seeds=[3], epochs=5, scaling="none", select="loss")
    x, edges, y = (
        torch.tensor(task.features),
        tasks.edge_index(task.graph),
        torch.tensor(task.labels),
    )
    torch.manual_seed(3)
    model, train, losses = gcn(4, 3), run.split().train, []
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4)
    for _ in range(5):
        optimizer.zero_grad()
        losses.append(torch.nn.functional.cross_entropy(model(x, edges)[train], y[train]))
        losses[-1].backward()
        optimizer.step()
    assert_allclose(np.array(run.fits["gcn"][0].history)[:, 0], torch.stack(losses).detach(), 1e-5)


@pytest.mark.parametrize("make", [tasks.words, lambda: pb.Task(pb.communities(3, 40, 0.3, 0.01))])
def test_a_lazy_module_that_ends_in_a_softmax_learns_two_classes(make, tmp_path):
    task = make()
    task = pb.Task(task.graph, task.features, np.arange(120) < 40)
    run = pb.train(task, AsInPygsExamples, out=tmp_path, **QUICK)
    assert run.test_score["AsInPygsExamples"] > 0.85
    loaded = pb.load_run(tmp_path, models={"AsInPygsExamples": AsInPygsExamples})
    assert loaded.predict().equals(run.predict())


@pytest.mark.parametrize(
    "make", [Pooling, lambda inputs, outputs: pyg.GraphSAGE(inputs, 8, 2, outputs, aggr="sum")]
)
def test_graphs_are_pooled_by_the_module_or_for_it(make):
    run = pb.train(tasks.molecules(), {"m": make}, batch_size=5, lr=0.03, **QUICK)
    assert run.test_score["m"] > 0.8
    new = tasks.molecules(8, seed=1)
    batch = Batch.from_data_list(new)
    logits = run.model()(batch.x, batch.edge_index, batch=batch.batch)[:, 0]
    assert_allclose(run.predict(new)["p(1)"], logits.sigmoid().detach(), atol=1e-5)


def test_a_module_is_searched(tmp_path):
    run = pb.train(tasks.words(), gcn, search=True, trials=3, out=tmp_path, **QUICK)
    (fit,) = run.fits["gcn"]
    assert len({trial["settings"]["lr"] for trial in fit.trials}) > 1
    tested = pb.load_run(tmp_path, {"gcn": gcn}).predict().query("split == 'test'")
    assert (tested.prediction == tested.label).mean() == pytest.approx(fit.test_score)


def test_a_folder_does_not_answer_for_an_edited_model(tmp_path):
    def of_width(width):
        return lambda inputs, outputs: pyg.GCN(inputs, width, 2, outputs)

    for name, one, other in (("a", of_width(8), of_width(9)), ("b", Tikhonov(1), Tikhonov(2))):
        options = {"seeds": 1, "epochs": 1, "out": tmp_path / name}
        first = pb.train(tasks.communities(), {"m": one}, **options)
        assert pb.train(tasks.communities(), {"m": one}, **options).fits == first.fits
        with pytest.raises(pb.PassbandError, match="other models"):
            pb.train(tasks.communities(), {"m": other}, **options)


def test_a_stored_basis_is_not_used_beyond_its_frequencies():
    task = pb.Task(pb.ring(40), np.eye(4)[np.arange(40) % 4], np.arange(40) % 2)
    run = pb.train(task, Tikhonov(), laplacian="combinatorial", seeds=1, epochs=1, hidden=8)
    assert len(run.predict(pb.Task(pb.path(40), task.features))) == 40
    with pytest.raises(pb.PassbandError, match="stored for frequencies up to 8"):
        run.predict(pb.Task(np.ones((40, 40)), task.features))


def test_a_setting_that_a_module_ignores_is_named():
    with pytest.warns(UserWarning, match="decides its hidden"):
        pb.train(tasks.communities(), gcn, hidden=8, seeds=1, epochs=1)


class Flat(pb.Basis):
    def shapes(self, x):
        return x


SHARED = pyg.GCN(4, 8, 2, 3)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SHARED, "give a function that makes one"),
        (lambda inputs, outputs: SHARED, "a new module each time"),
        (lambda x: 1 - x, r"takes \(inputs, outputs\)"),
        (lambda inputs, outputs: "gcn", "not str"),
        (lambda inputs, outputs: torch.nn.Identity(), "no weights"),
        (lambda inputs, outputs: pyg.GCN(inputs, 8, 1, 5), r"shape \(120, 3\), not shape \(120, 5"),
        (Flat(), "a row for each support"),
        (np.eye(120), "got ndarray"),
    ],
)
def test_bad_models(model, message):
    with pytest.raises(pb.PassbandError, match=message):
        pb.train(tasks.communities(), {"m": model}, seeds=1, epochs=1)
