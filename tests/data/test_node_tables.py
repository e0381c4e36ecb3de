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
        ("id,f\n1,1\n2,2\n10,3\nTotal,6\n", "a row 'Total', which is no node"),
    ],
)
def test_bad_tables(read, text, message):
    with pytest.raises(pb.PassbandError, match=f"nodes.csv: .*{message}"):
        read(text)


def ring(count):
    return pd.DataFrame({"source": np.arange(count), "target": (np.arange(count) + 1) % count})


def task_of(columns, **options):
    frame = pd.DataFrame(columns)
    return pb.read_task(ring(len(frame)), frame, **options)


def roles(task):
    return {c.name: c.role for c in task.columns if c.table == "nodes"}


@pytest.mark.parametrize(
    "text",
    [
        ",user_id,label\n0,3,b\n1,2,b\n2,1,a\n3,0,a\n",
        "label,account\nb,3\nb,2\na,1\na,0\n",
        "id,name,label\n7,3,b\n8,2,b\n9,1,a\n6,0,a\n",
        "3,b\n2,b\n1,a\n0,a\n",
    ],
)
def test_the_ids_are_the_column_that_holds_the_graphs_names(read, text):
    assert read(text, edges="0,1\n1,2\n2,3\n3,1\n").labels.tolist() == ["a", "a", "b", "b"]


def test_two_columns_that_could_be_the_ids_are_a_question(write):
    nodes = write(",account,label\n0,3,b\n1,2,b\n2,1,a\n3,0,a\n", "nodes.csv")
    with pytest.raises(pb.PassbandError, match=r"columns 1 and 'account' could each .* --id"):
        pb.read_task(ring(4), nodes)
    assert pb.read_task(ring(4), nodes, id="account").labels.tolist() == ["a", "a", "b", "b"]
    assert pb.read_task(ring(4), nodes, id=1).labels.tolist() == ["b", "b", "a", "a"]
    with pytest.raises(pb.PassbandError, match="no column holds the names"):
        pb.read_task(ring(4), write("f,label\n0.5,a\n1.5,b\n2.5,a\n0.1,b\n", "nodes.csv"))


def test_a_header_of_unknown_words_over_text(write):
    nodes = write("who,team,outcome\nann,x,up\nbob,x,down\ncy,z,up\n", "nodes.csv")
    graph = pb.read_graph(write("ann,bob\nbob,cy\n"), nodes)
    assert (graph.num_nodes, graph.columns["outcome"].role) == (3, "feature")


@pytest.mark.parametrize("how", ["parquet", "csv", "Unnamed: 0", "index", "serial"])
def test_row_numbers_are_no_feature(tmp_path, how):
    names = [f"n{i}" for i in np.random.default_rng(0).permutation(40)]
    frame = pd.DataFrame(
        {"id": names, "f": np.linspace(0, 9, 40) % 1.3, "label": [0] * 20 + [1] * 20}
    )
    nodes = frame.sample(frac=1, random_state=0)
    if how in ("parquet", "csv"):
        getattr(nodes, f"to_{how}")(nodes := tmp_path / f"nodes.{how}")
    else:
        nodes = nodes.reset_index(names=how)
    task = pb.read_task(pd.DataFrame({"source": names[1:], "target": names[:-1]}), nodes)
    assert task.feature_names == ["f"]
    assert list(roles(task).values()) == ["ignored", "id", "feature", "label"]


@pytest.mark.parametrize(
    ("columns", "label", "other"),
    [
        ({"class": ["x", "y", "y", "x"], "label": [0, 1, 1, 0]}, "class", ("label", "ignored")),
        ({"category": [*"xyyx"], "churned": [0, 0, 1, 1]}, "churned", ("category", "feature")),
    ],
)
def test_two_columns_that_could_be_the_labels_are_a_question(columns, label, other):
    with pytest.raises(pb.PassbandError, match=r"'\w+' and '\w+' could each hold .* --label"):
        task_of(columns)
    assert roles(task_of(columns, label=label)) == dict([(label, "label"), other])
    assert task_of(columns, label=False).labels is None


@pytest.mark.parametrize(
    "classes",
    ["None Mild Severe", "- 0 +", "-1 0 1", "1.1 1.10 1.2", "NA EU AS", "01 1 2", "-2 -1 3"],
)
def test_no_class_vanishes(write, classes):
    rows = "".join(f"{node},{name}\n" for node, name in enumerate(classes.split() * 2))
    task = pb.read_task(ring(6), write(f"id,label\n{rows}", "nodes.csv"))
    assert task.labels.tolist() == classes.split() * 2
    assert task.columns["label"].encoding.startswith("3 classes")


