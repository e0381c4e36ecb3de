"""A keyword is an option of the probe, or one of the model's, or an error."""

import inspect
from functools import partial

import pytest
import torch
import torch_geometric.nn as pyg
from graphs import randomized
from jacobians import assert_gain

import passband as pb


class Plain(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = pyg.GCNConv(4, 2)

    def forward(self, x, edge_index, layer=1.0):
        return layer * self.conv(x, edge_index)


class Open(Plain):
    def forward(self, x, edge_index, layer=1.0, **more):
        return sum(more.values(), layer) * self.conv(x, edge_index)


def record(*arguments, **keywords):
    return pb.Recorder(*arguments, **keywords).record()


@pytest.mark.parametrize("measure", [pb.probe, pb.Recorder])
@pytest.mark.parametrize("kind", [Plain, Open, lambda: torch.compile(Open(), backend="eager")])
@pytest.mark.parametrize(
    ("wrong", "right"),
    [("tolerence", "tolerance"), ("label", "labels"), ("Seed", "seed"), ("mehtod", "method")],
)
def test_a_misspelt_option_is_named(measure, kind, wrong, right, small):
    with pytest.raises(pb.PassbandError, match=f"'{wrong}': did you mean '{right}'"):
        measure(kind().double(), *small[:2], **{wrong: 0.1})


def test_other_keywords_that_nothing_takes(small):
    x, edge_index, _ = small
    with pytest.raises(pb.PassbandError, match="did you mean 'every'"):
        pb.Recorder(Open(), x, edge_index, evry=2)
    with pytest.raises(pb.PassbandError, match="did you mean 'edge_index'"):
        pb.probe(Plain(), x, edge_idx=edge_index)
    with pytest.raises(pb.PassbandError, match="unknown keyword 'colour'"):
        pb.probe(Plain(), x, edge_index, colour=1)


@pytest.mark.parametrize("measure", [pb.probe, record])
@pytest.mark.parametrize(
    ("kind", "keywords"), [(Plain, {"layer": 3.0}), (Open, {"layer": 3.0, "mode": 2.0})]
)
def test_the_models_own_keywords_reach_it(measure, kind, keywords, small):
    (x, edge_index, matrix), model = small, randomized(kind())
    found = measure(model, x, edge_index, **keywords)
    assert_gain(found.overall, lambda h: model(h, edge_index, **keywords), x, matrix)


def test_the_way_out_that_the_error_offers(small):
    (x, edge_index, matrix), model = small, randomized(Open())
    found = pb.probe(model, x, edge_index, forward=partial(model, label=2.0))
    assert_gain(found.overall, lambda h: 3 * model.conv(h, edge_index), x, matrix)


def test_a_recorder_has_the_options_of_probe():
    own, wanted = (dict(inspect.signature(f).parameters) for f in (pb.Recorder, pb.probe))
    assert (own.pop("every").default, own.pop("progress").default) == (1, False)
    for name in ("progress", "train_mask", "val_mask", "metric", "layer_reliance"):
        del wanted[name]
    assert own == wanted
