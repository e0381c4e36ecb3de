"""What a file says about its edges, beside their ends and weights."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import passband as pb

PAYMENTS = "source,target,weight,kind,year\nc,a,2,card,2020\na,b,1,,2021\nc,a,4,cash,2019\n"


def named_ends(graph):
    ends = graph.names[graph.listed.sources], graph.names[graph.listed.targets]
    return [f"{source}{target}" for source, target in zip(*ends, strict=True)]


def as_lists(graph):
    return {name: values.tolist() for name, values in graph.listed.attributes.items()}


def test_a_tables_other_columns(write):
    edges = write(PAYMENTS)
    nodes = write("id,graph,label\nb,2,0\nd,1,1\nc,2,0\na,2,0\n", "nodes.csv")
    for graph in (
        pickle.loads(pickle.dumps(pb.read_graph(edges))),
        pb.read_graph(edges, nodes),
        pb.read_task(edges, nodes, isolated=True).graph,
    ):
        assert named_ends(graph) == ["ca", "ab", "ca"]
        assert graph.listed.weights.tolist() == [2, 1, 4]
        assert as_lists(graph) == {"kind": ["card", None, "cash"], "year": [2020, 2021, 2019]}
        assert [graph.columns[name].role for name in ("kind", "year")] == ["type", "time"]
    unweighted = pb.read_graph(edges, weight=False)
    assert (unweighted.listed.weights, as_lists(unweighted)["weight"]) == (None, [2, 1, 4])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["-1", "0"], np.array([-1, 0])),
        (["1", ""], np.array([1, np.nan])),
        (["0,5", "2"], np.array([0.5, 2])),
        (["9007199254740993", "1"], np.array([2**53 + 1, 1])),
        (["9007199254740993", ""], np.array(["9007199254740993", None])),
        (["1" * 30, "1"], np.array(["1" * 30, "1"], object)),
        (["01067", "10115"], np.array(["01067", "10115"], object)),
        (["1.000", "2,5"], np.array(["1.000", "2,5"], object)),
        (["3", "many"], np.array(["3", "many"], object)),
    ],
)
def test_text_becomes_numbers_only_if_nothing_is_lost(write, cells, expected):
    graph = pb.read_graph(write("source;target;note\na;b;{}\nb;c;{}\n".format(*cells)))
    assert_array_equal(graph.listed.attributes["note"], expected, strict=True)


def test_columns_without_a_name_of_their_own(write):
    assert as_lists(pb.read_graph(write("0 1 2 7\n1 2 3 8\n"))) == {"column 4": [7, 8]}
    found = as_lists(pb.read_graph(write(",source,target,t,t\n0,a,b,1,2\n")))
    assert found == {"column 1": [0], "column 4": [1], "column 5": [2]}


def test_parquet_keeps_its_types(tmp_path):
    columns = {
        "code": np.array(["1", "2"], object),
        "day": np.array(["2020-01-02", "NaT"], "datetime64[ms]"),
        "paid": np.array([True, False]),
        "share": np.array([0.5, np.nan], np.float32),
    }
    frame = pd.DataFrame(
        {"source": [1, 0], "target": [0, 2], "vector": [[1, 2], [3, 4]], **columns}
    )
    frame.to_parquet(tmp_path / "edges.parquet")
    found = pb.read_graph(tmp_path / "edges.parquet").listed.attributes
    assert found["vector"].tolist() == [[1, 2], [3, 4]]
    for name, expected in columns.items():
        assert_array_equal(found[name], expected, strict=True)


@pytest.mark.parametrize("suffix", ["graphml", "gml"])
def test_markup_as_networkx_writes_it(tmp_path, suffix):
    source, file = nx.DiGraph(), tmp_path / f"graph.{suffix}"
    source.add_edge("c", "a", weight=2.0, kind='a & "b"', year=2020, amount=1, code="007")
    source.add_edge("a", "a", weight=0.0, kind="loop", year=2021, amount=2.5, code="1")
    source.add_edge("b", "c", weight=3.0, year=2019, amount=4, code="2")
    getattr(nx, f"write_{suffix}")(source, file)
    expected = {
        "kind": ['a & "b"', "loop", None],
        "year": [2020, 2021, 2019],
        "amount": [1, 2.5, 4],
        "code": ["007", "1", "2"],
    }
    graph = pickle.loads(pickle.dumps(pb.read_graph(file)))
    assert (named_ends(graph), as_lists(graph)) == (["ca", "aa", "bc"], expected)
    assert graph.listed.attributes["year"].dtype == np.int64
    graph = pb.read_graph(file, weight=False)
    assert (named_ends(graph), graph.listed.weights) == (["ca", "bc"], None)
    assert as_lists(graph) == {"weight": [2, 3]} | {k: v[::2] for k, v in expected.items()}


def test_graphml_defaults_flags_and_stray_values(write):
    text = """<graphml>
    <key id="p" for="edge" attr.name="paid" attr.type="boolean"><default>false</default></key>
    <key id="n" for="all" attr.name="count" attr.type="int"/>
    <key id="unused" for="edge"/><key id="y" for="edge" yfiles.type="edgegraphics"/>
    <graph><node id="a"/><node id="b"/>
    <edge source="a" target="b"><data key="p">True</data><data key="n">3</data></edge>
    <edge source="b" target="a"><data key="n">many</data><data key="y"><line/></data></edge>
    </graph></graphml>"""
    found = as_lists(pb.read_graph(write(text, "graph.graphml")))
    assert found == {"paid": [True, False], "count": [3, "many"]}


def test_gml_lists(tmp_path):
    source = nx.Graph([(0, 1, {"vector": [1, 2]}), (1, 2, {"vector": [3, 4]})])
    nx.write_gml(source, tmp_path / "graph.gml")
    assert as_lists(pb.read_graph(tmp_path / "graph.gml")) == {"vector": [[1, 2], [3, 4]]}
