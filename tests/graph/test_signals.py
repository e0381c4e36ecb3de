import dense
import networkx as nx
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import passband as pb

kinds = st.sampled_from(["normalized", "combinatorial"])
adjacencies = st.builds(
    dense.random_adjacency,
    st.sampled_from([1, 2, 9, 30, 230]),
    st.sampled_from([0, 0.005, 0.1, 0.6]),
    st.integers(0, 99),
    st.booleans(),
)


@given(adjacencies, kinds)
def test_spectrum_and_eigenvectors(adjacency, kind):
    graph, expected = pb.Graph(adjacency), dense.laplacian(adjacency, kind)
    values, vectors = pb.spectrum(graph, kind), pb.eigenvectors(graph, kind)
    assert_allclose(pb.laplacian(graph, kind).toarray(), expected, atol=1e-12)
    assert_allclose(values, np.linalg.eigvalsh(expected), atol=1e-10)
    assert_allclose(vectors * values @ vectors.T, expected, atol=1e-10)
    assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=1e-10)
    assert pb.lambda_max(graph, kind) == pytest.approx(values[-1], rel=1e-8, abs=1e-12)


@given(adjacencies, kinds)
def test_transform_and_convolution(adjacency, kind):
    graph = pb.Graph(adjacency)
    f, h = np.random.default_rng(0).standard_normal((2, len(adjacency), 3))
    u = pb.eigenvectors(graph, kind)
    assert_allclose(pb.fourier(graph, f, kind), u.T @ f, atol=1e-10)
    assert_allclose(pb.inverse_fourier(graph, u.T @ f[:, 0], kind), f[:, 0], atol=1e-10)
    assert_allclose(pb.convolve(graph, f, h, kind), u @ (u.T @ f * (u.T @ h)), atol=1e-10)
    assert_allclose(pb.convolve(graph, f, u.sum(axis=1), kind), f, atol=1e-10)


def test_smoothness_is_a_sum_over_edges():
    adjacency = dense.random_adjacency(20, 0.4, 0, weighted=True)
    f = np.random.default_rng(0).standard_normal(20)
    for kind, g in (("combinatorial", f), ("normalized", f / np.sqrt(adjacency.sum(axis=1)))):
        expected = (adjacency * (g[:, None] - g) ** 2).sum() / 2
        assert pb.smoothness(adjacency, f, kind) == pytest.approx(expected)
        assert_allclose(pb.smoothness(adjacency, np.c_[f, 2 * f], kind), [expected, 4 * expected])


def test_known_spectra():
    assert_allclose(
        pb.spectrum(pb.ring(9)), np.sort(1 - np.cos(np.arange(9) * 2 * np.pi / 9)), atol=1e-12
    )
    assert_allclose(pb.spectrum(np.zeros((3, 3))), 1)
    heavy = pb.Graph.from_edges([[0, 1], [1, 2]], np.array([1000, 1000], np.float32))
    assert_allclose(pb.spectrum(heavy, "combinatorial"), [0, 1000, 3000], atol=1e-9)
    assert pb.lambda_max(nx.complete_graph(3)) == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("graph", "kind", "expected"),
    [
        (pb.ring(1001), "normalized", 1 + np.cos(np.pi / 1001)),
        (pb.path(3000), "combinatorial", 2 + 2 * np.cos(np.pi / 3000)),
        (pb.grid(190), "combinatorial", 4 + 4 * np.cos(np.pi / 190)),
        (pb.Graph(np.ones((300, 300))), "normalized", 300 / 299),
        (pb.Graph(nx.star_graph(5000)), "combinatorial", 5001),
        (pb.Graph(scipy.linalg.block_diag(np.ones((300, 300)), np.ones((2, 2)))), "normalized", 2),
    ],
)
def test_lambda_max_without_the_spectrum(graph, kind, expected):
    assert pb.lambda_max(graph, kind) == pytest.approx(expected, rel=1e-8)
    assert pb.lambda_max(graph, kind, tolerance=1e-4) == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize(
    ("signal", "message"), [(np.ones(4), "each of the 3 nodes"), ([1, np.nan, 0], "NaN")]
)
def test_bad_signal(signal, message):
    with pytest.raises(pb.PassbandError, match=message):
        pb.fourier(pb.path(3), signal)
