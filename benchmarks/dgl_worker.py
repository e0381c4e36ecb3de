"""The script that times DGL for ``dgl_client``. Its interpreter has neither PyG nor passband.

It prints the names of a layer's set-ups. Then each line of input is a set-up and a duration, and
the answer lists the times of its steps. With null for the set-up, it frees its spare memory.

Each function below takes the arguments of PyG's layer, and gives set-ups by name: a module for its
parameters, and the forward pass. Graphs have int32 ids, and their loops and formats are made ahead.
"""

import ctypes
import gc
import json
import sys
import time

import dgl
import dgl.nn as layers
import torch
from dgl import ops
from torch import nn

CHANNELS, HEADS, RELATIONS = 64, 8, 4
SPLIT = -1, HEADS, CHANNELS // HEADS


def graph_of(x, edge_index, loops=False):
    graph = dgl.graph(tuple(edge_index.int()), num_nodes=len(x))
    graph = dgl.add_self_loop(graph) if loops else graph
    graph.create_formats_()
    return graph


def linear():
    return nn.Linear(CHANNELS, CHANNELS)


def own(layer, graph, *arguments):
    return {type(layer).__name__: (layer, lambda: layer(graph, *arguments))}


def normalized(graph, module, forward):
    """``forward(hop)``, with GCN's normalization computed ahead for the nodes or for the edges."""
    scale = graph.in_degrees().clamp(min=1).pow(-0.5)[:, None]
    weights = ops.u_mul_v(graph, scale, scale)
    hops = {
        "scaled nodes": lambda h: scale * ops.copy_u_sum(graph, scale * h),
        "scaled edges": lambda h: ops.u_mul_e_sum(graph, h, weights),
    }
    return {name: (module, lambda hop=hop: forward(hop)) for name, hop in hops.items()}


def rooted(aggregate, x, graph):
    both = nn.ModuleList([linear(), nn.Linear(CHANNELS, CHANNELS, bias=False)])
    return {aggregate.__name__: (both, lambda: both[0](aggregate(graph, x)) + both[1](x))}


def sage(x, edge_index):
    graph, layer = graph_of(x, edge_index), layers.SAGEConv(CHANNELS, CHANNELS, "mean")
    return own(layer, graph, x) | rooted(ops.copy_u_mean, x, graph)


def sage_max(x, edge_index):
    """DGL's own ``SAGEConv`` has a further linear layer before its maximum."""
    return rooted(ops.copy_u_max, x, graph_of(x, edge_index))


def graph_conv(x, edge_index):
    return rooted(ops.copy_u_sum, x, graph_of(x, edge_index))


def gcn(x, edge_index):
    graph, layer = graph_of(x, edge_index, True), layers.GraphConv(CHANNELS, CHANNELS)
    return own(layer, graph, x) | normalized(
        graph, layer, lambda hop: torch.addmm(layer.bias, hop(x), layer.weight)
    )


def gcn2(x, initial, edge_index):
    layer = layers.GCN2Conv(CHANNELS, 1, 0.1, 0.5, allow_zero_in_degree=True, bias=False)
    graph = graph_of(x, edge_index, True)

    def forward(hop):
        mixed = hop(x).lerp(initial, 0.1)
        return torch.addmm(mixed, mixed, layer.weight1, beta=1 - layer.beta, alpha=layer.beta)

    return own(layer, graph, x, initial) | normalized(graph, layer, forward)


def tag(x, edge_index):
    graph, layer = graph_of(x, edge_index), layers.TAGConv(CHANNELS, CHANNELS, 3)
    return own(layer, graph, x) | normalized(
        graph, layer, lambda hop: layer.lin(torch.cat(list(powers(hop, x, 3)), 1))
    )


def powers(hop, x, hops):
    yield x
    for _ in range(hops):
        x = hop(x)
        yield x


def light(x, edge_index):
    return normalized(graph_of(x, edge_index), nn.Identity(), lambda hop: hop(x))


def gpr(x, edge_index):
    gamma = nn.ParameterList([torch.rand(11)])

    def forward(hop):
        terms = (weight * h for weight, h in zip(gamma[0], powers(hop, x, 10), strict=True))
        return sum(terms, next(terms))

    return normalized(graph_of(x, edge_index, True), gamma, forward)


def appnp(x, edge_index, module=None):
    graph, module = graph_of(x, edge_index, True), module or nn.Identity()
    layer = layers.APPNPConv(10, 0.1)

    def forward(hop):
        h = start = module(x)
        for _ in range(10):
            h = hop(h).lerp(start, 0.1)
        return h

    stock = {"APPNPConv": (module, lambda: layer(graph, module(x)))}
    return stock | normalized(graph, module, forward)