def test_unlabelled_rows_are_announced():
    task = task_of({"label": [0, 1, 2, -1, -1]})
    assert task.columns["label"].encoding == "3 classes, 2 rows unlabelled (-1)"
    assert "-1" in task_of({"label": [0, 1, 2, -1, -1]}, regression=False).labels
    task = task_of({"label": pd.array([2, None, 5, 2], "Int64")})
    assert (task.labels.tolist(), task.labels.dtype) == ([2, -1, 5, 2], np.int64)


@pytest.mark.parametrize("labels", [["a", "a|b", "b"], ["a", "a;b", "b"], [["a"], ["a", "b"], []]])
def test_several_labels_are_never_a_class(labels):
    with pytest.raises(pb.PassbandError, match=r"several labels for one node .* column of 0 and 1"):
        task_of({"label": labels})


def test_ids_in_disguise_and_copies_of_the_label_are_named_and_not_used():
    random = np.random.default_rng(0)
    label = random.integers(3, size=60)
    copies = {
        "renamed": label,
        "recoded": np.array(["x", "z", "w"])[label],
        "one class": label == 2,
        "left on": np.where(label == 1, random.random(60), np.nan),
    }
    ids = {"mail": [f"{i}@example.org" for i in range(60)], "serial": random.permutation(60) + 900}
    honest = {"income": random.integers(10**6, size=60), "hint": label + random.normal(0, 0.01, 60)}
    task = task_of(copies | ids | honest | {"label": label})
    assert task.feature_names == list(honest)
    assert {task.columns[name].encoding for name in copies} == {"a copy of the label"}
    assert {task.columns[name].encoding for name in ids} == {"an id in disguise"}
    insisted = task_of(copies | ids | {"label": label}, features=["serial"])
    assert insisted.feature_names == ["serial"]
    values = np.exp(honest["hint"])
    task = task_of(honest | {"label": values})
    assert (task.feature_names, task.columns["hint"].encoding) == (
        ["income"],
        "a copy of the label",
    )


def test_the_labels_of_a_test_split_do_not_decide_what_is_a_copy():
    label, split = np.arange(60) % 2, ["train"] * 40 + ["test"] * 20
    for labels in (label, np.r_[label[:40], 1 - label[40:]]):
        task = task_of({"copy": label, "label": labels, "split": split})
        assert task.columns["copy"].role == "ignored"


def test_options():
    columns = {
        "a": [1.5, 2, 3, 9],
        "zone": [7, 8, 7, 8],
        "when": [4, 3, None, 1],
        "y": [0, 1, 1, 0],
    }
    assert task_of(columns, ignore=["a", "when"], categorical="zone").feature_names == [
        "zone=7",
        "zone=8",
    ]
    task = task_of(columns, features="a", time="when")
    assert roles(task) == {"a": "feature", "zone": "ignored", "when": "time", "y": "label"}
    assert_array_equal(task.times, [4, 3, np.nan, 1])
    assert (task.is_timed, task_of(columns).is_timed, task_of(columns).times) == (True, False, None)
    for option in ("id", "label", "ignore", "features", "categorical", "time"):
        with pytest.raises(pb.PassbandError, match="no column 'zome'"):
            task_of(columns, **{option: "zome"})
    with pytest.raises(pb.PassbandError, match="'y' cannot be the label and a feature"):
        task_of(columns, label="y", features=["a", "y"])


def test_options_that_name_columns_of_the_edges():
    edges = ring(4).assign(weight=[1, 2, 3, 4], step=[5, 6, 7, 8])
    nodes = pd.DataFrame({"f": [0.5, 1, 2, 3], "y": [0, 1, 1, 0]})
    task = pb.read_task(edges, nodes, ignore=["weight", "f"], time="step")
    assert (task.graph.weights, task.features, task.times, task.is_timed) == (
        None,
        None,
        None,
        True,
    )
    assert task.graph.listed.times.tolist() == [5, 6, 7, 8]
    both = pb.read_task(edges, nodes.assign(step=[1, 2, 3, 4]), time="step")
    assert (both.times.tolist(), both.graph.listed.times.tolist()) == ([1, 2, 3, 4], [5, 6, 7, 8])
