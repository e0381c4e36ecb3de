"""SpectralConv against ``U diag(F) Uᵀ`` in dense float64 algebra."""

from dataclasses import dataclass

import dense
import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch_geometric.nn as pyg
from graphs import NODES, assert_same, edges, features, randomized, symmetric_weights, to_dense
from scipy.sparse.linalg import aslinearoperator
from torch.testing import assert_close
from torch_geometric.data import Batch, Data
from torch_geometric.utils import from_networkx

import passband as pb
from passband.designs.base.design import Design, Draws
from passband.designs.registry import named_designs

BASES = [
    f"{name}:self_loops=false" if design.self_loops else name
    for name, design in named_designs().items()
    if design.has_curves
]
MODES = ["full", "shared", "channel"]


def eigenpairs(adjacency, kind="normalized"):
    values, vectors = np.linalg.eigh(dense.laplacian(adjacency.numpy(), kind))
    return values.clip(0), torch.from_numpy(vectors)


def spectral_form(layer, x, adjacency, kind="normalized"):
    """``H'_j = Σ_i U diag(F_ij) Uᵀ H_i``, with the F that the layer reports."""
    values, vectors = eigenpairs(adjacency, kind)
    curves = layer.response(values, values.max())
    if layer.mode != "full":
        curves = layer.weight[:, :, None] * curves
    return vectors @ torch.einsum("ijm,...mi->...mj", curves, vectors.T @ x) + layer.bias


def support_form(matrices, layer, x):
    return sum(c @ x @ w for c, w in zip(matrices, layer.weight, strict=True)) + layer.bias


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("basis", BASES)
def test_the_layer_applies_the_curve_that_it_reports(backend, basis, mode):
    layer, x = randomized(pb.nn.SpectralConv(8, 8, basis, mode=mode)), features(NODES, 8)
    edge_index, weights = edges(), symmetric_weights(edges())
    expected = spectral_form(layer, x, to_dense(edge_index, weights))
    assert_same(layer(x, edge_index, weights), expected, [x, *layer.parameters()], tolerance=1e-6)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("widths", [(1, 8), (3, 8), (8, 1), (32, 8), (8, 32)])
@pytest.mark.parametrize("basis", ["chebnet:3", "bernstein:2", "cayleynet:order=1", "heat"])
def test_every_order_of_products_gives_one_result(basis, widths, mode):
    layer = randomized(pb.nn.SpectralConv(*widths, basis, mode=mode))
    for x in (features(NODES, widths[0]), features(NODES, widths[0]).detach()):
        inputs = [*layer.parameters(), *[x] * x.requires_grad]
        expected = spectral_form(layer, x, to_dense(edges()))
        assert_same(layer(x, edges()), expected, inputs, tolerance=1e-6)


@pytest.mark.parametrize("mode", MODES)
def test_a_width_that_ends_in_an_overlapping_block(mode):
    layer, x = randomized(pb.nn.SpectralConv(37, 37, "jacobi:3", mode=mode)), features(NODES, 37)
    expected = spectral_form(layer, x, to_dense(edges()))
    assert_same(layer(x, edges()), expected, [x, *layer.parameters()])


@pytest.mark.parametrize("basis", ["chebnet", "cayleynet", "bspline:5", "jacobi:3", "bandpass"])
@pytest.mark.parametrize("kind", ["normalized", "combinatorial"])
def test_the_spectral_form_and_the_support_form_agree(basis, kind):
    layer = randomized(pb.nn.SpectralConv(8, 8, basis, laplacian=kind))
    layer.parts[0].reset_parameters()
    x, adjacency = features(NODES, 8), to_dense(edges())
    matrices = map(torch.from_numpy, pb.support_matrices(adjacency, basis, laplacian=kind))
    expected = spectral_form(layer, x, adjacency, kind)
    assert_close(support_form(matrices, layer, x), expected, rtol=1e-6, atol=1e-6)
    assert_close(layer(x, edges()), expected, rtol=1e-6, atol=1e-6)


