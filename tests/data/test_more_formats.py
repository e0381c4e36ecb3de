"""Formats that declare their nodes, adjacency lists, archives and benchmark folders."""

import gzip
import json
import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import passband as pb
from passband.base.files import has_header, write_table
from passband.data.reading import read_collection_labels


def pairs(graph):
    ends = graph.names[graph.listed.sources], graph.names[graph.listed.targets]
    return " ".join(f"{source}>{target}" for source, target in zip(*ends, strict=True))


def write_json(graph, path):
    path.write_text(json.dumps(nx.node_link_data(graph, edges="links")))


WRITERS = {
    "graphml": nx.write_graphml,
    "gml": nx.write_gml,
    "gexf": nx.write_gexf,
    "net": nx.write_pajek,
    "json": write_json,
    "cyjs": lambda graph, path: path.write_text(json.dumps(nx.cytoscape_data(graph))),
}


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("suffix", WRITERS)
def test_what_networkx_saves(tmp_path, suffix, kind):
    source = kind()
    source.add_nodes_from([("Zoe\u0308\u00a0B", {"club": "x"}), ("a", {"club": "y z"}), "b", "c"])
    source.add_edge("Zoe\u0308\u00a0B", "a", weight=0.5, relation="knows")
    source.add_edge("a", "b", weight=2.0, relation="likes")
    WRITERS[suffix](source, path := tmp_path / f"g.{suffix}")
    graph = pb.read_graph(path)
    assert (pairs(graph), graph.num_nodes) == ("Zoë B>a a>b", 4)
    assert (graph.listed.weights.tolist(), graph.is_directed) == ([0.5, 2], source.is_directed())
    assert (graph.listed.types.names, graph.listed.features) == (("knows", "likes"), ())
    assert {k: v.tolist() for k, v in graph.node_attributes.items()} == {
        "club": ["x", "y z", None, None]
    }


def test_attributes_take_roles(tmp_path):
    source = nx.DiGraph([("a", "b", {"amount": 3.0, "since": 1999, "via": "x", "id": 7})])
    nx.write_gml(source, path := tmp_path / "g.gml")
    assert pb.read_graph(path).listed.features == ("amount", "since")
    listed = pb.read_graph(path, weight="amount", time="since", type="via").listed
    assert (listed.weights[0], listed.times[0], listed.types.names) == (3, 1999, ("x",))


def test_undirected_parallel_edges_add_up(write):
    edges = "".join(
        f'<edge source="{s}" target="{t}"><data key="w">{w}</data></edge>'
        for s, t, w in ("ab1", "ba2")
    )
    text = (
        '<graphml><key id="w" for="edge" attr.name="weight"/><graph edgedefault="undirected">'
        f'<node id="a"/><node id="b"/>{edges}</graph></graphml>'
    )
    assert pb.read_graph(write(text, "g.graphml")).adjacency[0, 1] == 3


def test_names_in_markup(write):
    text = 'graph [ node [ id 1 label "?a=1&copy=2" ] node [ id 2 label "&amp;&#233;&eacute;" ] ]'
    assert pb.read_graph(write(text, "g.gml")).names.tolist() == ["?a=1&copy=2", "&éé"]
    text = '<graph><node id="a b"/><node id="a\u00a0b"/><node id="é"/>'
    text += '<edge source="a\u00a0b" target="é"/></graph>'
    graph = pb.read_graph(write(text.encode("cp1252"), "g.graphml"), encoding="cp1252")
    assert graph.names.tolist() == ["a b", "é"]


