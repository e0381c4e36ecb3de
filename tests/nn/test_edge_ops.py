"""The operations on edges, against PyG's scatter and softmax on messages that are written out."""

import math

import pytest
import torch
from edge_ops import (
    check_extremum,
    check_products,
    check_rectified,
    check_softmax,
    eighths,
    make_pattern,
    make_terms,
    total,
)
from torch.autograd.functional import jacobian

from passband.nn.ops.extremum import extremum
from passband.nn.ops.pattern import Pattern
from passband.nn.ops.rectified import EdgeSum, rectified_scores, rectified_sum
from passband.nn.ops.softmax import edge_softmax

# Every layout of a tile, with every number of slots a head, and heads that take several tiles.
SHAPES = [(8, 8), (4, 16), (2, 32), (1, 64), (1, 7), (3, 7), (2, 11), (1, 20), (7, 3), (3, 12)]
SHAPES += [(3, 17), (1, 40), (2, 70), (2, 128), (19, 1), (12, 8)]
# Targets, sources and edges. The last is large enough for several threads and partial sums.
SIZES = [(9, 14, 60), (20, 5, 17), (4, 3, 0), (0, 3, 0), (150, 130, 2500)]

pytestmark = pytest.mark.usefixtures("device")


@pytest.fixture(params=[torch.float32, torch.float64], ids=["float32", "float64"])
def dtype(request):
    return request.param


def cases():
    for index, (heads, channels) in enumerate(SHAPES):
        for size in (SIZES[0], SIZES[1 + index % 4]):
            yield make_pattern(*size, is_sorted=index % 3 == 0), heads, channels


def test_products_by_head(dtype):
    for case in cases():
        check_products(*case, dtype)


def test_softmax(dtype, backend):
    for pattern, heads, channels in cases():
        check_softmax(pattern, eighths(pattern.size, heads) * channels, dtype)


def test_softmax_keeps_the_precision_of_small_weights(dtype):
    info = torch.finfo(dtype)
    gaps = torch.linspace(0, math.log(info.tiny) + 1, 5000, dtype=dtype)
    scores, nodes = torch.stack([gaps * 0, gaps]), torch.zeros(2, dtype=torch.int32)
    weights = edge_softmax(Pattern(nodes, nodes, (1, 1)), scores)
    torch.testing.assert_close(
        weights.double(), scores.double().softmax(0), rtol=4 * info.eps, atol=0
    )


@pytest.mark.parametrize("special", [-math.inf, math.inf, math.nan, -1e30, 1e30])
def test_softmax_of_extreme_scores(special, dtype):
    pattern, scores = make_pattern(20, 5, 40), eighths(40, 3)
    scores[torch.rand(40, 3) < 0.3] = special
    check_softmax(pattern, scores, dtype)


@pytest.mark.parametrize("largest", [True, False])
def test_extremum_shares_gradients_among_ties(largest, dtype):
    for pattern, heads, channels in cases():
        x = eighths(pattern.shape[1], heads * channels)
        check_extremum(pattern, x.relu(), None, largest, dtype)
        learned = [None, {0}, {1}][channels % 3]
        check_extremum(pattern, x, eighths(pattern.size, heads), largest, dtype, learned=learned)


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("special", [-math.inf, math.inf, math.nan])
def test_extremum_of_numbers_that_are_not_finite(special, largest, dtype):
    pattern, x = make_pattern(20, 30, 40), eighths(30, 11)
    x[torch.rand(30, 11) < 0.2] = special
    check_extremum(pattern, x, None, largest, dtype)
    with torch.no_grad():
        expected = total(pattern, x[pattern.sources], "max" if largest else "min")
        torch.testing.assert_close(extremum(pattern, x, None, largest), expected, equal_nan=True)


@pytest.mark.parametrize("edge_dim", [None, 0, 3])
@pytest.mark.parametrize("is_scored", [False, True])
def test_rectified(is_scored, edge_dim, dtype):
    for index, (pattern, heads, channels) in enumerate(cases()):
        terms = make_terms(pattern, heads * channels, index % 5 > 0, edge_dim)
        vectors = eighths(heads, channels) if is_scored else None
        check_rectified(pattern, terms, vectors, [0, 0.25, -0.5][index % 3], dtype)


@pytest.mark.parametrize("edge_dim", [0, 3])
def test_rectified_gives_each_gradient_alone(edge_dim, dtype):
    pattern = make_pattern(*SIZES[0])
    terms = make_terms(pattern, 10, True, edge_dim)
    for vectors in (None, eighths(2, 5)):
        for index, tensor in enumerate([*terms, vectors]):
            if tensor is not None:
                check_rectified(pattern, terms, vectors, 0.25, dtype, learned={index})


@pytest.mark.parametrize("special", [-math.inf, math.inf, math.nan])
def test_relu_of_numbers_that_are_not_finite(special, dtype):
    pattern = make_pattern(*SIZES[0])
    terms = make_terms(pattern, 10, False, 0)
    terms[2][torch.rand(pattern.size, 10) < 0.1] = special
    check_rectified(pattern, terms, None, 0, dtype)


def test_second_derivatives():
    pattern, dtype = make_pattern(*SIZES[0]), torch.float64
    check_softmax(pattern, eighths(pattern.size, 3), dtype, order=2)
    check_extremum(pattern, eighths(14, 6), eighths(pattern.size, 2), True, dtype, order=2)
    for vectors in (None, eighths(2, 3)):
        check_rectified(pattern, make_terms(pattern, 6, True, 4), vectors, 0.25, dtype, order=2)


@pytest.fixture(params=["softmax", "extremum", "sum", "scores"])
def operation(request):
    """A function of one ``(12, 6)`` tensor."""
    pattern, vectors = make_pattern(5, 12, 12), eighths(2, 3)
    return {
        "softmax": lambda x: edge_softmax(pattern, x),
        "extremum": lambda x: extremum(pattern, x, None, True),
        "sum": lambda x: rectified_sum(pattern, EdgeSum(x, None, x, None), 0.25),
        "scores": lambda x: rectified_scores(pattern, EdgeSum(x, None, None, None), 0.25, vectors),
    }[request.param]


def test_batched_gradients(operation):
    x = eighths(12, 6)
    torch.testing.assert_close(jacobian(operation, x, vectorize=True), jacobian(operation, x))


def test_a_gradient_of_zeros_without_memory(operation):
    x = eighths(12, 6).requires_grad_()
    operation(x).sgn().sum().backward()
    assert not x.grad.any()


def test_wrong_shapes_and_mixed_dtypes_are_refused(operation):
    with pytest.raises(ValueError, match="must have the shape"):
        operation(eighths(11, 6))
    with pytest.raises(TypeError, match="one dtype"):
        extremum(make_pattern(5, 12, 12), eighths(12, 6), eighths(12, 2).double(), True)