def test_bruna_with_a_basis_for_weights_is_that_basis():
    graph, x = pb.Graph(to_dense(edges())), features(2, NODES, 8)
    layer = randomized(pb.nn.SpectralConv(8, 8, pb.Chebyshev(4), bias=False))
    free = pb.nn.FreeSpectralConv(8, 8, graph).double()
    free.weight.data = layer.response(free.frequencies, pb.lambda_max(graph)).permute(2, 0, 1)
    assert_same(free(x, edges()), layer(x, edges()), [x], tolerance=1e-7)
    assert_close(free.gain(), layer.gain(free.frequencies, pb.lambda_max(graph)))


@pytest.mark.parametrize("mode", MODES)
def test_the_gain_is_the_size_of_the_jacobian_on_an_eigenvector(mode):
    layer = randomized(pb.nn.SpectralConv(3, 8, "jacobi:3", mode=mode, bias=False))
    values, vectors = eigenpairs(to_dense(edges()))
    probes = torch.einsum("nm,cd->mcnd", vectors, torch.eye(3).double())
    gains = torch.stack([sum(layer(p, edges()).square().sum() for p in each) for each in probes])
    assert_close(layer.gain(values), gains.sqrt())


@pytest.mark.parametrize(
    "basis", sorted(set(BASES) - {"heat", "pagerank:self_loops=false", "bandpass"})
)
def test_a_learned_curve_starts_as_an_all_pass(basis):
    curve = pb.nn.SpectralConv(2, 2, basis, mode="shared").response(np.linspace(0, 2, 9))
    assert_close(curve, torch.ones(9))


def test_k3_is_scaled_by_its_true_lambda_max():
    layer, x = pb.nn.SpectralConv(3, 3, pb.Chebyshev(2), bias=False).double(), torch.eye(3).double()
    layer.weight.data = torch.stack([0 * x, x])
    scaled = layer(x, (1 - x).nonzero().T)
    assert_close(torch.linalg.eigvalsh(scaled), torch.tensor([-1.0, 1, 1]).double())


@pytest.mark.parametrize("kind", ["normalized", "combinatorial"])
@pytest.mark.parametrize("basis", ["chebnet", "bspline:4", "heat"])
def test_a_graph_alone_and_inside_a_batch(backend, basis, kind):
    shapes = [nx.complete_graph(3), nx.empty_graph(2), nx.path_graph(1), nx.cycle_graph(301)]
    graphs = [from_networkx(graph) for graph in [*shapes, nx.path_graph(2), nx.wheel_graph(40)]]
    batch = Batch.from_data_list(graphs)
    layer, x = randomized(pb.nn.SpectralConv(8, 8, basis, laplacian=kind)), features(349, 8)
    alone = [
        spectral_form(layer, part, to_dense(graph.edge_index, nodes=len(part)), kind)
        for graph, part in zip(graphs, x.split(batch.ptr.diff().tolist()), strict=True)
    ]
    # A slightly different λmax moves the curves.
    close = {"rtol": 1e-5, "atol": 1e-5}
    assert_close(layer(x, batch.edge_index, batch=batch.batch), torch.cat(alone), **close)
    order = torch.randperm(349)
    shuffled = layer(x[order], order.argsort()[batch.edge_index], batch=2 * batch.batch[order])
    assert_close(shuffled, torch.cat(alone)[order], **close)


@pytest.mark.parametrize("kind", ["normalized", "combinatorial"])
def test_learned_weights_move_lambda_max(backend, kind):
    layer = randomized(pb.nn.SpectralConv(8, 8, "chebnet:3", laplacian=kind))
    large = torch.cat([edges("undirected", 120, 500), torch.tensor([[119, 0], [0, 119]])], 1)
    edge_index = torch.cat([edges("duplicated"), NODES + large], 1)
    order, batch = torch.randperm(NODES + 120), torch.tensor([2] * NODES + [0] * 120)
    edge_index, x = order.argsort()[edge_index], features(len(order), 8)
    weights = (0.5 + torch.rand(edge_index.shape[1]).double()).requires_grad_()

    def loss(weights):
        return layer(x, edge_index, weights, batch[order]).square().sum()

    direction = 1e-5 * torch.randn_like(weights)
    expected = (loss(weights + direction) - loss(weights - direction)) / 2
    found = torch.autograd.grad(loss(weights), weights)[0] @ direction
    assert_close(found, expected, rtol=1e-4, atol=0)


