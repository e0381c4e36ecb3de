import pytest
import torch
from torch.autograd.functional import hessian, jacobian
from torch.testing import assert_close

from passband.nn.ops import buffers
from passband.nn.ops.batched import slicewise

pytestmark = pytest.mark.filterwarnings("error")


class Product(torch.autograd.Function):
    """It multiplies in NumPy, so a batched tensor would make it fail as it would a kernel."""

    @staticmethod
    def forward(ctx, left, right):
        ctx.save_for_backward(left, right)
        return torch.from_numpy(buffers.array(left) * buffers.array(right))

    @staticmethod
    @slicewise
    def backward(ctx, gradient):
        left, right = ctx.saved_tensors
        return Product.apply(gradient, right), Product.apply(gradient, left)


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    @slicewise
    def backward(ctx, gradient):
        return 2 * Product.apply(gradient, *ctx.saved_tensors)


class Powers(torch.autograd.Function):
    """Two outputs of which either may get no gradient, and an input that is no tensor."""

    @staticmethod
    def forward(ctx, factor, x):
        ctx.factor = factor
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(x)
        return factor * x, x * x / 2

    @staticmethod
    @slicewise
    def backward(ctx, first, second):
        (x,) = ctx.saved_tensors
        pairs = (first, torch.full_like(x, ctx.factor)), (second, x)
        return None, sum(Product.apply(*pair) for pair in pairs if pair[0] is not None)


@pytest.fixture(
    params=[
        (lambda x: Product.apply(x, x.flip(0)), lambda x: x * x.flip(0)),
        (Square.apply, torch.square),
        (lambda x: torch.mul(*Powers.apply(3.0, x)), lambda x: 1.5 * x**3),
        (lambda x: Powers.apply(3.0, x)[1], lambda x: x * x / 2),
    ]
)
def functions(request):
    return request.param


def leaf(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


def test_vectorized_jacobians_and_hessians(functions):
    x = leaf(3, 2)
    assert_close(*(jacobian(f, x, vectorize=True) for f in functions))
    assert_close(*(hessian(lambda x, f=f: f(x).sin().sum(), x, vectorize=True) for f in functions))


@pytest.mark.parametrize("way", ["is_grads_batched", "vmap", "nested vmap"])
def test_batched_gradients_can_be_differentiated_again(functions, way):
    x, directions = leaf(3), leaf(4, 2, 3)

    def derivatives(function):
        out = function(x)

        def pull_back(direction, **options):
            return torch.autograd.grad(out, x, direction, create_graph=True, **options)[0]

        if way == "is_grads_batched":
            first = pull_back(directions[0], is_grads_batched=True)
        elif way == "vmap":
            first = torch.func.vmap(pull_back, in_dims=1)(directions[0].T)
        else:
            first = torch.func.vmap(torch.func.vmap(pull_back))(directions)
        return first, *torch.autograd.grad(first.sin().sum(), (x, directions))

    assert_close(*map(derivatives, functions))


def test_only_one_of_two_gradients_is_batched():
    x, directions, fixed = leaf(3), leaf(4, 3).detach(), leaf(3).detach()
    outputs = Powers.apply(3.0, x)
    found = torch.func.vmap(lambda v: torch.autograd.grad(outputs, x, (v, fixed))[0])(directions)
    assert_close(found, 3 * directions + fixed * x)
