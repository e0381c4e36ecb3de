"""Every layer of ``torch_geometric.nn.conv``, and modules as researchers write them, with inputs.

The tests and the benchmarks share this list. It imports only torch and PyG.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import torch_geometric.nn as pyg
from torch import nn
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import (
    add_self_loops,
    degree,
    get_laplacian,
    spmm,
    to_torch_csr_tensor,
)

HEADS = 8
RELATIONS = 4
# The width of edge features that a layer projects, and of positions in space.
EDGE_DIM, SPACE_DIM = 8, 3
# Two kinds of node with the same features' shape. Each relation has half of the edges.
METADATA = ["user", "item"], [("user", "buys", "item"), ("item", "reaches", "user")]


class GPRPropagation(pyg.MessagePassing):
    """GPR-GNN's ``Σ_k γ_k Â^k x`` with learned γ, for GCN's normalized adjacency Â."""

    def __init__(self, hops=10, alpha=0.1):
        super().__init__(aggr="add")
        gamma = alpha * (1 - alpha) ** torch.arange(hops + 1.0)
        gamma[-1] = (1 - alpha) ** hops
        self.gamma = nn.Parameter(gamma)

    def forward(self, x, edge_index, edge_weight=None):
        edge_index, norm = gcn_norm(edge_index, edge_weight, x.size(0), dtype=x.dtype)
        out = x * self.gamma[0]
        for k in range(1, len(self.gamma)):
            x = self.propagate(edge_index, x=x, norm=norm)
            out = out + self.gamma[k] * x
        return out

    def message(self, x_j, norm):
        return norm.view(-1, 1) * x_j

    def message_and_aggregate(self, adj_t, x):
        return spmm(adj_t, x, reduce=self.aggr)


class BernsteinPropagation(pyg.MessagePassing):
    """BernNet's ``Σ_k θ_k binom(K, k) 2^-K (2I - L)^(K-k) L^k x`` with learned θ ≥ 0."""

    def __init__(self, order=4):
        super().__init__(aggr="add")
        self.theta = nn.Parameter(torch.linspace(1, 0.2, order + 1))

    def forward(self, x, edge_index, edge_weight=None):
        nodes, order = x.size(0), len(self.theta) - 1
        high_index, high = get_laplacian(edge_index, edge_weight, "sym", x.dtype, nodes)
        low_index, low = add_self_loops(high_index, -high, fill_value=2.0, num_nodes=nodes)
        smoothed = [x]
        for _ in range(order):
            smoothed.append(self.propagate(low_index, x=smoothed[-1], norm=low))
        out = 0
        for k, theta in enumerate(self.theta.relu()):
            term = smoothed[order - k]
            for _ in range(k):
                term = self.propagate(high_index, x=term, norm=high)
            out = out + math.comb(order, k) / 2**order * theta * term
        return out

    def message(self, x_j, norm):
        return norm.view(-1, 1) * x_j


class TutorialGCN(pyg.MessagePassing):
    """A GCN layer in the manner of PyG's tutorial: it adds loops and normalizes in every call."""

    def __init__(self, inputs, outputs):
        super().__init__(aggr="add")
        self.lin = nn.Linear(inputs, outputs, bias=False)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x, edge_index):
        edge_index, _ = add_self_loops(edge_index, num_nodes=x.size(0))
        source, target = edge_index
        scale = degree(target, x.size(0), dtype=x.dtype).pow(-0.5)
        scale[scale == float("inf")] = 0
        norm = scale[source] * scale[target]
        return self.propagate(edge_index, x=self.lin(x), norm=norm) + self.bias

    def message(self, x_j, norm):
        return norm.view(-1, 1) * x_j


