import sys

import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import passband as pb

MATRIX = np.array([[0, 0.5, 0, 0], [0.5, 0, 2, 0], [0, 2, 0, 0], [0, 0, 0, 0]])
BANNER = "%%MatrixMarket matrix "


@pytest.mark.parametrize(
    ("text", "weighted"),
    [
        ("coordinate real symmetric\n% note\n4 4 2\n2 1 0.5\n3 2 2\n", True),
        ("coordinate real general\r\n4 4 4\r\n1 2 .5\r\n2 1 .5\r\n2 3 2\r\n1 1 9", True),
        ("coordinate pattern symmetric\n4 4 6\n1 1\n2 2\n3 3\n4 4\n2 1\n3 2\n\n", False),
        ("coordinate pattern general\r4 4 3\r1 2\r1 2\r2 3\r", False),
        ("coordinate integer symmetric\n4 4 2\n2 1 0.5\n3 2 2\n", True),
        ("array real symmetric\n4 4\n0\n0.5\n0\n0\n0\n2\n0\n0\n0\n0\n", True),
    ],
)
def test_matrix_market(write, text, weighted):
    graph = pb.read_graph(write(BANNER + text, "g.mtx"))
    assert_array_equal(graph.adjacency.toarray(), MATRIX if weighted else MATRIX > 0)
    assert graph.names.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("g.npy", lambda path: np.save(path, MATRIX)),
        ("g.npz", lambda path: sp.save_npz(path, sp.csr_array(MATRIX))),
        ("g.npz", lambda path: sp.save_npz(path, sp.coo_matrix(np.triu(MATRIX)))),
        ("g.npz", lambda path: np.savez(path, MATRIX)),
        ("g.npz", lambda p: np.savez(p, edges=[[0, 1], [1, 2]], weights=[0.5, 2], y=[0, 1, 0, 1])),
        ("g.mat", lambda path: scipy.io.savemat(path, {"A": MATRIX, "K": np.eye(4)})),
        ("g.mat", lambda path: scipy.io.savemat(path, {"G": sp.csc_array(MATRIX), "n": 4})),
        ("g.mat", lambda path: scipy.io.savemat(path, {"Problem": {"A": MATRIX, "name": "g"}})),
        ("g.graphml", lambda path: nx.write_graphml(nx.from_numpy_array(MATRIX), path)),
        ("g.graphml.gz", lambda path: nx.write_graphml(nx.from_numpy_array(MATRIX), path)),
        ("g.gml", lambda path: nx.write_gml(nx.from_numpy_array(MATRIX), path)),
    ],
)
def test_what_other_libraries_save(tmp_path, name, save):
    save(tmp_path / name)
    assert_array_equal(pb.read_graph(tmp_path / name).adjacency.toarray(), MATRIX)
    assert_array_equal(pb.read_graph(tmp_path / name, weight=False).adjacency.toarray(), MATRIX > 0)


@pytest.mark.parametrize(
    ("name", "save"), [("g.graphml", nx.write_graphml), ("g.gml", nx.write_gml)]
)
@pytest.mark.parametrize(("attributes", "expected"), [({}, 1), ({"weight": 1.5}, 3)])
def test_parallel_edges(tmp_path, name, save, attributes, expected):
    save(nx.MultiGraph([("Zoë [x]", 'a "b"', attributes)] * 2), tmp_path / name)
    graph = pb.read_graph(tmp_path / name)
    assert (graph.names.tolist(), graph.adjacency[0, 1]) == (["Zoë [x]", 'a "b"'], expected)


def test_signed_matrices_can_be_read_as_unweighted(write):
    path = write(BANNER + "coordinate real symmetric\n2 2 2\n1 1 2\n2 1 -1\n", "g.mtx")
    assert pb.read_graph(path, weight=False).adjacency[0, 1] == 1


def test_matlab_classes_are_classes(tmp_path):
    scipy.io.savemat(tmp_path / "g.mat", {"A": MATRIX, "y": [[1.0], [2], [3], [1]]})
    assert pb.read_graph(tmp_path / "g.mat").labels.dtype == np.int64


def test_gml_as_it_is_found(write):
    """Parallel edges that are not declared, repeated labels, ``value`` for the weight."""
    nodes = 'node [ id 4 label "x" graphics [ x 1.0 ] ] node\n[ id 9 label "x" ]'
    edges = "edge [ source 4 target 9 value 2 ] edge [ source 4 target 9 value 3 ]"
    graph = pb.read_graph(write(f'Creator "me"\n# note\ngraph [ {nodes} {edges} ]', "g.gml"))
    assert (graph.names.tolist(), graph.adjacency[0, 1]) == (["4", "9"], 5)


