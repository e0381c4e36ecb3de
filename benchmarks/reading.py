"""Reading files into a graph, against NetworkX."""

import tempfile
from functools import partial
from pathlib import Path

import networkx as nx

import passband as pb
from benchmarks.common import ROUTERS, header, median_time, row, seconds, skewed_edges, times


def compare(name, path, *readers):
    pb.read_graph(path)
    ours = median_time(partial(pb.read_graph, path), 9)
    theirs = min(median_time(partial(reader, path), 3) for reader in readers)
    row(name, seconds(ours), seconds(theirs), times(theirs / ours))


def run(data):
    header("File", "passband", "NetworkX", "Ratio")
    plain = partial(nx.read_edgelist, data=False)
    compare("Routers: 607,610 edges, gzip", data / ROUTERS, plain, partial(plain, nodetype=int))
    graph = nx.Graph()
    pairs = skewed_edges(20_000, 100_000).T.tolist()
    graph.add_weighted_edges_from((f"n{s}", f"n{t}", 0.5 + s % 7) for s, t in pairs)
    with tempfile.TemporaryDirectory() as folder:
        for name, suffix, write, read in (
            (
                "Named nodes and weights",
                "txt",
                nx.write_weighted_edgelist,
                nx.read_weighted_edgelist,
            ),
            ("GraphML", "graphml", nx.write_graphml, nx.read_graphml),
            ("GML", "gml", nx.write_gml, nx.read_gml),
        ):
            write(graph, path := Path(folder) / f"graph.{suffix}")
            compare(f"{name}: 100,000 edges", path, read)
