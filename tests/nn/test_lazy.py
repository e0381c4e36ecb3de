"""Lazy tensors cannot be told from ordinary ones, whatever a user's layer does with them."""

import copy
import inspect
import random

import pytest
import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from graphs import NODES, assert_same, edges, features, randomized
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import softmax

import passband as pb
from passband.nn.lazy import graphs, steps

WIDTH = 6


class Custom(pyg.MessagePassing):
    """A layer whose ``forward`` and ``message`` are given as functions."""

    def __init__(self, body=None, message=None, **options):
        super().__init__(**{"node_dim": 0, **options})
        self.body, self.rule = body, message
        self.lin, self.wide = torch.nn.Linear(WIDTH, WIDTH), torch.nn.Linear(2 * WIDTH, WIDTH)
        self.row, self.gain = (torch.nn.Parameter(torch.ones(size)) for size in (WIDTH, ()))
        self.norm = torch.nn.BatchNorm1d(WIDTH)

    def forward(self, x, edge_index, e=None, w=None):
        def hop(h):
            return self.propagate(edge_index, x=h, e=e, w=w)

        return hop(x) if self.body is None else self.body(self, x, hop)

    def message(self, x_i, x_j, e, w, index, size_i):
        if self.rule is None:
            return x_j if w is None else w.view(-1, 1) * x_j
        return self.rule(self, x_i, x_j, e, w, lambda scores: softmax(scores, index, None, size_i))


def compare(layer, *arguments, leaves=None):
    """Check the accelerated layer against the plain one, and return the former."""
    slow = randomized(layer)
    fast = pb.nn.accelerate(copy.deepcopy(slow))
    arguments = arguments or (features(NODES, WIDTH), edges("duplicated"))
    leaves = leaves or [a for a in arguments if getattr(a, "requires_grad", False)]
    found = []
    for each in (fast, slow):
        torch.manual_seed(1)
        out = each(*arguments)
        assert type(out) is torch.Tensor
        inputs = [*leaves, *each.parameters()]
        gradients = torch.autograd.grad(out, inputs, torch.randn_like(out), materialize_grads=True)
        found.append((out, gradients, list(each.buffers())))
    assert_close(*found)
    return fast