def test_polynomials_see_direction_loops_and_duplicates_as_pyg_does(backend):
    layer, theirs = (
        randomized(pb.nn.SpectralConv(8, 8, "chebnet:4")),
        pyg.ChebConv(8, 8, 4).double(),
    )
    for linear, weight in zip(theirs.lins, layer.weight, strict=True):
        linear.weight.data = weight.T
    x, edge_index = features(NODES, 8), edges("duplicated")
    weights = torch.rand(edge_index.shape[1]).double().requires_grad_()
    expected = theirs(x, edge_index, weights, lambda_max=1.7) + layer.bias
    assert_same(layer(x, edge_index, weights, lambda_max=1.7), expected, [x, weights])


def test_pagerank_with_loops_is_appnp(backend):
    layer = randomized(pb.nn.SpectralConv(8, 8, pb.PageRank(6, 0.2), add_self_loops=True))
    x, edge_index = features(NODES, 8), edges("looped")
    expected = pyg.APPNP(6, 0.2)(x @ layer.weight[0], edge_index) + layer.bias
    assert_same(layer(x, edge_index), expected, [x, layer.weight])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("h", [0.1, 1, 30, 1000])
def test_cayley_is_the_rational_filter_for_any_zoom(h, dtype):
    layer, x = pb.nn.CayleyConv(8, 8, order=3, h=h, bias=False).to(dtype), features(60, 8)
    edge_index = from_networkx(nx.path_graph(60)).edge_index
    scaled = layer.h.double() * torch.from_numpy(
        dense.laplacian(to_dense(edge_index, None, 60).numpy())
    )
    unit = 1j * torch.eye(60).double()
    transform, weight = torch.linalg.solve(scaled + unit, scaled - unit), layer.weight.double()
    expected = x @ weight[0]
    for k in (1, 2, 3):
        coefficient = torch.complex(weight[2 * k - 1], weight[2 * k])
        expected = expected + (transform.matrix_power(k) @ (x + 0j) @ coefficient).real
    out = layer(x.to(dtype), edge_index).double()
    tolerance = (
        2e-3 if dtype is torch.float32 and h > 1 else 2e-4 if dtype is torch.float32 else 1e-6
    )
    assert (out - expected).norm() < (1e-4 if dtype is torch.float32 else 1e-8) * expected.norm()
    assert_same(out, expected, [x, *layer.parameters()], tolerance=tolerance)


def test_the_zoom_is_learned():
    x, teacher = torch.randn(NODES, 8), pb.nn.CayleyConv(8, 8, order=1, h=4)
    student = pb.nn.CayleyConv(8, 8, order=1, h=1)
    student.weight.data = teacher.weight.data
    optimizer = torch.optim.Adam(student.parts.parameters(), 0.1)
    for _ in range(120):
        optimizer.zero_grad()
        (student(x, edges()) - teacher(x, edges()).detach()).square().mean().backward()
        optimizer.step()
    assert student.h.item() == pytest.approx(4, rel=0.02)


@dataclass(frozen=True)
class Squared(Design):
    def on(self, graph, dtype, seed, laplacian=None):
        return [Draws.fixed(graph.adjacency @ graph.adjacency)]

    name = "squared"


@pytest.mark.parametrize("widths", [(8, 8), (3, 8)])
def test_any_list_of_supports(backend, widths):
    adjacency, own = to_dense(edges()).numpy(), np.random.default_rng(0).normal(size=(NODES, NODES))
    learned = torch.nn.Parameter(torch.tensor(own))
    supports = ["gcn", "mean", pb.GIN(0.5), "mlp", np.cos, Squared(), own, sp.csr_array(own)]
    layer = pb.nn.SpectralConv(*widths, [*supports, aslinearoperator(own), learned]).double()
    matrices = [dense.support(adjacency, name) for name in ("gcn", "mean", "gin", "mlp")]
    matrices[2] += 0.5 * np.eye(NODES)
    matrices += [dense.function_of(dense.laplacian(adjacency), np.cos), adjacency @ adjacency]
    x = features(NODES, widths[0])
    expected = support_form([*map(torch.from_numpy, [*matrices, own, own, own]), learned], layer, x)
    assert any(parameter is learned for parameter in layer.parameters())
    assert_same(layer(x, edges()), expected, [x, *layer.parameters()], tolerance=1e-7)


