"""The operations on edges, against PyG's scatter and softmax on messages that are written out."""

import math

import pytest
import torch
from torch.autograd.functional import jacobian
from torch.nn.functional import leaky_relu
from torch_geometric.utils import scatter, softmax

from passband.nn.ops.extremum import extremum
from passband.nn.ops.pattern import Matrix, Pattern
from passband.nn.ops.rectified import EdgeSum, rectified_scores, rectified_sum
from passband.nn.ops.softmax import edge_softmax
from passband.nn.ops.sparse import edge_dots, step

# Every layout of a tile, with every number of slots a head, and heads that take several tiles.
SHAPES = [(8, 8), (4, 16), (2, 32), (1, 64), (1, 7), (3, 7), (2, 11), (1, 20), (7, 3), (3, 12)]
SHAPES += [(3, 17), (1, 40), (2, 70), (2, 128), (19, 1), (12, 8)]
# Targets, sources and edges. The last is large enough for several threads and partial sums.
SIZES = [(9, 14, 60), (20, 5, 17), (4, 3, 0), (0, 3, 0), (150, 130, 2500)]


@pytest.fixture(params=[torch.float32, torch.float64], ids=["float32", "float64"])
def dtype(request):
    return request.param


def make_pattern(targets, sources, edges, is_sorted=False):
    """Random edges, with duplicates, loops and targets that have none."""
    rows = torch.randint(max(targets - 2, 1), (edges,), dtype=torch.int32)
    columns = torch.randint(sources, (edges,), dtype=torch.int32)
    return Pattern(columns, rows.sort().values if is_sorted else rows, (targets, sources))


def cases():
    for index, (heads, channels) in enumerate(SHAPES):
        for size in (SIZES[0], SIZES[1 + index % 4]):
            yield make_pattern(*size, is_sorted=index % 3 == 0), heads, channels


def eighths(*shape):
    """Not contiguous. Their sums are exact, so ties and zeros are the same in any order."""
    return (torch.randint(-12, 13, shape[::-1]) / 8).T


def total(pattern, messages, reduce="sum"):
    return scatter(messages, pattern.targets.long(), 0, pattern.shape[0], reduce)


def weighted(pattern, x, weights):
    if weights is None:
        return x[pattern.sources]
    return x[pattern.sources] * weights.repeat_interleave(x.shape[1] // weights.shape[1], 1)


def head_sums(messages, heads):
    return messages.unflatten(1, (heads, messages.shape[1] // heads)).sum(2)


def assert_same(ours, theirs, tensors, dtype, learned=None, order=1):
    """Compare results and derivatives with float64. Each result is first changed in place."""
    found = []
    for function, kind in ((ours, dtype), (theirs, torch.float64)):
        inputs = [None if each is None else each.to(kind).detach() for each in tensors]
        wanted = [each for i, each in enumerate(inputs) if learned is None or i in learned]
        leaves = [each.requires_grad_() for each in wanted if each is not None]
        out = function(*inputs)
        out = out.mul_(2) if function is ours else out * 2
        seed = torch.arange(out.numel()).remainder(7).sub(3).view(out.shape[::-1]).T.to(kind)
        results = [out, *torch.autograd.grad(out, leaves, seed.requires_grad_(), None, order > 1)]
        if order > 1:
            square = sum(each.square().sum() for each in results[1:])
            results += torch.autograd.grad(square, [seed, *leaves], materialize_grads=True)
        found.append(results)
    tolerance = 2e-5 if dtype == torch.float32 else 1e-12
    for actual, expected in zip(*found, strict=True):
        assert actual.dtype == dtype
        torch.testing.assert_close(
            actual.double(), expected, rtol=tolerance, atol=tolerance, equal_nan=True
        )


def check_products(pattern, heads, channels, dtype):
    (targets, sources), width = pattern.shape, heads * channels
    assert_same(
        lambda x, values, bias: step(Matrix(pattern, values), x, bias=bias),
        lambda x, values, bias: total(pattern, weighted(pattern, x, values)) + bias,
        [eighths(sources, width), eighths(pattern.size, heads), eighths(1, width)[0]],
        dtype,
    )
    assert_same(
        lambda query, key: edge_dots(pattern, query, key, heads),
        lambda query, key: head_sums(query[pattern.targets] * key[pattern.sources], heads),
        [eighths(targets, width), eighths(sources, width)],
        dtype,
    )


def check_softmax(pattern, scores, dtype, order=1):
    assert_same(
        lambda scores: edge_softmax(pattern, scores),
        lambda scores: softmax(scores, pattern.targets.long(), num_nodes=pattern.shape[0]),
        [scores],
        dtype,
        order=order,
    )


def check_extremum(pattern, x, weights, largest, dtype, **options):
    reduce = "max" if largest else "min"
    assert_same(
        lambda x, weights: extremum(pattern, x, weights, largest),
        lambda x, weights: total(pattern, weighted(pattern, x, weights), reduce),
        [x, weights],
        dtype,
        **options,
    )


def make_terms(pattern, width, has_target, edge_dim):
    """An ``edge_dim`` of None gives no term for the edges, and one of zero no projection."""
    return [
        eighths(pattern.shape[1], width),
        eighths(pattern.shape[0], width) if has_target else None,
        None if edge_dim is None else eighths(pattern.size, edge_dim or width),
        eighths(edge_dim, width) if edge_dim else None,
    ]


def check_rectified(pattern, terms, vectors, slope, dtype, **options):
    def ours(*tensors):
        z, vectors = EdgeSum(*tensors[:4]), tensors[4]
        if vectors is None:
            return rectified_sum(pattern, z, slope)
        return rectified_scores(pattern, z, slope, vectors)

    def theirs(at_source, at_target, at_edge, projection, vectors):
        z = at_source[pattern.sources] + (0 if at_target is None else at_target[pattern.targets])
        if at_edge is not None:
            z = z + (at_edge if projection is None else at_edge @ projection)
        z = leaky_relu(z, slope) if slope else z.relu()
        if vectors is None:
            return total(pattern, z)
        return head_sums(z * vectors.flatten(), len(vectors))

    assert_same(ours, theirs, [*terms, vectors], dtype, **options)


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


@pytest.mark.parametrize("is_scored", [False, True])
def test_rectified(is_scored, dtype):
    for index, (pattern, heads, channels) in enumerate(cases()):
        for edge_dim in (None, 0, 3):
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
