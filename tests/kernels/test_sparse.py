import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import passband as pb
from passband.kernels import panels, strips
from passband.kernels.panels import lane_dots
from passband.kernels.sparse import SparseMatrix, row_chunks

pytestmark = pytest.mark.usefixtures("two_threads")


def random_matrix(nodes, per_row, dtype):
    """Directed, with empty rows and a diagonal; and its float64 twin."""
    random = np.random.default_rng(nodes)
    rows = random.integers(3, nodes - 3, nodes * per_row)
    entries = (
        random.uniform(-1, 1, len(rows)) / per_row,
        (rows, random.integers(0, nodes, len(rows))),
    )
    matrix = SparseMatrix.from_scipy(sp.coo_array(entries, (nodes, nodes)), dtype)
    matrix.diagonal[:] = random.uniform(-0.3, 0.3, nodes)
    return matrix, sp.csr_array(entries, (nodes, nodes)) + sp.diags_array(matrix.diagonal)


def check_recurrence(nodes, per_row, lanes, dtype, step_count=3):
    matrix, twin = random_matrix(nodes, per_row, dtype)
    random = np.random.default_rng(1)
    current, previous, *probes = random.standard_normal((4, nodes, lanes)).astype(dtype)
    steps, weights = (
        random.uniform(0.3, 0.9, (step_count, 3)),
        random.uniform(-1, 1, (step_count, 2)),
    )
    steps[1, 2] = 0
    sums = panels.zeros((2, nodes, lanes), dtype)
    terms, expected = [previous.astype(float), current.astype(float)], []
    for a, b, c in steps:
        terms.append(a * (twin @ terms[-1]) + b * terms[-1] + c * terms[-2])
        expected.append([(terms[-1] * x).sum(axis=0) for x in (terms[-1], terms[-2], *probes)])

    dots = matrix.recur(
        steps, current, previous, probes=np.array(probes), weights=weights, sums=sums
    )

    error = 100 * np.finfo(dtype).eps
    size = np.abs(terms).max()
    assert_allclose(dots, expected, atol=error * np.abs(expected).max())
    assert_allclose(previous if step_count % 2 else current, terms[-1], atol=error * size)
    assert_allclose(sums, np.tensordot(weights.T, terms[2:], 1), atol=error * size)
    return matrix


@pytest.mark.parametrize(("lanes", "dtype"), [(16, "f4"), (2, "f4"), (8, "f8"), (1, "f8")])
@pytest.mark.parametrize(("nodes", "per_row"), [(50, 3), (33_001, 2), (40_003, 9)])
def test_recurrence_matches_float64_algebra(nodes, per_row, lanes, dtype):
    check_recurrence(nodes, per_row, lanes, dtype)


def test_strips_give_the_same_recurrence(monkeypatch):
    monkeypatch.setattr(strips, "_STRIP_BYTES", 2**19)
    assert check_recurrence(30_001, 12, 16, "f4", step_count=13)._strips


def test_strips_are_not_used_where_neighbours_are_near(monkeypatch):
    monkeypatch.setattr(strips, "_STRIP_BYTES", 2**19)
    band = sp.diags_array([1.0] * 11, offsets=range(-5, 6), shape=(30_000, 30_000)).tocsr()
    assert strips.strip_shift(band.indptr, band.indices, np.zeros((30_000, 16), "f4")) is None


@pytest.mark.parametrize("nodes", [40, 5000])
def test_product_and_transposed_product(nodes):
    matrix, twin = random_matrix(nodes, 4, "f4")
    panel = np.random.default_rng(0).standard_normal((nodes, 32), "f4")[:, ::2]
    assert_allclose(matrix @ panel, twin @ panel, atol=1e-5)
    assert_allclose(matrix.T @ panel, twin.T @ panel, atol=1e-5)


def test_mismatched_panels_never_reach_the_kernel():
    matrix, _ = random_matrix(5000, 4, "f4")
    good, short = np.zeros((5000, 16), "f4"), np.zeros((4999, 16), "f4")
    for other in (short, good.astype(float), np.zeros((5000, 32), "f4")[:, ::2]):
        with pytest.raises(ValueError, match="panels"):
            matrix.recur(np.ones((1, 3)), good, other)


def test_chunks_cover_the_rows_even_beside_a_hub():
    indptr = np.r_[0, 10**6 + np.arange(100_000)]
    chunks = row_chunks(indptr)
    assert len(chunks) > 1
    assert_array_equal(np.concatenate([np.arange(100_000)[c] for c in chunks]), np.arange(100_000))


def test_long_sums_keep_their_precision():
    panel = np.full((1_000_003, 2), 0.1, "f4")
    assert_allclose(lane_dots(panel, panel), 1_000_003 * float(panel[0, 0]) ** 2, rtol=1e-6)


def response_of(graph):
    return pb.profile(graph, "gcn", "estimate", vectors=32).response


def test_result_does_not_depend_on_threads(skewed, monkeypatch):
    graph = skewed(30_000, 150_000)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    serial = response_of(graph)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    with ThreadPoolExecutor(2) as callers:
        for threaded in callers.map(response_of, [graph, graph]):
            assert_array_equal(threaded, serial)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_child_can_run_after_its_parent(skewed, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    graph = skewed()
    parent, arguments = response_of(graph), (graph, "gcn", "estimate")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(
            pool.apply_async(pb.profile, arguments, {"vectors": 32}).get(60).response, parent
        )