def cheb(x, edge_index):
    layer = layers.ChebConv(CHANNELS, CHANNELS, 5, activation=None)
    graph = graph_of(x, edge_index)

    def forward(hop):
        # With λmax = 2 the scaled Laplacian is minus the hop. The weights absorb the odd signs.
        terms = [x, hop(x)]
        for _ in range(3):
            terms.append(2 * hop(terms[-1]) - terms[-2])
        return layer.linear(torch.cat(terms, 1))

    return own(layer, graph, x, [2.0]) | normalized(graph, layer, forward)


def attention(kind):
    def set_ups(x, edge_index):
        layer = kind(CHANNELS, CHANNELS // HEADS, HEADS, allow_zero_in_degree=True)
        return own(layer, graph_of(x, edge_index, True), x)

    return set_ups


def transformer(x, edge_index):
    """``DotGatConv``'s operations, with PyG's four projections in place of its one."""
    graph, linears = graph_of(x, edge_index), nn.ModuleList(linear() for _ in range(4))

    def forward():
        query, key, value, skip = (each(x).view(SPLIT) for each in linears)
        weights = ops.edge_softmax(graph, ops.u_dot_v(graph, key, query * SPLIT[2] ** -0.5))
        return ops.u_mul_e_sum(graph, value, weights) + skip

    return {"u_dot_v": (linears, forward)}


def gin(x, edge_index):
    graph, layer = graph_of(x, edge_index), layers.GINConv(linear())
    plain = layer, lambda: layer.apply_func(x + ops.copy_u_sum(graph, x))
    return own(layer, graph, x) | {"copy_u_sum": plain}


def gine(x, edge_index, edge_attr):
    graph, layer = graph_of(x, edge_index), layers.GINEConv(linear())
    width = edge_attr.shape[1]
    project = nn.Identity() if width == CHANNELS else nn.Linear(width, CHANNELS)
    both = nn.ModuleList([layer, project])

    def fused():
        messages = ops.u_add_e(graph, x, project(edge_attr)).relu()
        return layer.apply_func(x + ops.copy_e_sum(graph, messages))

    stock = both, lambda: layer(graph, x, project(edge_attr))
    return {"GINEConv": stock, "u_add_e": (both, fused)}


def rgcn(x, edge_index, edge_type):
    """The mean over each relation's neighbours, as in PyG."""
    edge_type, order = edge_type.sort(stable=True)
    edge_index = edge_index[:, order]
    groups = edge_type * len(x) + edge_index[1]
    norm = 1 / groups.bincount()[groups, None]
    graph, typed = graph_of(x, edge_index), layers.RelGraphConv(CHANNELS, CHANNELS, RELATIONS)

    ends = {
        ("n", str(r), "n"): tuple(edge_index[:, edge_type == r].int()) for r in range(RELATIONS)
    }
    hetero = dgl.heterograph(ends, {"n": len(x)})
    hetero.create_formats_()
    convs = {
        kind: layers.GraphConv(CHANNELS, CHANNELS, "right", bias=False, allow_zero_in_degree=True)
        for kind in hetero.etypes
    }
    both = nn.ModuleList([layers.HeteroGraphConv(convs), linear()])
    return {
        "RelGraphConv": (typed, lambda: typed(graph, x, edge_type, norm, presorted=True)),
        "HeteroGraphConv": (both, lambda: both[0](hetero, {"n": x})["n"] + both[1](x)),
    }


SET_UPS = {
    "SAGEConv": sage,
    "SAGEConv, max": sage_max,
    "GraphConv": graph_conv,
    "GCN2Conv": gcn2,
    "TAGConv": tag,
    "LGConv": light,
    "A user's GPR": gpr,
    "GATv2Conv": attention(layers.GATv2Conv),
    "TransformerConv": transformer,
    "GINEConv": gine,
    "GINEConv, edge_dim": gine,
    "RGCNConv": rgcn,
    "GINConv": gin,
    "GCNConv": gcn,
    "GATConv": attention(layers.GATConv),
    "ChebConv": cheb,
    "APPNP": appnp,
    "PageRank": lambda x, edges: appnp(x, edges, linear()),
}


def serve(name, path, threads):
    torch.set_num_threads(int(threads))
    dgl.utils.set_num_threads(int(threads))
    # As in steps.py, this makes glibc keep small blocks for reuse.
    torch.empty(2**25 - 2**16, dtype=torch.uint8)
    arguments = torch.load(path)
    set_ups, direction = SET_UPS[name](*arguments), torch.randn_like(arguments[0])
    print(json.dumps(list(set_ups)), flush=True)
    for set_up, duration in map(json.loads, sys.stdin):
        found = []
        if set_up is None:
            gc.collect()
            ctypes.CDLL(None).malloc_trim(0)
        else:
            module, forward = set_ups[set_up]
            leaves = [*arguments, *module.parameters()]
            while sum(found) <= duration:
                start = time.perf_counter()
                forward().view_as(direction).backward(direction)
                for leaf in leaves:
                    leaf.grad = None
                found.append(time.perf_counter() - start)
        print(json.dumps(found), flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
