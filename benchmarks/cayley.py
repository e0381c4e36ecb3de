"""CayleyConv against the Jacobi iterations of the CayleyNet paper, in plain torch."""

import copy

import torch
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor

import passband as pb
from benchmarks.common import header, row, seconds, times
from benchmarks.layers import SIZES
from benchmarks.steps import Step, race, skewed_edge_index


class SymmetricProduct(torch.autograd.Function):
    """Spares torch the transposition that it would do in every backward pass."""

    @staticmethod
    def forward(ctx, matrix, y):
        ctx.matrix = matrix
        product = matrix @ torch.view_as_real(y.resolve_conj()).flatten(1)
        return torch.view_as_complex(product.view(*y.shape, 2))

    @staticmethod
    def backward(ctx, gradient):
        return None, SymmetricProduct.apply(ctx.matrix, gradient)


class JacobiCayley(torch.nn.Module):
    """Each power is ``y - 2i (hL + i)⁻¹ y``, where L is the identity less the matrix."""

    def __init__(self, layer, iterations):
        super().__init__()
        self.layer, self.iterations = layer, iterations

    def forward(self, x, matrix):
        h, (first, *weights) = self.layer.h, self.layer.weight
        out, y, rate = x @ first + self.layer.bias, x + 0j, h / (h + 1j)
        for real, imaginary in zip(weights[::2], weights[1::2], strict=True):
            solution = start = y / (h + 1j)
            for _ in range(self.iterations):
                solution = torch.addcmul(start, rate, SymmetricProduct.apply(matrix, solution))
            y = y - 2j * solution
            out = out + y.real @ real - y.imag @ imaginary
        return out


def normalized_adjacency(edge_index, nodes):
    return to_torch_csr_tensor(*gcn_norm(edge_index, None, nodes, False, False), (nodes, nodes))


@torch.no_grad()
def iterations_for_equal_error(layer):
    """The most that still leave an error above the layer's own, on the smaller graph."""
    nodes, edges = min(SIZES.values())
    x, edge_index = torch.randn(nodes, 64), skewed_edge_index(nodes, edges)
    matrix = normalized_adjacency(edge_index, nodes)
    exact = JacobiCayley(copy.deepcopy(layer).double(), 200)(x.double(), matrix.double())
    error = (layer(x, edge_index) - exact).norm()
    iterations = 1
    while (JacobiCayley(layer, iterations + 1)(x, matrix) - exact).norm() > error:
        iterations += 1
    return iterations, float(error / exact.norm())


def run(_):
    layer = pb.nn.CayleyConv(64, 64, order=3, h=1.0)
    iterations, error = iterations_for_equal_error(layer)
    print(f"{iterations} iterations a power, for a relative error of {error:.1g}\n")
    header("Graph", "passband", "Jacobi iterations", "Ratio", "Peak MB", "Their peak MB")
    for size, (nodes, edges) in SIZES.items():
        x, edge_index = torch.randn(nodes, 64, requires_grad=True), skewed_edge_index(nodes, edges)
        ours = Step(layer, x, edge_index)
        theirs = Step(JacobiCayley(layer, iterations), x, normalized_adjacency(edge_index, nodes))
        own, _, time = race(ours, {"jacobi": theirs})
        memory = [f"{step.peak_megabytes():,.0f}" for step in (ours, theirs)]
        row(size, seconds(own), seconds(time), times(time / own), *memory)
