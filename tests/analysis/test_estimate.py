"""Estimates against the exact profile, which is itself tested against the definitions."""

import dense
import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import aslinearoperator

import passband as pb
from passband.graph.windows import Windows

EVERY_KIND = ["mlp", "gcn", "gin", "mean", "gat:draws=6", "chebnet", "cayleynet", "bspline", np.cos]


def scores(estimate, exact):
    """Errors in standard errors, where both have an answer."""
    pairs = [
        (estimate.response - exact.response, estimate.stderr),
        (estimate.gain - exact.gain, estimate.gain_stderr),
    ]
    return np.abs([error / np.maximum(stderr, 1e-12) for error, stderr in pairs])


def check(graph, supports, **options):
    kind = options.get("laplacian", "normalized")
    exact = pb.profile(graph, supports, "exact", options.get("bands", 33), laplacian=kind)
    estimate = pb.profile(graph, supports, "estimate", **options)
    assert_allclose(estimate.frequencies, exact.frequencies, rtol=1e-7)
    assert np.isfinite(estimate.response[:, exact.density > 0.9 * exact.density.mean()]).all()
    assert np.nanmax(scores(estimate, exact)) < 5
    assert (
        np.abs(estimate.spread - exact.spread) <= 5 * estimate.spread_stderr + 1e-5 * exact.top
    ).all()
    return estimate, exact


@pytest.mark.parametrize("kind", ["normalized", "combinatorial"])
@pytest.mark.parametrize(
    "graph",
    [
        nx.empty_graph(1),
        nx.empty_graph(4),
        nx.complete_graph(2),
        nx.complete_graph(3),
        pb.karate(),
        dense.random_adjacency(150, 0.015, 0, weighted=True),
        [pb.ring(5), pb.karate(), pb.path(1), pb.path(7)],
    ],
)
def test_every_support_on_small_graphs(graph, kind):
    check(graph, EVERY_KIND, laplacian=kind, vectors=256)


@pytest.fixture(scope="module")
def hubs(skewed):
    return skewed()


def test_every_support_on_the_compiled_path(hubs):
    estimate, exact = check(hubs, EVERY_KIND)
    thick = exact.density >= 50
    for ours, truth in ((estimate.response, exact.response), (estimate.gain, exact.gain)):
        peaks = np.abs(truth[:, thick]).max(axis=1, keepdims=True)
        assert (np.abs(ours - truth)[:, thick] <= 0.01 * peaks).all()
    assert_allclose(estimate.density[thick], exact.density[thick], rtol=0.02)
    assert_allclose(estimate.deviation[4, thick], exact.deviation[4, thick], atol=0.01)
    assert_allclose(estimate.theory[:, thick], exact.theory[:, thick], atol=0.02)
    assert estimate.verdict[:5] == exact.verdict[:5]


@pytest.mark.parametrize("vectors", [8, 64])
def test_standard_errors_are_neither_too_small_nor_too_large(hubs, vectors):
    supports = ["gcn", "gin", "mean"]
    exact = pb.profile(hubs, supports, "exact", 33)
    runs = [pb.profile(hubs, supports, "estimate", seed=s, vectors=vectors) for s in range(25)]
    found = np.array([scores(run, exact) for run in runs])
    for part in (found, found[..., exact.density < 5]):
        part = part[np.isfinite(part)]
        assert np.mean(part <= 3) >= 0.985
        assert 0.4 < np.sqrt(np.mean(part**2)) < 1.15


@pytest.mark.parametrize("name", ["cora", "citeseer"])
@pytest.mark.parametrize(("support", "least", "within"), [("gcn", 5, 0.01), ("gin", 50, 0.02)])
def test_default_accuracy_on_citation_graphs(dataset, name, support, least, within):
    estimate = pb.profile(dataset(name), support, "estimate")
    exact = pb.profile(dataset(name), support, "exact", 33)
    thick = exact.density >= least
    for ours, truth in ((estimate.response, exact.response), (estimate.gain, exact.gain)):
        assert np.abs(ours - truth)[0, thick].max() <= within * np.abs(truth[0, thick]).max()


@pytest.mark.parametrize("form", [np.array, sp.csr_array, aslinearoperator])
def test_gain_is_by_input_frequency(form):
    adjacency = dense.random_adjacency(60, 0.1, 0)
    low_to_anywhere = np.roll(
        dense.function_of(dense.laplacian(adjacency), lambda x: x < 0.7), 1, 0
    )
    estimate, _ = check(adjacency, form(low_to_anywhere))
    assert np.nanmin(estimate.gain[0, :7]) > 0.9
    assert np.nanmax(estimate.gain[0, 18:]) < 0.15


