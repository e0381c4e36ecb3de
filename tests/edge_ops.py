"""Each operation on edges beside PyG's scatter and softmax on messages that are written out."""

import torch
from torch.nn.functional import leaky_relu
from torch_geometric.utils import scatter, softmax

from passband.nn.ops.extremum import extremum
from passband.nn.ops.pattern import Matrix, Pattern
from passband.nn.ops.rectified import EdgeSum, rectified_scores, rectified_sum
from passband.nn.ops.softmax import edge_softmax
from passband.nn.ops.sparse import edge_dots, step


def make_pattern(targets, sources, edges, is_sorted=False):
    """Random edges, with duplicates, loops and targets that have none."""
    rows = torch.randint(max(targets - 2, 1), (edges,), dtype=torch.int32)
    columns = torch.randint(sources, (edges,), dtype=torch.int32)
    return Pattern(columns, rows.sort().values if is_sorted else rows, (targets, sources))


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