@pytest.mark.parametrize(
    ("name", "text", "expected", "nodes"),
    [
        ("g.net", "*Vertices 4\r\n*Arcs\r\n1 2\r\n*Edges\r\n2 3\r\n", "1>2 2>3 3>2", 4),
        ("g.net", '% c\n*vertices 3\n1 "a b" 0.1 0.2\n2 c\n*Edgeslist\n1 2 3', "a b>c a b>3", 3),
        ("g.net", "*Vertices 2\n*Matrix\n0 1\n0 0", "1>2", 2),
        ("g.net", "*Vertices 3 1\n1 x\n2 x\n3 y\n*Edges\n1 2", "left x>right x", 3),
        ("g.adjlist", "#a.py\n# GMT now\n# \n1 2 3\n2 3\n3\n4\n", "1>2 1>3 2>3", 4),
        ("g.adjlist", "ann lee: bo, cy\nbo:\n#go,bo", "ann lee>bo ann lee>cy #go>bo", 4),
        (
            "g.json",
            '{"nodes": [{"name": "a"}, {"name": "b"}], "links": [{"source": 1, "target": 0}]}',
            "b>a",
            2,
        ),
        ("g.json", '{"nodes": [{"id": 5}, {"id": 9}], "edges": [{"from": 9, "to": 5}]}', "9>5", 2),
        ("g.json", '{"edges": [["a", "b"]]}', "a>b", 2),
    ],
)
def test_as_they_are_found(write, name, text, expected, nodes):
    graph = pb.read_graph(write(text, name))
    assert (pairs(graph), graph.num_nodes) == (expected, nodes)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.net", "1 2\n", "row 1: cannot read '1 2' as Pajek"),
        ("g.net", "*Vertices 2\n*Edges\n1 3", "undeclared node 3"),
        ("g.net", "*Vertices 9999999999", "limit"),
        ("g.gexf", "<gexf><graph>", "GEXF"),
        ("g.json", "{", "JSON"),
        ("g.json", "[1]", "named fields"),
        ("g.json", '{"links": [{"source": 1}]}', "edge 1 has no source and target"),
        ("g.json", '{"a": ["b"], "b": []}', "lists of nodes and links"),
        ("g.json", '{"a": {"b": {}}}', "lists of nodes and links"),
        ("g.adjlist", "a\nb\n", "no row holds"),
        ("g.adjlist", "a 1\nb {}\n", "row 2"),
    ],
)
def test_bad_files(write, name, text, message):
    with pytest.raises(pb.PassbandError, match=f"{name}: .*{message}"):
        pb.read_graph(write(text, name))


def test_archives(tmp_path):
    def archive(**files):
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as stored:
            for name, text in {"README.txt": "notes", "__MACOSX/._x": "x"}.items():
                stored.writestr(name, text)
            for name, text in files.items():
                stored.writestr(f"data/{name.replace('_', '.')}", text)
        return tmp_path / "a.zip"

    assert pairs(pb.read_graph(archive(g_net="*Vertices 2\n*Arcs\n2 1"))) == "2>1"
    path = archive(edges_csv="1,2", nodes_csv="id,label\n1,a\n2,b")
    graph = pb.read_graph(path, path)
    assert (graph.labels.tolist(), "read edges.csv" in graph.changes) == (["a", "b"], True)
    path = archive(a_csv="1,2", b_csv="3,4", c_pkl="x")
    assert pairs(pb.read_graph(path / "data/b.csv")) == "3>4"
    for inside, message in [("", r"\.\.\./data/a\.csv"), ("x", "holds"), ("data/c.pkl", "pickles")]:
        with pytest.raises(pb.PassbandError, match=message):
            pb.read_graph(path / inside)


@pytest.mark.parametrize("inside", ["", "raw", "raw/edge.csv.gz"])
def test_an_ogb_collection(tmp_path, inside):
    files = {
        "raw/edge": "0,1\n0,1\n1,2\n",
        "raw/num-node-list": "2\n3\n1\n",
        "raw/num-edge-list": "1\n2\n0\n",
        "raw/node-feat": "1,2\n" * 6,
        "raw/edge-feat": "5\n6\n7\n",
        "raw/graph-label": "1\n\n0\n",
        "split/scaffold/train": "2\n",
        "split/scaffold/valid": "1\n",
        "split/scaffold/test": "0\n",
    }
    for name, text in files.items():
        (path := tmp_path / f"{name}.csv.gz").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()))
    graph, found = pb.read_graph(tmp_path / inside), read_collection_labels(tmp_path / inside)
    assert (pairs(graph), graph.offsets.tolist()) == ("0>1 2>3 3>4", [0, 2, 5, 6])
    assert (graph.features.shape, graph.listed.features) == ((6, 2), ("edge feature 1",))
    assert (found["labels"].tolist(), found["train"].tolist()) == ([1, -1, 0], [False, False, True])


