"""The card's kernels. Without a card, Triton's interpreter runs the smallest of these tests."""

import pytest
import torch
from edge_ops import (
    assert_same,
    check_extremum,
    check_products,
    check_rectified,
    check_softmax,
    eighths,
    make_terms,
)

from passband.kernels.cuda import rows
from passband.nn.ops import rectified
from passband.nn.ops.pattern import Matrix, Pattern
from passband.nn.ops.sparse import step


@pytest.fixture(params=["interpreted", "on_card"])
def pattern(request, monkeypatch):
    """Rows that are empty, that fill blocks exactly, and that start or end within a block."""
    request.getfixturevalue(request.param)
    monkeypatch.setattr(rows, "_SHORTEST_BLOCK", 2)
    targets = torch.arange(6).repeat_interleave(torch.tensor([2, 0, 3, 6, 1, 0])).int()
    return Pattern(torch.randint_like(targets, 6), targets[torch.randperm(12)], (6, 6))


def check_step(pattern, shape, dtype):
    nodes, (a, b, c) = pattern.shape[0], (0.1, -0.3, 0.7)

    def dense(x, values, diagonal, previous, bias):
        matrix = diagonal.diag().index_put((pattern.targets, pattern.sources), values, True)
        return (a * matrix @ x + b * x + c * previous + bias.repeat(width // shape[-1])).view(
            nodes, -1
        )

    def fused(x, values, diagonal, previous, bias):
        x, previous = x.view(nodes, *shape), previous.view(nodes, *shape)
        matrix = Matrix(pattern, values, diagonal)
        return step(matrix, x, (a, b, c), previous, bias).view(nodes, -1)

    width = torch.Size(shape).numel()
    x, previous = eighths(nodes, width).contiguous(), eighths(nodes, width).contiguous()
    vectors = [eighths(1, length)[0].clone() for length in (pattern.size, nodes, shape[-1])]
    assert_same(fused, dense, [x, *vectors[:2], previous, vectors[2]], dtype)


def test_a_step_is_dense_algebra(pattern):
    check_step(pattern, (2, 3), torch.float64)


def test_products_by_head(pattern):
    check_products(pattern, 2, 4, torch.float32)


def test_softmax(pattern):
    check_softmax(pattern, eighths(12, 3), torch.float64)


def test_extremum(pattern):
    check_extremum(pattern, eighths(6, 4).relu(), eighths(12, 2), False, torch.float32)


def test_rectified_scores(pattern, monkeypatch):
    monkeypatch.setattr(rectified, "_NUMBERS_A_PART", 40)
    check_rectified(pattern, make_terms(pattern, 6, True, 2), eighths(2, 3), 0.25, torch.float64)


def test_rectified_sums(pattern):
    check_rectified(pattern, make_terms(pattern, 3, False, 0), None, 0, torch.float32)


@pytest.fixture
def hubs(on_card):
    """The longest rows and columns have thousands of edges."""
    ends = (torch.rand(2, 50_000) ** 6 * 3000).int()
    return Pattern(ends[0], ends[1], (3000, 3000))


@pytest.mark.parametrize("shape", [(1,), (7,), (64,), (3, 100)])
def test_a_step_with_hubs(hubs, shape):
    check_step(hubs, shape, torch.float64)


def test_every_operation_with_hubs(hubs):
    check_products(hubs, 8, 8, torch.float64)
    check_softmax(hubs, eighths(hubs.size, 8), torch.float64)
    check_extremum(hubs, eighths(3000, 64), None, True, torch.float64)


@pytest.mark.parametrize("edge_dim", [None, 8, 20])
def test_rectified_with_hubs(hubs, edge_dim):
    check_rectified(hubs, make_terms(hubs, 64, True, edge_dim), eighths(8, 8), 0.25, torch.float64)


def test_a_sum_is_the_same_each_time(hubs):
    matrix, x = Matrix(hubs, torch.randn(hubs.size)), torch.randn(3000, 64)
    assert torch.equal(step(matrix, x), step(matrix, x))
