"""Sums of polynomials, against dense algebra in float64."""

import random

import pytest
import torch
from torch.autograd import grad, gradcheck, gradgradcheck
from torch.autograd.graph import get_gradient_edge
from torch.testing import assert_close

from passband.nn.ops import compressed, dense, fused, launch
from passband.nn.ops.pattern import Matrix, Pattern
from passband.nn.ops.polynomial import Summand, total_of
from passband.nn.ops.sparse import PRODUCT, step
from passband.probing.pullback import Pullback
from passband.probing.tapping import Tap, TappedTensor

WIDTHS = [1, 2, 3, 7, 8, 15, 16, 17, 31, 33, 64, 65, 100, 129, 150]


@pytest.fixture(autouse=True)
def small_products_too(monkeypatch):
    for module in ("dense", "polynomial"):
        monkeypatch.setattr(f"passband.nn.ops.{module}.is_for_torch", lambda *_: False)
    monkeypatch.setattr(fused, "_MOST_PLAIN_BYTES", fused._MOST_WEIGHT_BYTES)
    monkeypatch.setattr(fused, "_BEATS_BLAS", True)


def random_matrix(rows, columns, dtype=torch.float64, has_diagonal=False):
    """It has duplicates, loops and empty rows."""
    size = 2 * rows if columns else 0
    ends = (torch.randint(max(n, 1), (size,), dtype=torch.int32) for n in (columns, rows))
    diagonal = torch.randn(rows, dtype=dtype) / 2 if has_diagonal else None
    return Matrix(Pattern(*ends, (rows, columns)), torch.randn(size, dtype=dtype) / 2, diagonal)


def as_dense(matrix):
    pattern = matrix.pattern
    out = torch.zeros(pattern.shape, dtype=torch.float64)
    out = out.index_put((pattern.targets, pattern.sources), matrix.values.double(), accumulate=True)
    return out if matrix.diagonal is None else out + matrix.diagonal.double().diag()


def expected_total(summands, bias):
    total = 0 if bias is None else bias.double()
    for matrix, steps, x, weights in summands:
        terms = [x.double()]
        for a, b, c in steps:
            term = a * as_dense(matrix) @ terms[-1]
            term = term + b * terms[-1] if b else term
            terms.append(term + c * terms[-2] if len(terms) > 1 else term)
        for term, weight in zip(terms[-len(weights) :], weights.double(), strict=True):
            total = total + (term @ weight if weight.ndim == 2 else term * weight)
    return total


def random_sum(seed, dtype, widths=WIDTHS, sizes=(0, 1, 5, 50, 211)):
    """Summands, a bias or None, and the tensors among them that need gradients."""
    pick, leaves = random.Random(seed), []
    torch.manual_seed(seed)

    def tensor(*shape):
        is_transposed = len(shape) > 1 and pick.random() < 0.4
        out = torch.randn(shape, dtype=dtype) / shape[-1] ** 0.5
        out = out.mT.contiguous().mT if is_transposed else out
        if pick.random() < 0.7 or not leaves:
            leaves.append(out.requires_grad_())
        return out

    rows, outputs, summands = pick.choice(sizes), pick.choice(widths), []
    for _ in range(pick.randint(1, 4)):
        if summands and pick.random() < 0.5:
            x = pick.choice(summands).x
        else:
            length = pick.choice([rows, rows, pick.choice(sizes)])
            x = tensor(length, pick.choice([outputs, pick.choice(widths)]))
        matrix, steps, count = random_matrix(rows, len(x), dtype), (PRODUCT,), 1
        if len(x) == rows:
            options = [PRODUCT, (0.7, -0.4, 0.3)]
            steps = tuple(pick.choice(options) for _ in range(pick.choice([0, 1, 1, 2, 3, 4])))
            matrix = random_matrix(rows, rows, dtype, pick.random() < 0.3) if steps else None
            count = pick.randint(1, len(steps) + 1)
        shapes = [(x.shape[1], outputs)] + [(outputs,), (1,)] * (x.shape[1] == outputs)
        summands.append(Summand(matrix, steps, x, tensor(count, *pick.choice(shapes))))
    return summands, tensor(outputs) if pick.random() < 0.6 else None, leaves