@pytest.mark.parametrize(
    ("name", "counts", "features", "classes"),
    [("MUTAG", (188, 3371, 3721), 7, 2), ("ENZYMES/raw/ENZYMES_A.txt", (600, 19580, 37282), 21, 6)],
)
def test_tu_folders(data_dir, name, counts, features, classes):
    graph = pb.read_graph(path := data_dir / "TUDataset" / name)
    assert (graph.num_graphs, graph.num_nodes, graph.num_edges) == counts
    labels = read_collection_labels(path)["labels"]
    assert (graph.features.shape[1], len(labels), len(set(labels))) == (
        features,
        counts[0],
        classes,
    )


def test_sparse_matrices_in_parts(data_dir):
    graph = pb.read_graph(data_dir / "Shchur" / "amazon-photo.npz")
    assert (graph.num_edges, graph.features.shape, graph.labels.max()) == (119_081, (7650, 745), 7)
    assert [mask.sum() for mask in graph.masks.values()] == [4590, 1530, 1530]


def test_facebook100(data_dir):
    graph = pb.read_graph(data_dir / "Facebook100" / "Amherst41.mat")
    assert (graph.num_edges, len(graph.node_attributes)) == (90_954, 7)
    assert set(graph.node_attributes["gender"]) == {"1", "2", None}


@pytest.mark.parametrize("transposed", [False, True])
def test_matlabs_habits(tmp_path, transposed):
    edges, features = np.array([[1.0, 2], [2, 3], [3, 4]]), np.arange(8.0).reshape(4, 2)
    stored = {"edges": edges.T if transposed else edges, "y": [0.0, 1, 0, 1]}
    scipy.io.savemat(tmp_path / "g.mat", stored | {"X": features.T if transposed else features})
    graph = pb.read_graph(tmp_path / "g.mat")
    assert (pairs(graph), graph.labels.tolist()) == ("1>2 2>3 3>4", [0, 1, 0, 1])
    assert_array_equal(graph.features, features)


def test_arrays_that_are_not_square(tmp_path):
    sp.save_npz(path := tmp_path / "r.npz", sp.csr_array([[1, 0, 1], [0, 1, 0]]))
    with pytest.raises(pb.PassbandError, match="--bipartite"):
        pb.read_graph(path)
    assert pairs(pb.read_graph(path, bipartite=("u", "i"))) == "u 0>i 0 u 0>i 2 u 1>i 1"
    for array in ([[0, 1, 2], [1, 2, 3]], [[0, 1], [1, 2], [2, 3]]):
        np.save(tmp_path / "e.npy", array)
        assert pairs(pb.read_graph(tmp_path / "e.npy")) == "0>1 1>2 2>3"


def test_parquet_is_written_without_escapes(tmp_path):
    columns = {"node": np.array(["=1+1", "b"], object), "score": np.array([0.5, np.nan])}
    for name in ("p.parquet", "p.csv"):
        write_table(tmp_path / name, columns)
        assert has_header(tmp_path / name, ["node", "score"])
        assert not has_header(tmp_path / name, ["node"])
    frame = pd.read_parquet(tmp_path / "p.parquet")
    assert frame["node"].tolist() == ["=1+1", "b"]
    frame.to_parquet(tmp_path / "theirs.parquet")
    assert not has_header(tmp_path / "theirs.parquet", ["node", "score"])