def test_the_key_chooses_among_matrices(tmp_path):
    scipy.io.savemat(tmp_path / "g.mat", {"P": MATRIX, "Q": np.ones((3, 3))})
    assert pb.read_graph(tmp_path / "g.mat", key="Q").num_edges == 3
    for key, message in ((None, "several square matrices"), ("R", "unknown variable 'R'")):
        with pytest.raises(pb.PassbandError, match=message):
            pb.read_graph(tmp_path / "g.mat", key=key)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.mtx", BANNER + "coordinate real general\n2 3 1\n1 2 1\n", "square"),
        (
            "g.mtx",
            BANNER + "coordinate real general\n2 2 2\n1 2 1\n2 1 -3\n",
            r"row 4: edge \(2, 1\)",
        ),
        ("g.mtx", BANNER + "coordinate real general\n2 2 1\n1 5 1\n", "Line 3"),
        ("g.mtx", BANNER + "coordinate real general\n2 2 3\n1 2 1\n", "Truncated"),
        ("g.mtx", BANNER + "coordinate complex general\n2 2 1\n1 2 1 1\n", "real numbers"),
        ("g.mtx", BANNER + "coordinate real general\n9000000000 9000000000 1\n1 2 1\n", "limit"),
        ("g.mtx", BANNER + "coordinate real general\n9 9 1000000\n1 2 1\n", "too short"),
        ("g.mtx", BANNER + "coordinate real general\n% a, b\n2 2 1\n1 2 2,5\n", "row 4: ','"),
        ("g.mtx", "1 2\n", "Matrix Market"),
        ("g.graphml", "<graphml><graph>", "GraphML.*line 1"),
        ("g.graphml", '<graph><node id="a"/><edge source="a" target="b"/></graph>', "node 'b'"),
        ("g.graphml", "<html/>", "no nodes"),
        ("g.gml", "graph [ node [ id 1 ]", "ends too early"),
        ("g.gml", "graph [ node [ id 1 ] node [ id 1 ] ]", "declared twice"),
        ("g.gml", "graph [ node [ id 1 ] edge [ source 1 target 1 weight x ] ]", "not a number"),
        ("g.npz", "text", "NumPy"),
        ("g.mat", "text", "MATLAB"),
    ],
)
def test_bad_files(write, name, text, message):
    with pytest.raises(pb.PassbandError, match=f"{name}: .*{message}"):
        pb.read_graph(write(text, name))


def test_arrays_are_never_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    np.savez(tmp_path / "g.npz", A=np.array([Trap()], object))
    with pytest.raises(pb.PassbandError, match="Object arrays"):
        pb.read_graph(tmp_path / "g.npz")
    assert not (tmp_path / "sprung").exists()


def test_indices_outside_the_matrix(tmp_path):
    parts = {"data": [1.0], "indices": [7], "indptr": [0, 1, 1], "shape": [2, 2], "format": b"csr"}
    np.savez(tmp_path / "g.npz", **parts)
    with pytest.raises(pb.PassbandError, match="indices"):
        pb.read_graph(tmp_path / "g.npz")


@pytest.mark.parametrize(
    ("file", "nodes", "edges", "features"),
    [
        ("Heterophilous/npz/chameleon_filtered.npz", 890, 8854, (890, 2325)),
        ("PubMed-graph/pubmed_graph.npz", 19_717, 44_324, ()),
        ("TwoDGrid30/raw/TwoDGrid30.mat", 900, 1740, ()),
    ],
)
def test_public_files(data_dir, file, nodes, edges, features):
    graph = pb.read_graph(data_dir / file)
    assert (graph.num_nodes, graph.num_edges, np.shape(graph.features)) == (nodes, edges, features)


@pytest.mark.parametrize(
    ("name", "graphs", "nodes", "edges"),
    [
        ("Cora", 1, 2708, 5278),
        ("actor", 1, 7600, 26_659),
        ("texas", 1, 183, 279),
        ("minesweeper", 1, 10_000, 39_402),
        ("ENZYMES", 600, 19_580, 37_282),
    ],
)
def test_named_data_sets(dataset, name, graphs, nodes, edges):
    graph = dataset(name)
    assert (graph.num_graphs, graph.num_nodes, graph.num_edges) == (graphs, nodes, edges)
    assert len(graph.features) == nodes
    assert (graph.labels is None) == (graphs > 1)


def test_a_users_own_pyg_root(dataset, data_dir):
    assert pb.load_dataset("texas", data_dir / "WebKB").num_edges == dataset("texas").num_edges


def test_a_failed_download_is_one_line(tmp_path, monkeypatch):
    datasets = pytest.importorskip("torch_geometric.datasets")

    def offline(self):
        raise OSError("no route\nto host")

    monkeypatch.setattr(datasets.Planetoid, "download", offline)
    with pytest.raises(pb.PassbandError, match=r"cannot download or load Cora .*no route to host"):
        pb.load_dataset("cora", tmp_path)


def test_data_sets_say_how_to_get_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_geometric.datasets", None)
    with pytest.raises(pb.PassbandError, match=r"pip install .*\[torch\]"):
        pb.load_dataset("cora")
