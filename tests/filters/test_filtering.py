import math

import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose

import passband as pb

ADJACENCY = dense.random_adjacency(260, 0.012, 1, weighted=True)
SIGNAL = np.random.default_rng(0).standard_normal((260, 3))


@pytest.mark.parametrize("kind", ["normalized", "combinatorial"])
@pytest.mark.parametrize("tolerance", [1e-2, 1e-6, 1e-11])
@pytest.mark.parametrize(
    "curve", [lambda x: np.exp(-10 * (x - 1) ** 2), lambda x: 1 / (1 + 30 * x)]
)
def test_series_keeps_its_tolerance(curve, tolerance, kind):
    expected = dense.function_of(dense.laplacian(ADJACENCY, kind), curve) @ SIGNAL
    exact = pb.filter_signal(ADJACENCY, SIGNAL, curve, "exact", laplacian=kind)
    series = pb.filter_signal(ADJACENCY, SIGNAL, curve, "estimate", tolerance, kind)
    assert_allclose(exact, expected, atol=1e-11)
    assert np.linalg.norm(series - expected) <= tolerance * np.linalg.norm(SIGNAL)


@pytest.mark.parametrize("columns", [1, 3, 21])
def test_large_ring_against_the_fft(columns):
    signal = np.random.default_rng(0).standard_normal((40_000, columns))
    gains = np.exp(-3 * (1 - np.cos(2 * np.pi * np.fft.fftfreq(40_000))))[:, None]
    expected = np.fft.ifft(np.fft.fft(signal, axis=0) * gains, axis=0).real
    filtered = pb.filter_signal(
        pb.ring(40_000), signal, lambda x: math.exp(-3 * x), tolerance=1e-10
    )
    assert_allclose(filtered, expected, atol=1e-9)


@pytest.mark.parametrize("design", ["chebnet", "cayleynet:h=10", "bspline"])
@pytest.mark.parametrize("method", ["exact", "estimate"])
def test_a_collection_is_filtered_graph_by_graph(design, method):
    members = [pb.ring(3), pb.karate(), pb.path(1), pb.ring(5)]
    pieces = np.split(SIGNAL[:43, 0], [3, 37, 38])
    alone = [pb.filter_signal(g, f, design, "exact") for g, f in zip(members, pieces, strict=True)]
    together = pb.filter_signal(members, SIGNAL[:43, 0], design, method)
    assert_allclose(together, np.hstack(alone), atol=1e-5)


def test_a_cut_off_needs_eigenvectors():
    def ideal(x):
        return x < 0.77

    expected = dense.function_of(dense.laplacian(ADJACENCY), ideal) @ SIGNAL
    assert_allclose(pb.filter_signal(ADJACENCY, SIGNAL, ideal), expected, atol=1e-10)
    with pytest.raises(pb.PassbandError, match="too sharp"):
        pb.filter_signal(ADJACENCY, SIGNAL, ideal, "estimate")
    with pytest.raises(pb.TooLargeError, match="too sharp"):
        pb.filter_signal(pb.ring(10**6), np.ones(10**6), ideal)


def test_a_spatial_design_has_no_curve():
    with pytest.raises(pb.PassbandError, match="support_matrices"):
        pb.filter_signal(ADJACENCY, SIGNAL, "gcn")