class Inputs:
    """Random arguments for a graph, each from the method of its name."""

    def __init__(self, nodes, edge_index, channels):
        self.nodes, self.ends, self.channels = nodes, edge_index, channels
        self.edges = edge_index.shape[1]

    def x(self):
        return torch.randn(self.nodes, self.channels, requires_grad=True)

    def history(self):
        return torch.randn(self.nodes, 2, self.channels, requires_grad=True)

    def colors(self):
        return torch.randint(4, (self.nodes,))

    def pos(self):
        return torch.randn(self.nodes, SPACE_DIM, requires_grad=True)

    def batch(self):
        """Graphs of 32 nodes each."""
        return torch.arange(self.nodes) // 32

    def edge_index(self):
        return self.ends

    def even_edges(self):
        return self.ends[:, ::2].contiguous()

    def odd_edges(self):
        return self.ends[:, 1::2].contiguous()

    def mesh(self):
        """Four neighbours for each node, as each edge of a triangle mesh has."""
        targets = torch.arange(self.nodes).repeat_interleave(4)
        return torch.stack([targets, torch.randint_like(targets, self.nodes)])

    def edge_weight(self):
        return torch.rand(self.edges).add(0.5).requires_grad_()

    def edge_attr(self):
        return torch.rand(self.edges, EDGE_DIM, requires_grad=True)

    def wide_edge_attr(self):
        return torch.randn(self.edges, self.channels, requires_grad=True)

    def pseudo(self):
        return torch.rand(self.edges, SPACE_DIM, requires_grad=True)

    def edge_type(self):
        return torch.randint(RELATIONS, (self.edges,))

    def node_type(self):
        return torch.randint(2, (self.nodes,))

    def x_dict(self):
        return {kind: self.x() for kind in METADATA[0]}

    def edge_index_dict(self):
        return dict(zip(METADATA[1], (self.even_edges(), self.odd_edges()), strict=True))


@dataclass
class Example:
    """``layer(*arguments)`` gives a tensor, or a dictionary of them."""

    layer: nn.Module
    arguments: tuple
    make: Callable[..., nn.Module]
    """Builds another such layer, and takes ``cached`` as its keyword arguments."""
    cached: dict | None
    """The options that make the layer keep its normalized graph, if it has them."""
    csr_arguments: tuple | None
    """The arguments with a CSR matrix for each ``edge_index``, if the layer multiplies by one."""

    @property
    def leaves(self):
        """The arguments that need a gradient."""
        return [tensor for tensor in tensors(self.arguments) if tensor.requires_grad]


@dataclass
class Case:
    """``make(channels)`` builds the layer. ``inputs`` names methods of ``Inputs``."""

    make: Callable[..., nn.Module]
    inputs: str = "x edge_index"
    cached: bool = False
    csr: bool = False
    most_edges: float = math.inf
    """The largest graph on which PyG's step fits in a few GB and seconds, with 64 channels."""

    def __call__(self, nodes, edge_index, channels):
        """On the device of ``edge_index``. The number of channels must be a multiple of 8."""
        source, names = Inputs(nodes, edge_index, channels), self.inputs.split()
        with edge_index.device:
            arguments = tuple(getattr(source, name)() for name in names)
        csr_arguments = None
        if self.csr:
            csr_arguments = tuple(
                to_torch_csr_tensor(value.flip(0), size=nodes) if name in _EDGE_LISTS else value
                for name, value in zip(names, arguments, strict=True)
            )

        def make(**options):
            return self.make(channels, **options).to(edge_index.device)

        cached = {"cached": True} if self.cached else None
        return Example(make(), arguments, make, cached, csr_arguments)


_EDGE_LISTS = "edge_index", "even_edges", "odd_edges"


def tensors(value):
    """The tensors in nested tuples, lists and dictionaries, in order."""
    if isinstance(value, torch.Tensor):
        return [value]
    values = value.values() if isinstance(value, dict) else value
    return [tensor for item in values for tensor in tensors(item)]


def square(layer, *arguments, **options):
    """A maker of layers with as many outputs as inputs."""
    return lambda c, **more: layer(c, c, *arguments, **options, **more)


