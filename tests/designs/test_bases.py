"""Each basis against its closed form."""

import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import eval_jacobi
from scipy.stats import binom

import passband as pb
from passband.graph.laplacians import as_laplacian
from passband.graph.lowest import lowest_eigenpairs

GRID = np.linspace(0, 2, 41)
ORDERS = [0, 1, 2, 10, 40]


@pytest.mark.parametrize("order", ORDERS)
def test_monomials(order):
    assert_allclose(
        pb.Monomial(order).curves(GRID), np.vander(1 - GRID, order + 1, True).T, atol=1e-12
    )


@pytest.mark.parametrize("order", ORDERS)
def test_pagerank_is_the_power_iteration(order):
    expected = np.ones_like(GRID)
    for _ in range(order):
        expected = 0.8 * (1 - GRID) * expected + 0.2
    assert_allclose(pb.PageRank(order, 0.2).curves(GRID), [expected], atol=1e-12)


@pytest.mark.parametrize("order", ORDERS)
def test_bernstein_takes_as_many_products_as_its_order(order):
    basis, expected = pb.Bernstein(order), binom.pmf(np.arange(order + 1)[:, None], order, GRID / 2)
    assert len(basis.steps()) == order
    assert_allclose(basis.curves(GRID), expected, atol=1e-12)
    assert_allclose(pb.PolynomialBasis.shapes(basis, GRID), expected, atol=1e-12)


@pytest.mark.parametrize(("a", "b"), [(1, 1), (0, 0), (-0.5, -0.5), (2, -0.75), (0.5, -0.5)])
@pytest.mark.parametrize("order", ORDERS)
def test_jacobi(order, a, b):
    expected = eval_jacobi(np.arange(order + 1)[:, None], a, b, 1 - GRID)
    assert_allclose(pb.Jacobi(order, a, b).curves(GRID), expected, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("order", ORDERS)
def test_chebyshev_interpolation_takes_its_coefficients_at_the_points(order):
    points = 1 + np.polynomial.chebyshev.chebpts1(order + 1)
    assert_allclose(pb.ChebyshevInterpolation(order).curves(points), np.eye(order + 1), atol=1e-11)


def test_heat_and_band_passes():
    assert_allclose(pb.Heat(3).curves(GRID), [np.exp(-3 * GRID)])
    bank = pb.BandPass(0.5, 1.5, width=0.1)
    assert bank == pb.BandPass([0.5, 1.5], width=0.1)
    assert_allclose(bank.curves([0.5, 1.6]), [[1, 0], [0, np.exp(-0.5)]], atol=1e-12)
    result = pb.profile(pb.ring(100), "bandpass:0.5,1.5,width=0.1")
    assert result.verdict == ("band-pass", "band-pass")


@pytest.mark.parametrize(
    "name", ["monomial", "pagerank", "heat", "bernstein", "jacobi", "chebnetii"]
)
def test_the_estimate_takes_each_by_name(name):
    exact, estimate = (
        pb.profile(pb.grid(20, 20), name, method=m, bands=9) for m in ("exact", "estimate")
    )
    assert np.abs(exact.response - estimate.response).max() < 0.03 * np.abs(exact.response).max()


@pytest.mark.parametrize(
    "make", [lambda: pb.Jacobi(a=-1), lambda: pb.PageRank(alpha=1), lambda: pb.BandPass(np.nan)]
)
def test_bad_settings(make):
    with pytest.raises(pb.PassbandError):
        make()


@pytest.mark.parametrize("kind", ["normalized", "combinatorial"])
@pytest.mark.parametrize("shape", ["grid", "skewed"])
def test_the_lowest_eigenpairs_include_every_copy(skewed, shape, kind):
    graph = (
        pb.grid(40, 40) if shape == "grid" else pb.Graph([skewed(1700, 9000), *[pb.path(3)] * 4])
    )
    laplacian = dense.laplacian(graph.adjacency.toarray(), kind)
    values, vectors = lowest_eigenpairs(graph, 12, as_laplacian(kind))
    assert_allclose(values, np.linalg.eigvalsh(laplacian)[:12], atol=1e-8)
    assert_allclose(laplacian @ vectors, vectors * values, atol=1e-6)
    assert_allclose(vectors.T @ vectors, np.eye(12), atol=1e-9)