def check(summands, bias, leaves):
    found, expected = total_of(summands, bias), expected_total(summands, bias)
    gradient = torch.randn_like(found)
    pairs = zip(
        [found, *grad(found, leaves, gradient)],
        [expected, *grad(expected, leaves, gradient.double())],
        strict=True,
    )
    precision = 1e-5 if found.dtype is torch.float32 else 1e-13
    for ours, theirs in pairs:
        largest = float(theirs.detach().abs().max()) if theirs.numel() else 0
        assert_close(ours.double(), theirs.double(), rtol=0, atol=precision * (1 + largest))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_random_sums_and_their_gradients(backend, dtype):
    for seed in range(150 if backend == "kernels" else 40):
        check(*random_sum(seed, dtype))


@pytest.mark.parametrize("has_openmp", [True, False])
def test_many_chunks_give_the_same_sums(monkeypatch, has_openmp):
    monkeypatch.setattr(launch, "_SERIAL_WORK", 1)
    monkeypatch.setattr(launch, "_CHUNK_WORK", 500)
    if not has_openmp:
        monkeypatch.setattr(launch, "_launcher", 0)
    for seed in range(40):
        check(*random_sum(seed, torch.float64))


@pytest.mark.parametrize("seed", range(8))
def test_second_derivatives(seed):
    summands, bias, leaves = random_sum(seed, torch.float64, [1, 2, 3], [3, 4])
    assert gradgradcheck(lambda *_: total_of(summands, bias), leaves, fast_mode=True)


def test_learned_values_and_diagonals_get_their_gradients():
    first = random_matrix(6, 6, has_diagonal=True)
    x, weights = torch.randn(6, 3).double(), torch.randn(3, 3, 2).double()
    leaves = [t.requires_grad_() for t in (first.values, first.diagonal, x, weights)]

    def total(values, diagonal, x, weights):
        matrix = Matrix(first.pattern, values, diagonal)
        return total_of(
            [Summand(matrix, (PRODUCT,) * 2, x, weights), Summand(None, (), x, weights[:1])]
        )

    assert gradcheck(total, leaves)


def test_the_sum_is_one_node_whose_result_may_be_changed(backend):
    x, weights = torch.randn(9, 4, requires_grad=True), torch.ones(1, 1)
    product = Summand(random_matrix(9, 9, torch.float32), (PRODUCT,), x, weights)
    for summands in ([product], [Summand(None, (), x, weights)], [product, product]):
        out = total_of(summands)
        assert [node.variable for node, _ in out.grad_fn.next_functions if node] == [x]
        assert out._base is None
        expected = grad(expected_total(summands, None).relu().sum(), x)
        assert_close(grad(out.relu_().sum(), x), expected)


def test_a_gradient_of_zeros_that_owns_no_memory():
    summands, bias, leaves = random_sum(3, torch.float64, sizes=[20])
    assert not any(g.any() for g in grad(total_of(summands, bias).sgn().sum(), leaves))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_step_at_every_width(dtype):
    matrix = random_matrix(60, 60, dtype, has_diagonal=True)
    for width in [*range(1, 70), 127, 128, 129, 143, 300]:
        x, previous = torch.randn(2, 60, width, dtype=dtype)
        bias = torch.randn(width, dtype=dtype)
        expected = 2 * as_dense(matrix) @ x.double() - x + 0.5 * previous + bias
        assert_close(step(matrix, x, (2.0, -1.0, 0.5), previous, bias), expected.to(dtype))