def by_head(tensor):
    return tensor.view(-1, 2, WIDTH // 2)


# Each takes the layer, two values for the edges, the edges' weights and their softmax.
MESSAGE_STEPS = [
    lambda m, a, b, w, soft: a + b,
    lambda m, a, b, w, soft: a - b,
    lambda m, a, b, w, soft: torch.add(a, b, alpha=0.5),
    lambda m, a, b, w, soft: a * b,
    lambda m, a, b, w, soft: -a / 3 + 1,
    lambda m, a, b, w, soft: 2 - a,
    lambda m, a, b, w, soft: a * m.row,
    lambda m, a, b, w, soft: m.row + a,
    lambda m, a, b, w, soft: m.gain * a,
    lambda m, a, b, w, soft: w[:, None] * a,
    lambda m, a, b, w, soft: m.lin(a),
    lambda m, a, b, w, soft: m.wide(torch.cat([a, b], -1)),
    lambda m, a, b, w, soft: a.relu(),
    lambda m, a, b, w, soft: F.leaky_relu(a + b, 0.2),
    lambda m, a, b, w, soft: a.tanh(),
    lambda m, a, b, w, soft: a * (a * b).sum(-1, keepdim=True).sigmoid(),
    lambda m, a, b, w, soft: (by_head(b) * soft(by_head(a * b).sum(2))[..., None]).flatten(1),
    lambda m, a, b, w, soft: a * soft((F.leaky_relu(a + b) * m.row).sum(1)).unsqueeze(1),
    lambda m, a, b, w, soft: (by_head(a) * w.view(-1, 1, 1)).sum(1).repeat(1, 2),
    lambda m, a, b, w, soft: F.dropout(a, 0.3),
]


@pytest.mark.parametrize("seed", range(12))
def test_random_messages(seed, monkeypatch):
    monkeypatch.setattr(graphs, "WORTH_A_KERNEL", 0 if seed % 2 else 2**16)
    rng = random.Random(seed)
    for _ in range(25):
        program = [
            (
                rng.choice(MESSAGE_STEPS),
                rng.choice([-1, -1, rng.randrange(3 + k)]),
                rng.randrange(3 + k),
            )
            for k in range(rng.randint(1, 4))
        ]

        def message(layer, x_i, x_j, e, w, soft, program=program):
            values = [e, x_i, x_j]
            for operation, first, second in program:
                values.append(operation(layer, values[first], values[second], w, soft))
            return values[-1]

        edge_index = edges(rng.choice(["directed", "duplicated", "looped"]))
        count, x = edge_index.shape[1], features(NODES, WIDTH)
        aggr, flow = rng.choice(["sum", "mean", "max", "min"]), "source_to_target"
        if rng.random() < 0.2:
            flow = "target_to_source"
        elif rng.random() < 0.3:
            x = x, features(NODES + 3, WIDTH)
        given = edge_index, features(count, WIDTH), features(count)
        leaves = [*(x if type(x) is tuple else [x]), *given[1:]]
        compare(Custom(None, message, aggr=aggr, flow=flow), x, *given, leaves=leaves)


# Each takes the layer, two values for the nodes, and one round of message passing.
NODE_STEPS = [
    lambda m, a, b, hop: hop(a),
    lambda m, a, b, hop: hop(hop(a)),
    lambda m, a, b, hop: a + b,
    lambda m, a, b, hop: 2 * hop(a) - b,
    lambda m, a, b, hop: a * m.gain + 0.3 * b,
    lambda m, a, b, hop: m.lin(a),
    lambda m, a, b, hop: a @ m.lin.weight,
    lambda m, a, b, hop: torch.addmm(a, a, m.lin.weight, beta=0.7, alpha=0.2),
    lambda m, a, b, hop: torch.addmm(b, a, m.lin.weight, beta=0.7),
    lambda m, a, b, hop: sum([a, b, m.row]),
    lambda m, a, b, hop: a[: len(a)] / 2,
    lambda m, a, b, hop: a.tanh(),
    lambda m, a, b, hop: a * b,
    lambda m, a, b, hop: torch.zeros(NODES, WIDTH, dtype=a.dtype, device=a.device) + a,
]
CHANGES = [
    lambda m, a, b, hop: a.mul_(0.5),
    lambda m, a, b, hop: a.add_(b * 1),
    lambda m, a, b, hop: a.__isub__(m.row),
    lambda m, a, b, hop: F.relu(a, inplace=True),
    lambda m, a, b, hop: a[1:3].zero_().sum() + a,
    lambda m, a, b, hop: a.__setitem__(0, 1.0) or a,
    lambda m, a, b, hop: torch.neg(b, out=a),
]


def random_body(rng, operations):
    program = [
        (rng.choice(operations), rng.choice([-1, rng.randrange(1 + k)]), rng.randrange(1 + k))
        for k in range(rng.randint(2, 8))
    ]
    keeps_all = rng.random() < 0.5

    def body(layer, x, hop):
        values = [x.clone()]
        for operation, first, second in program:
            values.append(operation(layer, values[first], values[second], hop))
        return torch.stack(values) if keeps_all else values[-1] + hop(values[1])

    return body


@pytest.mark.parametrize("seed", range(8))
def test_random_sums(seed):
    rng, edge_index = random.Random(seed), edges("duplicated")
    for _ in range(25):
        w = rng.choice(
            [None, torch.rand(edge_index.shape[1]).double(), features(edge_index.shape[1])]
        )
        layer = Custom(random_body(rng, NODE_STEPS), aggr=rng.choice(["sum", "mean"]))
        compare(layer, features(NODES, WIDTH), edge_index, None, w)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_random_changes_in_place(mode):
    rng, x = random.Random(0), features(NODES, WIDTH)
    for _ in range(150):
        slow = randomized(Custom(random_body(rng, NODE_STEPS + 2 * CHANGES), aggr="mean"))
        fast = pb.nn.accelerate(copy.deepcopy(slow))
        with mode():
            assert_close(fast(x, edges()), slow(x, edges()))


def test_a_change_through_a_view_reaches_the_message():
    def message(layer, x_i, x_j, e, w, soft):
        before = x_j + x_i
        by_head(x_j)[:, 0].mul_(3)
        return x_j + before

    compare(Custom(None, message))


class Reversal(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x

    @staticmethod
    def backward(ctx, gradient):
        return -gradient


class StraightThrough(torch.autograd.Function):
    """It never looks at the tensor that gets the gradient."""

    @staticmethod
    def forward(ctx, hard, soft):
        return hard.clone()

    @staticmethod
    def backward(ctx, gradient):
        return None, gradient


@torch.jit.script
def scripted(x):
    return x * x


@pytest.mark.parametrize(
    "function",
    [Reversal.apply, lambda h: StraightThrough.apply(torch.ones(h.shape).double(), h), scripted],
)
def test_code_that_the_trace_cannot_see(function):
    # Dropout and the batch norm show whether the abandoned first attempt leaves anything behind.
    fast = compare(Custom(lambda m, x, hop: function(hop(F.dropout(m.norm(x))))))
    assert pb.nn.describe(fast)[""].endswith(steps.PRODUCT)
    fast = compare(Custom(None, lambda m, x_i, x_j, *_: function(x_j)))
    assert "message" in pb.nn.left_alone(fast)[""]


def test_an_input_that_was_changed_before_such_code_is_an_error_and_not_a_wrong_result():
    layer = pb.nn.accelerate(Custom(lambda m, x, hop: Reversal.apply(hop(x.add_(1)))))
    with pytest.raises(pb.PassbandError, match="in place"):
        layer(torch.zeros(NODES, WIDTH), edges())


def test_the_default_device_holds_within_a_layer():
    devices = []
    layer = Custom(lambda m, x, hop: devices.append(torch.ones(1).device.type) or m.lin(hop(x)))
    slow, arguments = randomized(layer), (features(NODES, WIDTH), edges())
    fast = pb.nn.accelerate(copy.deepcopy(slow))
    with torch.device("meta"):
        found = fast(*arguments)
    assert devices == ["meta"]
    assert_close(found, slow(*arguments))


def test_a_kept_intermediate_has_its_gradient():
    def body(layer, x, hop):
        layer.kept = x @ layer.lin.weight
        return hop(layer.kept)

    slow, x = randomized(Custom(body)), features(NODES, WIDTH)
    fast = pb.nn.accelerate(copy.deepcopy(slow))
    assert_close(*(torch.autograd.grad(m(x, edges()).sum(), m.kept) for m in (fast, slow)))
    assert type(fast.kept) is torch.Tensor


def test_a_hook_on_an_inner_module_runs_once_and_sees_a_connected_tensor():
    slow, x, found = randomized(pyg.GCNConv(4, 4)), features(NODES, 4), []
    for layer in (pb.nn.accelerate(copy.deepcopy(slow)), slow):
        seen = []
        layer.lin.register_forward_hook(lambda module, inputs, out, seen=seen: seen.append(out))
        found.append(torch.autograd.grad(layer(x, edges()).square().sum(), seen))
    assert_close(*found)


def test_a_late_hook_on_a_tensor_sees_all_of_its_gradient():
    def body(layer, x, hop):
        h = x @ layer.lin.weight
        out = hop(h)
        h.register_hook(lambda gradient: 3 * gradient)
        return out

    compare(Custom(body))


def test_gradients_stop_where_the_layer_stops_them():
    def body(layer, x, hop):
        h = hop(x)
        with torch.no_grad():
            frozen = hop(2 * h)
        return frozen * h + hop(h.detach())

    compare(Custom(body))


def test_a_layer_that_checkpoints_is_left_alone():
    class Saving(pyg.SAGEConv):
        def forward(self, x, edge_index):
            return checkpoint(super().forward, x, edge_index, use_reentrant=False)

    with pytest.warns(UserWarning, match="checkpoints"):
        compare(Saving(WIDTH, 3))


@pytest.mark.parametrize("reentrant", [True, False])
def test_a_checkpoint_around_a_layer(reentrant):
    slow, x = randomized(pyg.GATv2Conv(4, 4, 2)), features(NODES, 4)
    fast, gradients = pb.nn.accelerate(copy.deepcopy(slow)), []
    for layer in (fast, slow):
        checkpoint(layer, x, edges(), use_reentrant=reentrant).square().sum().backward()
        gradients.append([x.grad, *(p.grad for p in layer.parameters())])
        x.grad = None
    assert_close(*gradients)


def test_a_recurrence_with_changing_signs_keeps_its_digits():
    def body(layer, x, hop):
        before, now = x, hop(x)
        for _ in range(25):
            before, now = now, 2 * hop(now) - before
        return now

    slow, x = Custom(body, aggr="mean"), features(NODES, WIDTH)
    fast = pb.nn.accelerate(copy.deepcopy(slow))
    assert_close(fast(x.float(), edges()), slow(x, edges()).float(), atol=1e-4, rtol=0)


class Normalizing(pyg.MessagePassing):
    def forward(self, x, edge_index, edge_weight=None, spoil=False):
        edge_index, weights = gcn_norm(edge_index, edge_weight, len(x), dtype=x.dtype)
        if spoil:
            weights *= 2
            edge_index[0, 0] = 3
        return self.propagate(edge_index, x=x, weights=weights), edge_index

    def message(self, x_j, weights):
        return weights[:, None] * x_j


def test_a_remembered_normalization_is_never_stale():
    slow, fast = Normalizing(), pb.nn.accelerate(Normalizing())
    x, edge_index = features(NODES, 3), edges()
    weights = torch.rand(edge_index.shape[1]).double()

    def check(**options):
        found, expected = (layer(x, edge_index, weights, **options) for layer in (fast, slow))
        assert torch.equal(found[1], expected[1])
        assert_same(found[0], expected[0], [x])
        found[1].numpy()[:] = 0

    check()
    check(spoil=True)
    check()
    weights.numpy()[0] = 5
    check()
    edge_index.numpy()[1, 0] = NODES - 1
    check()
    with torch.inference_mode():
        pb.nn.clear_cache()
        fast(x, edge_index, weights)
    check()


def test_a_normalization_is_computed_once_for_all_layers_and_calls(monkeypatch):
    model, calls = (
        pb.nn.accelerate(pyg.Sequential("x, e", [(pyg.TAGConv(4, 4), "x, e -> x")] * 2)),
        [],
    )
    module = inspect.getmodule(gcn_norm)
    count = module.maybe_num_nodes
    monkeypatch.setattr(module, "maybe_num_nodes", lambda *a: calls.append(1) or count(*a))
    pb.nn.clear_cache()
    for _ in range(2):
        model(torch.randn(NODES, 4), edges())
    assert len(calls) == 1
