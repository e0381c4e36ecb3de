import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose

import passband as pb

ADJACENCY = dense.random_adjacency(220, 0.01, 0, weighted=True)
SIGNAL = np.random.default_rng(0).standard_normal((220, 3))


@pytest.mark.parametrize("kind", ["normalized", "combinatorial"])
def test_energy_spectrum(kind):
    _, pools = dense.projectors(dense.laplacian(ADJACENCY, kind))
    result = pb.energy_spectrum(ADJACENCY, SIGNAL, laplacian=kind)
    assert_allclose(result.by_column.T, [((p @ SIGNAL) ** 2).sum(axis=0) for p in pools], atol=1e-8)
    exact, moments = (
        pb.energy_spectrum(ADJACENCY, SIGNAL, m, 33, kind) for m in ("exact", "estimate")
    )
    assert_allclose(moments.by_column, exact.by_column, atol=1e-4)
    assert moments.energy.sum() == pytest.approx((SIGNAL**2).sum())


def test_a_wave_has_its_energy_at_its_frequency():
    wave = np.cos(np.arange(60_000) * 2 * np.pi / 6)
    result = pb.energy_spectrum(pb.ring(60_000), wave)
    assert result.frequencies[result.energy.argmax()] == 0.5
    assert result.share[6:11].sum() > 0.98


def label_energy(graph, labels):
    return pb.profile(pb.Graph(graph, labels=labels), "mlp", bands=9, labels=True).label_energy


def test_label_energy_is_that_of_centred_one_hot_labels():
    graph = pb.communities(3, 20, across=0.05)
    expected = pb.energy_spectrum(graph, np.eye(3)[graph.labels] - 1 / 3, bands=9).share
    assert_allclose(label_energy(graph, graph.labels), expected)
    assert_allclose(label_energy(graph, np.array(["x", "NA", "z"])[graph.labels]), expected)
    assert label_energy(graph, np.zeros(60, int)) is None


def test_unlabelled_nodes_do_not_look_like_noise():
    graph = pb.communities(4, 700, 0.02, 0.001)
    hidden = np.random.default_rng(0).random(2800) < 0.7
    whole = label_energy(graph, graph.labels)
    for partial in (np.where(hidden, -1, graph.labels), np.where(hidden, None, graph.labels)):
        assert_allclose(label_energy(graph, partial), whole, atol=0.08)