def test_one_curve_over_spatial_supports_and_no_edges_for_matrices():
    matrices, x = torch.randn(2, NODES, NODES).double(), features(NODES, 8)
    layer = randomized(pb.nn.SpectralConv(8, 8, list(matrices), mode="channel"))
    expected = (matrices @ x @ layer.weight * layer.coefficients[:, None]).sum(0) + layer.bias
    assert_same(layer(x), expected, [x, *layer.parameters()])


@pytest.mark.parametrize("basis", ["chebnet:3", "cayleynet:order=1"])
@pytest.mark.parametrize("widths", [(8, 8), (8, 1), (1, 8)])
def test_several_signals_on_one_graph(basis, widths):
    layer, x = randomized(pb.nn.SpectralConv(*widths, basis)), features(2, 4, NODES, widths[0])
    expected = spectral_form(layer, x, to_dense(edges()))
    assert_same(layer(x, edges()), expected, [x, *layer.parameters()], tolerance=1e-6)


def test_a_function_that_changes_is_followed():
    layer = randomized(pb.nn.SpectralConv(8, 8, lambda f: np.exp(-times[-1] * f)))
    times, x = [], features(NODES, 8)
    for time in (1, 2):
        times.append(time)
        assert_close(layer(x, edges()), spectral_form(layer, x, to_dense(edges())))


def test_a_learned_curve_can_be_profiled():
    layer = randomized(pb.nn.SpectralConv(2, 2, "bernstein:3", mode="shared"))
    result = pb.profile(pb.path(3), layer.response)
    assert_close(torch.tensor(result.response[0]), layer.response([0, 1, 2]))


class TestFreeSpectralConv:
    def test_it_keeps_only_the_lowest_frequencies(self):
        layer, x = randomized(pb.nn.FreeSpectralConv(3, 2, pb.karate(), k=5)), features(34, 3)
        values, vectors = eigenpairs(torch.from_numpy(pb.karate().adjacency.toarray()))
        low = vectors[:, :5]
        expected = low @ torch.einsum("ijm,mi->mj", layer.response(), low.T @ x) + layer.bias
        assert_close(layer.frequencies, torch.from_numpy(values[:5]))
        assert_same(layer(x), expected, [x, *layer.parameters()])

    def test_its_state_carries_the_eigenvectors(self):
        first, second = (pb.nn.FreeSpectralConv(3, 2, pb.ring(8)) for _ in range(2))
        first.eigenvectors = first.eigenvectors.flip(1)
        second.load_state_dict(first.state_dict())
        x = torch.randn(8, 3)
        assert_close(second(x), first(x))

    def test_it_refuses_another_graph(self):
        layer = pb.nn.FreeSpectralConv(3, 2, Data(edge_index=edges(), num_nodes=NODES))
        with pytest.raises(pb.PassbandError, match="tied to the graph"):
            layer(torch.randn(NODES, 3), edges(seed=1))
        with pytest.raises(pb.PassbandError, match="x has 5 nodes"):
            layer(torch.randn(5, 3))


@pytest.mark.parametrize("widths", [(8, 8), (3, 8), (32, 8)])
@pytest.mark.parametrize("kind", ["undirected", "directed", "duplicated"])
def test_sage_is_pygs_layer(backend, kind, widths):
    layer, theirs = randomized(pb.nn.SpectralConv(*widths, "sage")), pyg.SAGEConv(*widths).double()
    theirs.lin_r.weight.data, theirs.lin_l.weight.data = layer.weight.data.mT
    theirs.lin_l.bias.data, x = layer.bias.data, features(NODES, widths[0])
    assert_same(layer(x, edges(kind)), theirs(x, edges(kind)), [x])