@pytest.mark.parametrize("size", [1e-20, 1e20])
@pytest.mark.parametrize("kind", ["normalized", "combinatorial"])
def test_weights_whose_squares_are_beyond_float32(size, kind):
    adjacency = size * dense.random_adjacency(80, 0.1, 0, weighted=True)
    check(adjacency, ["gcn", "gin", "chebnet", adjacency], laplacian=kind, vectors=64)


@pytest.mark.parametrize("curve", [lambda x: x <= 1, "cayleynet:h=300", "chebnet:60"])
def test_sharp_curves_keep_honest_errors(curve):
    check(pb.karate(), curve)


@pytest.mark.parametrize("bands", [2, 9, 80])
def test_other_numbers_of_bands(bands):
    estimate, _ = check(pb.grid(12), ["gcn", "chebnet"], bands=bands, vectors=64)
    assert estimate.response.shape == (6, bands)


def test_large_ring_against_its_closed_form():
    result = pb.profile(pb.ring(300_000), "gcn")
    assert np.nanmax(np.abs(result.difference)) < 1e-4
    edges = np.clip(result.frequencies[:, None] + [-1 / 32, 1 / 32], 0, 2)
    arcsine_law = 300_000 * np.diff(np.arccos(1 - edges))[:, 0] / np.pi
    assert_allclose(result.density[3:-3], arcsine_law[3:-3], rtol=0.02)


def test_tolerance_sets_the_effort_and_the_seed_the_result(hubs):
    loose, tight = (pb.profile(hubs, "gcn", "estimate", tolerance=t) for t in (0.05, 0.005))
    assert loose.vectors * 8 <= tight.vectors
    again, other = (pb.profile(hubs, "gcn", "estimate", seed=s, tolerance=0.05) for s in (0, 1))
    assert_array_equal(again.response, loose.response)
    assert not np.array_equal(other.response, loose.response, equal_nan=True)
    assert "worst band" not in loose.note
    assert "worst band (gcn)" in pb.profile(pb.karate(), "gcn", "estimate", tolerance=1e-5).note


@pytest.mark.parametrize("kind", ["normalized", "combinatorial"])
def test_full_profile(kind):
    graph, supports = pb.communities(4, 25), ["gin", "mean", "gat:draws=2", "chebnet:3"]
    exact = pb.full_profile(graph, supports, "exact", 17, laplacian=kind)
    estimate = pb.full_profile(graph, supports, "estimate", 17, laplacian=kind)
    errors = np.abs(estimate.matrix - exact.matrix)
    assert (np.nanmax(errors, axis=(1, 2)) <= 0.03 * np.nanmax(exact.matrix, axis=(1, 2))).all()
    assert np.mean((errors / estimate.stderr)[np.isfinite(errors)] <= 3) > 0.97


def test_full_profile_on_the_compiled_path(hubs):
    exact, estimate = (pb.full_profile(hubs, "mean", m, 33) for m in ("exact", "estimate"))
    assert np.nanmax(np.abs(estimate.matrix - exact.matrix)) <= 0.02 * np.nanmax(exact.matrix)


@pytest.mark.parametrize("kind", ["normalized", "combinatorial"])
def test_large_star_against_its_closed_form(kind):
    """One eigenspace holds nearly everything, and every leaf rounds the same way."""
    n = 300_000
    graph = pb.Graph.from_edges([np.zeros(n - 1, int), np.arange(1, n)])
    # Beside the leaves' eigenspace, all happens on the hub and the sum of the leaves.
    joint = np.sqrt(n - 1) * (1 - np.eye(2))
    laplacian = (
        np.diag([n - 1, 1]) - joint if kind == "combinatorial" else 2 * np.eye(2) - np.ones((2, 2))
    )
    values, vectors = np.linalg.eigh(laplacian)
    scale = np.array([n, 2]) ** -0.5
    gcn = scale[:, None] * (joint + np.eye(2)) * scale
    weights = Windows(33, values[1]).at(np.r_[values, 1]) * [1, 1, n - 2]
    expected = weights @ np.r_[np.diag(vectors.T @ gcn @ vectors), 0.5] / weights.sum(axis=1)

    result = pb.profile(graph, "gcn", laplacian=kind)

    held = np.isfinite(result.response[0])
    assert held[[0, -1]].all()
    assert not held[7:10].any()
    assert not held[24:30].any()
    assert (np.abs(result.response[0] - expected) <= 4 * result.stderr[0])[held].all()


def test_a_full_profile_says_when_it_missed_its_tolerance():
    assert "worst band (gin)" in pb.full_profile(pb.karate(), "gin", "estimate", vectors=8).note
    assert "worst band" not in pb.full_profile(pb.karate(), "gin", "estimate", tolerance=0.2).note
