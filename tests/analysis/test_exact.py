import dense
import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import passband as pb
from passband.graph.windows import Windows

P3, K3 = nx.path_graph(3), nx.complete_graph(3)
K2_P3 = nx.disjoint_union(nx.complete_graph(2), P3)
EVERY_NAME = ["mlp", "gcn", "gin", "mean", "gat", "chebnet", "cayleynet", "bspline"]


# fmt: off
@pytest.mark.parametrize(("graph", "name", "frequencies", "response", "gain", "spread"), [
    (P3, "gcn", [0, 1, 2], [.994017, .5, -.160684], [.997504, .5, .181007], .208514),
    (P3, "gin", [0, 1, 2], [2.414214, 1, -.414214], [2.414214, 1, .414214], 0),
    (P3, "mean", [0, 1, 2], [1.005922, .5, -.172589], [1.025844, .5, .176007], .353553),
    (K3, "gcn", [0, 1.5], [1, 0], [1, 0], 0),
    (K2_P3, "gcn", [0, 1, 2], [.997008, .5, -.080342], [.998753, .5, .127992], .156174),
])
def test_known_profiles(graph, name, frequencies, response, gain, spread):
    result = pb.profile(graph, name)
    assert_allclose(result.frequencies, frequencies, atol=1e-12)
    assert_allclose([*result.response, *result.gain], [response, gain], atol=1e-6)
    assert_allclose(result.spread, [spread], atol=1e-6)
    assert not result.stderr.any()


@pytest.mark.parametrize(("graph", "name", "density", "response", "gain", "spread"), [
    ("cora", "gcn", [78, 300, 62], [.999363, .347260, -.014815], [.999689, .367492, .058667],
     .175522),
    ("citeseer", "gin", [390, 539, 351], [2.337255, .999931, -.185502],
     [2.428416, 1.025687, .395652], .192264),
])
def test_known_citation_profiles(dataset, graph, name, density, response, gain, spread):
    result = pb.profile(dataset(graph), name, "exact")
    at = np.isin(result.frequencies, [0, 1, 2])
    assert result.density[at].tolist() == density
    assert_allclose([result.response[0, at], result.gain[0, at]], [response, gain], atol=1e-6)
    assert_allclose(result.spread, [spread], atol=1e-6)
# fmt: on


def test_full_profile_runs_from_column_to_row():
    matrix = pb.full_profile(P3, "mean").matrix[0]
    assert_allclose([matrix[2, 0], matrix[0, 2]], [0.201184, 0.034518], atol=1e-6)


@given(
    st.sampled_from([(1, 0), (2, 1), (12, 0), (12, 0.15), (12, 0.7)]),
    st.integers(0, 99),
    st.booleans(),
    st.sampled_from(["normalized", "combinatorial"]),
    st.sampled_from([None, 7]),
)
def test_against_the_definitions(shape, seed, weighted, kind, bands):
    adjacency = dense.random_adjacency(*shape, seed, weighted)
    laplacian = dense.laplacian(adjacency, kind)
    frequencies, pools = dense.projectors(laplacian)
    if bands:
        windows = Windows(bands, 2 if kind == "normalized" else frequencies[-1] or 1)
        pools = np.tensordot(windows.at(np.array(frequencies)), pools, 1)
        frequencies = windows.centres
    own = np.random.default_rng(seed).standard_normal(adjacency.shape)
    supports = ["gcn", "gin", "mean", np.cos, own]
    matrices = [dense.support(adjacency, name) for name in supports[:3]]
    matrices += [dense.function_of(laplacian, np.cos), own]

    result = pb.profile(adjacency, supports, "exact", bands, laplacian=kind)
    full = pb.full_profile(adjacency, supports, "exact", bands, laplacian=kind)

    held = np.isfinite(result.response[0])
    assert_allclose(result.frequencies, frequencies, atol=1e-9)
    assert result.density[~held].sum() < 0.25 * len(adjacency)
    for row, matrix in enumerate(matrices):
        density, response, gain = dense.profile(pools, matrix)
        assert_allclose(result.density, density, atol=1e-9)
        assert_allclose(result.response[row, held], response[held], atol=1e-7)
        assert_allclose(result.gain[row, held], gain[held], atol=1e-6)
        assert result.spread[row] == pytest.approx(dense.spread(laplacian, matrix), abs=1e-9)
        both = np.ix_(held, held)
        assert_allclose(full.matrix[row][both], dense.full_profile(pools, matrix)[both], atol=1e-6)


@pytest.mark.parametrize("form", [np.array, sp.csr_array, aslinearoperator])
@pytest.mark.parametrize("joins_components", [False, True])
def test_own_supports_on_a_graph_of_many_components(form, joins_components):
    adjacency = dense.random_adjacency(210, 0.005, 2)
    matrix = dense.support(adjacency, "mean")
    matrix += joins_components * np.roll(np.eye(210), 1, axis=0)
    _, pools = dense.projectors(dense.laplacian(adjacency))
    result = pb.profile(adjacency, form(matrix), "exact")
    expected = dense.profile(pools, matrix)
    assert_allclose([result.density, *result.response, *result.gain], expected, atol=1e-7)
    assert result.spread[0] == pytest.approx(dense.spread(dense.laplacian(adjacency), matrix))
    full = pb.full_profile(adjacency, form(matrix), "exact").matrix[0]
    assert_allclose(full[:, 1], [np.linalg.norm(a @ matrix @ pools[1]) for a in pools], atol=1e-7)


