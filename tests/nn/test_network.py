import numpy as np
import pytest
import tasks
import torch
import torch_geometric.nn as pyg
from numpy.testing import assert_allclose
from scipy.special import eval_jacobi

import passband as pb
from passband.nn.ops.dropout import dropout

GRAPH = pb.karate()
EDGES = tasks.edge_index(GRAPH)


def dense_filter(curve, x):
    values, vectors = np.linalg.eigh(pb.laplacian(GRAPH).toarray())
    return vectors @ (curve(values) * (vectors.T @ x))


def test_gcn_is_pygs_model():
    x, ours, theirs = torch.randn(34, 8), pb.nn.Network(8, 3, hidden=(8, 8)), pyg.GCN(8, 8, 3, 3)
    for own, other in zip(ours.layers, theirs.convs, strict=True):
        other.lin.weight.data, other.bias.data = own.weight.data[0].T, own.bias.data.normal_()
    torch.testing.assert_close(ours(x, EDGES), theirs(x, EDGES))


def test_jacobi_with_decay_is_its_formula():
    network = pb.nn.Network(2, 3, "jacobi:order=4,a=0.5", mode="channel", hidden=(), decay=0.7)
    linear, curve = network.double().layers
    free = curve.parametrizations.coefficients.original.data.normal_().numpy()
    factors = 0.7 * np.tanh(curve.parametrizations.coefficients[0].factors.data.normal_().numpy())
    theta = free * np.r_[1, np.cumprod(factors)][:, None]
    x = torch.randn(34, 2).double()
    expected = dense_filter(
        lambda v: eval_jacobi(np.arange(5), 0.5, 1, 1 - v[:, None]) @ theta,
        linear(x).detach().numpy(),
    )
    assert_allclose(network(x, EDGES).detach(), expected, atol=1e-10)


def test_a_filter_has_only_its_curve():
    layer, x = pb.nn.SpectralFilter(3, "bernstein").double(), torch.randn(34, 3).double()
    layer.reset_parameters()
    assert list(layer.state_dict()) == ["coefficients"]
    torch.testing.assert_close(layer(x, EDGES), x)
    # Bernstein polynomials reproduce a line from its values.
    layer.coefficients.data = torch.linspace(0, 2, 11, dtype=torch.float64)
    assert_allclose(layer(x, EDGES).detach(), dense_filter(lambda v: v[:, None], x.numpy()))


@pytest.mark.parametrize(("inputs", "outputs"), [(1, 16), (40, 2)])
@pytest.mark.parametrize("most", [0, 2**24])
def test_long_series_with_their_terms_held_or_not(inputs, outputs, most, monkeypatch):
    monkeypatch.setattr("passband.nn.filtering._MOST_HELD", most)
    layer, x = pb.nn.CayleyConv(inputs, outputs, 2).double(), torch.randn(2, 34, inputs).double()
    values, vectors = map(torch.tensor, np.linalg.eigh(pb.laplacian(GRAPH).toarray()))
    spectrum = torch.einsum("iom,bmi->bmo", layer.response(values), vectors.T @ x)
    found, expected = layer(x, EDGES), vectors @ spectrum + layer.bias
    torch.testing.assert_close(found, expected, atol=1e-6, rtol=0)
    gradients = (
        torch.autograd.grad(y.sin().sum(), [*layer.parameters()]) for y in (found, expected)
    )
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_is_fair_and_independent(rate, two_threads):
    torch.manual_seed(0)
    masks = torch.stack([dropout(torch.ones(500, 64), rate) for _ in range(20)])
    assert_allclose(masks.unique(), [0, 1 / (1 - rate)], rtol=1e-6)
    noise = ((masks == 0).double() - rate) / (rate * (1 - rate)) ** 0.5
    bound = 4 / noise.numel() ** 0.5
    assert abs(noise.mean()) < bound
    for axis in range(3):
        assert abs((noise * noise.roll(1, axis)).mean()) < bound


@pytest.mark.parametrize("relu", [False, True])
def test_dropouts_derivatives(relu):
    def seeded(x):
        torch.manual_seed(1)
        return dropout(x.T, 0.4, relu).square()

    x = torch.randn(6, 5, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(seeded, x)
    assert torch.autograd.gradgradcheck(seeded, x)
    assert (dropout(-x.abs(), 0.1, relu) == 0).all() == relu


def test_dropped_sparse_features_give_the_dense_result():
    x = dropout((torch.rand(34, 64) < 0.2).float().to_sparse_csr(), 0.5)
    network = pb.nn.Network(64, 3)
    found, expected = (network(h, EDGES).square().sum() for h in (x, x.to_dense()))
    gradients = (torch.autograd.grad(y, [*network.parameters()]) for y in (found, expected))
    torch.testing.assert_close(*gradients)
