import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import passband as pb


@pytest.fixture
def read(write):
    def make(nodes, edges="1,2\n2,10\n", **options):
        return pb.read_graph(write(edges), write(nodes, "nodes.csv"), **options)

    return make


@pytest.mark.parametrize(
    "text",
    [
        "id,f,g,class\n10,3,0.5,b\n1,1,0,a\n2,2,0,a\n",
        "Label;f;g;Node ID\nb;3;0,5;10\na;1;0;1\na;2;0;2\n",
        ",id,0,1,y\n0,10,3,0.5,b\n1,1,1,0,a\n2,2,2,0,a\n",
        "Id,Label,f,g,category\n10,Ten,3,0.5,b\n1,One,1,0,a\n2,Two,2,0,a\n",
        "Members\n\nmember,f,g,label\n10,3,0.5,b\n\n1,1,0,a\n2,2,0,a\n",
        "10\t3\t0.5\tb\n1\t1\t0\ta\n2\t2\t0\ta\n",
    ],
)
def test_rows_are_joined_by_id(read, text):
    graph = read(text)
    assert graph.names.tolist() == [1, 2, 10]
    assert graph.features.tolist() == [[1, 0], [2, 0], [3, 0.5]]
    assert graph.labels.tolist() == ["a", "a", "b"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("0,,1", [0, -1, 1]),
        ("0,-1,1.0", ["0", "-1", "1"]),
        ("-1,1,1", ["-1", "1", "1"]),
        ("0.5,NA,2", [0.5, np.nan, 2]),
        ("x,,y", ["x", None, "y"]),
    ],
)
def test_kinds_of_labels(read, values, expected):
    rows = zip((1, 2, 10), values.split(","), strict=True)
    labels = read("id,kind\n" + "".join(f"{i},{v}\n" for i, v in rows), label="kind").labels
    assert_array_equal(labels, np.array(expected, labels.dtype))


def test_nodes_in_only_one_of_the_files(read):
    graph = read("id,f\nsolo,9\n1,1\n2,2\n10,3\n")
    assert dict(zip(graph.names, graph.features[:, 0], strict=True)) == {
        "1": 1,
        "2": 2,
        "10": 3,
        "solo": 9,
    }
    assert graph.degrees.tolist() == [1, 2, 1, 0]
    assert "added 1 node" in graph.changes
    assert read("id,label\n10,4\n1,3\n").labels.tolist() == [3, -1, 4]


def test_padded_ids_stay_apart(read):
    assert read("id,f\n7,1\n007,2\n", edges="007,7\n").features.tolist() == [[2], [1]]


def test_parquet_table_beside_a_matrix(write, tmp_path):
    pd.DataFrame({"id": [2, 1], "f": [True, False], "y": [5, 6]}).to_parquet(tmp_path / "n.parquet")
    matrix = write("%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n", "g.mtx")
    graph = pb.read_graph(matrix, tmp_path / "n.parquet")
    assert (graph.features.tolist(), graph.labels.tolist()) == ([[0], [1]], [6, 5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,f\n1,1\n2,2\n", r"1 of the graph's nodes has no row \(the first is 10\)"),
        ("id,label\n1,a\n2,a\n11,b\n", "row 4: node 11 is not in the graph"),
        ("id,f\n1,1\n2,2\n1,3\n10,4\n", "row 4: node 1 is listed twice"),
        ("id,f\n1,1\n2,two\n10,3\n", "row 3: .*'two' is not a number"),
        ("id,note\n1,a\n2,b\n10,c\n", "no column of numbers"),
        ("id,f\n", "no nodes"),
    ],
)
def test_bad_tables(read, text, message):
    with pytest.raises(pb.PassbandError, match=f"nodes.csv: .*{message}"):
        read(text)