def test_an_operator_without_a_transpose():
    operator = LinearOperator((5, 5), matvec=lambda x: 2 * x)
    assert_allclose(pb.profile(pb.ring(5), operator).gain, 2)
    with pytest.raises(pb.PassbandError, match="rmatvec"):
        pb.profile(pb.ring(5), operator, "estimate")


@pytest.mark.parametrize("seed", range(3))
def test_renumbering_changes_nothing(seed):
    adjacency = dense.random_adjacency(240, 0.008, seed)
    order = np.random.default_rng(seed).permutation(240)
    supports = [*EVERY_NAME, lambda x: x <= 1]
    before, after = (
        pb.profile(a, supports, "exact") for a in (adjacency, adjacency[order][:, order])
    )
    assert before.density.max() > 10
    for field in ("frequencies", "density", "response", "gain", "spread", "deviation"):
        assert_allclose(getattr(after, field), getattr(before, field), atol=1e-9)


@pytest.mark.parametrize("kind", ["normalized", "combinatorial"])
@pytest.mark.parametrize("bands", [None, 33])
def test_theory_is_exact_on_a_regular_graph(kind, bands):
    graph = nx.random_regular_graph(5, 40, seed=0)
    result = pb.profile(graph, ["gcn", pb.GIN(-1), "mlp"], bands=bands, laplacian=kind)
    assert np.nanmax(np.abs(result.difference[:2])) < 1e-10
    assert np.isnan(result.theory_gap[2])


def test_theory_elsewhere_uses_the_mean_degree():
    result, p = pb.profile(P3, ["gcn", "gin"]), 4 / 3
    x = result.frequencies
    assert_allclose(result.theory, [1 - x * p / (p + 1), p + 1 - p * x])
    assert_allclose(result.theory_gap, np.sqrt(((result.response - result.theory) ** 2).mean(1)))


def test_a_collection_pools_its_graphs_each_with_its_own_lambda_max():
    pooled = pb.profile([K3, P3, K3], ["gcn", "chebnet:2"])
    assert_allclose(pooled.frequencies, [0, 1, 1.5, 2])
    assert_allclose(pooled.density, [3, 1, 4, 1])
    assert_allclose(pooled.response[0], [(2 + 0.994017) / 3, 0.5, 0, -0.160684], atol=1e-6)
    assert_allclose(pooled.response[2], [-1, 0, 1, 1], atol=1e-12)


@pytest.mark.parametrize("count", [2, 5, 33, 100])
def test_windows_are_a_partition_of_one(count):
    values = Windows(count, 2.0).at(np.linspace(0, 2, 1001))
    assert values.min() > -1e-12
    assert_allclose(values.sum(axis=0), 1)
    assert_allclose(
        np.linspace(0, 2, 1001)[values.argmax(axis=1)], np.linspace(0, 2, count), atol=1 / count
    )


@pytest.mark.parametrize("method", ["exact", "estimate"])
def test_empty_bands_are_nan_even_beside_a_large_eigenspace(method):
    result = pb.profile(nx.star_graph(900), "gcn", method, 33)
    held = np.flatnonzero(np.isfinite(result.response[0]))
    assert {0, 16, 32} <= set(held) <= {0, 1, *range(13, 20), 31, 32}
    assert result.density.sum() == pytest.approx(901, rel=0.01)


def test_spectral_matrix():
    u, adjacency = pb.eigenvectors(pb.karate()), pb.karate().adjacency.toarray()
    expected = u.T @ dense.support(adjacency, "mean") @ u
    assert_allclose(pb.spectral_matrix(pb.karate(), "mean")[0], expected, atol=1e-12)


def test_auto_goes_by_cost_and_says_so():
    small, large = pb.profile(pb.karate(), "gcn"), pb.profile(pb.grid(60), "gcn")
    many = pb.profile([pb.karate()] * 300, "gcn")
    assert (small.method, large.method, many.method) == ("exact", "estimate", "exact")
    assert small.note.startswith("exact")
    assert "auto" in large.note
    assert pb.full_profile(pb.path(300), "gcn").matrix.shape == (1, 33, 33)


@pytest.mark.parametrize("function", [pb.profile, pb.full_profile])
def test_exact_is_refused_where_it_would_not_fit(function):
    with pytest.raises(pb.TooLargeError, match=r'estimated 40,000\.0 GB.*method="estimate"'):
        function(pb.ring(10**6), "gcn", "exact")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "exakt"}, "did you mean 'exact'"),
        ({"laplacian": "sym"}, "unknown Laplacian"),
        ({"bands": 1}, "bands must be"),
        ({"bands": 10**6}, "bands must be"),
        ({"seed": -1}, "seed must be"),
        ({"tolerance": 0}, "tolerance must be"),
        ({"vectors": 2}, "vectors must be"),
        ({"vectors": 16, "tolerance": 0.1}, "not both"),
        ({"labels": True}, "no labels"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(pb.PassbandError, match=message):
        pb.profile(P3, "gcn", **options)


@pytest.mark.parametrize("how", [{}, {"bands": 33}, {"method": "estimate"}])
def test_a_curve_that_blocks_frequency_zero_is_not_low_pass(how):
    # The hub stretches the axis of D - A to 101, and nearly all eigenvalues lie below 4.
    wheel = pb.Graph(nx.compose(nx.star_graph(100), nx.path_graph(40)))
    found = pb.profile(wheel, ["cayleynet:order=1", "heat"], laplacian="combinatorial", **how)
    assert found.names[2].endswith("sin1")
    assert found.verdict[2:] == ("band-pass", "low-pass")