def headed(layer, **options):
    return lambda c: layer(c, c // HEADS, heads=HEADS, **options)


def mlp(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU(), nn.Linear(outputs, outputs))


def pna(c):
    histogram = torch.tensor([0, 4, 8, 4, 2, 1])
    scalers = ["identity", "amplification", "attenuation"]
    return pyg.PNAConv(c, c, ["mean", "min", "max", "std"], scalers, histogram)


def point_gnn(c):
    return pyg.PointGNNConv(mlp(c, SPACE_DIM), nn.Linear(c + SPACE_DIM, c), nn.Linear(c, c))


_ATTRIBUTED = "x edge_index edge_attr"
_TYPED = "x edge_index edge_type"
_INITIAL = "x x edge_index"
_PLACED = "x pos edge_index"
_HETERO = "x_dict edge_index_dict"

CASES: dict[str, Case] = {
    "AGNNConv": Case(lambda c: pyg.AGNNConv()),
    "AntiSymmetricConv": Case(pyg.AntiSymmetricConv, csr=True),
    "APPNP": Case(lambda c, **more: pyg.APPNP(10, 0.1, **more), cached=True, csr=True),
    "ARMAConv": Case(square(pyg.ARMAConv)),
    "ARMAConv, 2 stacks of 2 layers": Case(square(pyg.ARMAConv, 2, 2)),
    "CGConv": Case(partial(pyg.CGConv, dim=EDGE_DIM), _ATTRIBUTED, most_edges=600_000),
    "ChebConv": Case(square(pyg.ChebConv, 5)),
    "ClusterGCNConv": Case(square(pyg.ClusterGCNConv), csr=True),
    "DirGNNConv": Case(lambda c: pyg.DirGNNConv(pyg.SAGEConv(c, c))),
    "DNAConv": Case(
        partial(pyg.DNAConv, heads=HEADS, groups=HEADS),
        "history edge_index",
        cached=True,
        most_edges=150_000,
    ),
    "EdgeConv": Case(lambda c: pyg.EdgeConv(mlp(2 * c, c)), most_edges=600_000),
    "EGConv": Case(square(pyg.EGConv), cached=True, csr=True),
    "FAConv": Case(pyg.FAConv, _INITIAL, cached=True),
    "FastRGCNConv": Case(square(pyg.FastRGCNConv, RELATIONS), _TYPED, most_edges=40_000),
    "FeaStConv": Case(square(pyg.FeaStConv, heads=4), most_edges=600_000),
    "FiLMConv": Case(square(pyg.FiLMConv)),
    "GATConv": Case(headed(pyg.GATConv)),
    "GATConv, edge_dim": Case(headed(pyg.GATConv, edge_dim=EDGE_DIM), _ATTRIBUTED),
    "GatedGraphConv": Case(lambda c: pyg.GatedGraphConv(c, 2), csr=True),
    "GATv2Conv": Case(headed(pyg.GATv2Conv)),
    "GATv2Conv, 1 head": Case(square(pyg.GATv2Conv)),
    "GCN2Conv": Case(
        partial(pyg.GCN2Conv, alpha=0.1, theta=0.5, layer=1), _INITIAL, cached=True, csr=True
    ),
    "GCNConv": Case(square(pyg.GCNConv), cached=True, csr=True),
    "GCNConv, learned edge weights": Case(square(pyg.GCNConv), "x edge_index edge_weight"),
    "GENConv": Case(square(pyg.GENConv)),
    "GeneralConv": Case(square(pyg.GeneralConv)),
    "GINConv": Case(lambda c: pyg.GINConv(nn.Linear(c, c)), csr=True),
    "GINConv, MLP": Case(lambda c: pyg.GINConv(mlp(c, c), train_eps=True), csr=True),
    "GINEConv": Case(lambda c: pyg.GINEConv(nn.Linear(c, c)), "x edge_index wide_edge_attr"),
    "GINEConv, edge_dim": Case(
        lambda c: pyg.GINEConv(nn.Linear(c, c), edge_dim=EDGE_DIM), _ATTRIBUTED
    ),
    "GMMConv": Case(square(pyg.GMMConv, SPACE_DIM, 4), "x edge_index pseudo", most_edges=600_000),
    "GPSConv": Case(lambda c: pyg.GPSConv(c, pyg.GINConv(mlp(c, c)), 4), "x edge_index batch"),
    "GraphConv": Case(square(pyg.GraphConv), csr=True),
    "HANConv": Case(square(pyg.HANConv, METADATA, HEADS), _HETERO),
    "HEATConv": Case(
        lambda c: pyg.HEATConv(c, c // 2, 2, RELATIONS, 4, EDGE_DIM, 4, 2, root_weight=False),
        "x edge_index node_type edge_type edge_attr",
        most_edges=600_000,
    ),
    "HeteroConv": Case(
        lambda c: pyg.HeteroConv({kind: pyg.SAGEConv((c, c), c) for kind in METADATA[1]}), _HETERO
    ),
    "HGTConv": Case(square(pyg.HGTConv, METADATA, HEADS), _HETERO),
    "HypergraphConv": Case(square(pyg.HypergraphConv)),
    "LEConv": Case(square(pyg.LEConv)),
    "LGConv": Case(lambda c: pyg.LGConv(), csr=True),
    "MeshCNNConv": Case(lambda c: pyg.MeshCNNConv(c, c), "x mesh"),
    "MFConv": Case(square(pyg.MFConv)),
    "MixHopConv": Case(square(pyg.MixHopConv), csr=True),
    "NNConv": Case(
        lambda c: pyg.NNConv(c, c, nn.Linear(EDGE_DIM, c * c)), _ATTRIBUTED, most_edges=40_000
    ),
    "PDNConv": Case(square(pyg.PDNConv, EDGE_DIM, 16), _ATTRIBUTED),
    "PNAConv": Case(pna, most_edges=600_000),
    "PointGNNConv": Case(point_gnn, _PLACED),
    "PointNetConv": Case(lambda c: pyg.PointNetConv(nn.Linear(c + SPACE_DIM, c)), _PLACED),
    "PointTransformerConv": Case(square(pyg.PointTransformerConv), _PLACED, most_edges=600_000),
    "PPFConv": Case(lambda c: pyg.PPFConv(nn.Linear(c + 4, c)), "x pos pos edge_index"),
    "ResGatedGraphConv": Case(square(pyg.ResGatedGraphConv)),
    "RGATConv": Case(square(pyg.RGATConv, RELATIONS), _TYPED, most_edges=40_000),
    "RGCNConv": Case(square(pyg.RGCNConv, RELATIONS), _TYPED),
    "RGCNConv, 2 bases": Case(square(pyg.RGCNConv, RELATIONS, num_bases=2), _TYPED),
    "SAGEConv": Case(square(pyg.SAGEConv), csr=True),
    "SAGEConv, max": Case(square(pyg.SAGEConv, "max"), csr=True),
    # With ``cached=True``, SGConv and SSGConv keep their result, and x gets no gradient.
    "SGConv": Case(square(pyg.SGConv, 2), csr=True),
    "SignedConv": Case(
        lambda c: pyg.SignedConv(c, c // 2, True), "x even_edges odd_edges", csr=True
    ),
    "SimpleConv": Case(lambda c: pyg.SimpleConv(), csr=True),
    "SSGConv": Case(square(pyg.SSGConv, 0.1, 2), csr=True),
    "SuperGATConv": Case(headed(pyg.SuperGATConv), most_edges=600_000),
    "TAGConv": Case(square(pyg.TAGConv), csr=True),
    "TransformerConv": Case(headed(pyg.TransformerConv)),
    "TransformerConv, edge_dim": Case(headed(pyg.TransformerConv, edge_dim=EDGE_DIM), _ATTRIBUTED),
    # It hashes integer colors, so nothing has a gradient.
    "WLConv": Case(lambda c: pyg.WLConv(), "colors edge_index"),
    "WLConvContinuous": Case(lambda c: pyg.WLConvContinuous()),
    "A user's BernNet": Case(lambda c: BernsteinPropagation()),
    "A user's GCN": Case(square(TutorialGCN)),
    "A user's GPR": Case(lambda c: GPRPropagation(), csr=True),
}
"""By the layer's name in PyG. A variant's name goes on after a comma."""

UNAVAILABLE: dict[str, str] = {
    "CuGraphGATConv": "needs pylibcugraphops and a CUDA card",
    "CuGraphRGCNConv": "needs pylibcugraphops and a CUDA card",
    "CuGraphSAGEConv": "needs pylibcugraphops and a CUDA card",
    "DynamicEdgeConv": "needs pyg-lib",
    "FusedGATConv": "needs dgNN and a CUDA card",
    "GravNetConv": "needs pyg-lib",
    "PANConv": "needs torch-sparse",
    "SplineConv": "needs pyg-lib",
    "XConv": "needs pyg-lib",
}