@pytest.mark.parametrize(
    "change",
    [
        {"x": torch.ones(5, 4)},
        {"x": torch.ones(6, 3)},
        {"x": torch.ones(6, 4).double()},
        {"weights": torch.ones(3, 4, 4)},
        {"weights": torch.ones(1, 4, 5)},
        {"weights": torch.ones(1, 3)},
        {"matrix": random_matrix(7, 6, torch.float32)},
        {"matrix": random_matrix(6, 6)},
        {"matrix": None, "steps": (), "x": torch.ones(5, 4)},
    ],
)
def test_shapes_and_precisions_that_do_not_fit_are_refused(change):
    matrix = random_matrix(6, 6, torch.float32)
    good = Summand(matrix, (PRODUCT,), torch.ones(6, 4), torch.ones(1, 4, 4))
    with pytest.raises((ValueError, RuntimeError)):
        total_of([good, good._replace(**change)])


def test_weights_that_are_converted_before_the_backward_pass_are_refused():
    x, weights = torch.ones(6, 4), torch.ones(1, 4, 4, requires_grad=True)
    out = total_of([Summand(None, (), x, weights)])
    weights.data = weights.data.double()
    with pytest.raises(RuntimeError, match="changed its shape or type"):
        out.sum().backward()


def words(rows, width, share, dtype=torch.float64):
    return torch.randn(rows, width, dtype=dtype) * (torch.rand(rows, width) < share)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("width", "share"), [(256, 0.01), (333, 0.08), (1001, 0.0)])
@pytest.mark.parametrize("needs_x", [False, True])
def test_mostly_zero_features(dtype, width, share, needs_x):
    x = words(600, width, share, dtype)
    x[7] = 1
    x = x.T.contiguous().T if needs_x else x
    assert compressed.compress(x) is not None
    shapes = [(2, width, 7), (1, width, 7), (7,)]
    leaves = [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]
    summands = [
        Summand(random_matrix(600, 600, dtype), (PRODUCT,) * 2, x, leaves[0]),
        Summand(None, (), x, leaves[1]),
    ]
    check(summands, leaves[2], [*leaves, x.requires_grad_()] if needs_x else leaves)
    weight, gradient = leaves[1][0], torch.randn(600, 7, dtype=dtype)
    found, expected = dense.mix(x, weight), x @ weight
    assert_close(found, expected, rtol=1e-4, atol=1e-4)
    assert_close(grad(found, weight, gradient), grad(expected, weight, gradient))


def test_nan_and_infinity_are_not_zero():
    x, weight = words(600, 300, 0.01), torch.randn(300, 5).double()
    x[3, 299], x[599, 0] = torch.nan, torch.inf
    assert fused.prepare([(None, (), 0)], [x, weight[None]], None).compressed[0]
    assert_close(dense.mix(x, weight), x @ weight, equal_nan=True)


def test_a_sample_that_misleads_and_a_write_through_numpy():
    x, weight = words(600, 300, 0.01), torch.randn(300, 5).double()
    dense.mix(x, weight)
    x.numpy()[5] = 2
    assert_close(dense.mix(x, weight), x @ weight)
    x.normal_().view(-1)[compressed._sample(x.numel())] = 0
    assert compressed.compress(x) is None
    assert_close(dense.mix(x, weight), x @ weight)


def test_the_probe_pulls_a_gradient_back_through_a_sum_in_few_channels():
    x, matrix = torch.randn(9, 40).double().requires_grad_(), random_matrix(9, 9)
    other, scales = torch.randn(9, 3).double().requires_grad_(), torch.randn(3, 1).double()
    smooth = total_of([Summand(matrix, (PRODUCT,) * 2, x, scales)])
    out = total_of(
        [
            Summand(None, (), other, scales[:1]),
            Summand(matrix, (PRODUCT,), smooth, torch.randn(2, 40, 3).double()),
            Summand(None, (), smooth, torch.randn(1, 40, 3).double()),
        ]
    )
    pullback = Pullback(out, [Tap([TappedTensor(get_gradient_edge(x), x.shape)])])
    cotangent, basis = torch.randn_like(out), pullback.basis(0)
    assert basis.shape == (40, 9)
    assert_close(pullback(cotangent)[0] @ basis.T, grad(out, x, cotangent)[0])
