"""DataFrames, Series and node attributes in a Task."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import passband as pb
from passband.data.task_sources import as_task

PATH = nx.path_graph(["ann", "bob", "cy"])
FRAME = pd.DataFrame({"f": [3.5, 1.5, 2.5], "team": [*"xyy"]}, index=["cy", "ann", "bob"])


@pytest.mark.parametrize(
    ("graph", "frame"),
    [
        (PATH, FRAME),
        (PATH, FRAME.reset_index(names="who")),
        (pb.ring(3), FRAME.set_axis([2, 0, 1])),
        (pb.ring(3), FRAME.reset_index(drop=True).assign(node_id=[2, 0, 1])),
        (pb.ring(3), FRAME.sort_index().reset_index(drop=True)),
    ],
)
def test_rows_find_their_nodes(graph, frame):
    others = frame.drop(columns="team")
    for task in (pb.Task(graph, frame, "team"), pb.Task(graph, others, frame.team[::-1])):
        assert task.features.tolist() == [[1.5], [2.5], [3.5]]
        assert task.labels.tolist() == ["y", "y", "x"]


def test_series_go_by_their_index():
    labels, train = pd.Series({"cy": -1, "ann": 1}), FRAME.team == "x"
    task = pb.Task(PATH, labels=labels, train=train, times=FRAME.f)
    assert task.labels.tolist() == ["1", None, "-1"]
    assert (task.masks[0, 0].tolist(), task.times.tolist()) == ([0, 0, 1], [1.5, 2.5, 3.5])
    assert pb.Task(pb.ring(3), labels=pd.Series([4, None, 2], dtype="Int64")).labels[0].dtype == int


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": FRAME.reset_index(drop=True)}, "no column holds the names"),
        ({"features": FRAME[:2]}, "has no row .*'bob'"),
        ({"features": pd.concat([FRAME, FRAME[:1].set_axis(["dee"])])}, "'dee', which is not"),
        ({"labels": FRAME.team.reset_index(drop=True)}, "none of the nodes' names"),
        ({"labels": "team"}, "no DataFrame"),
        ({"features": FRAME, "labels": "teem"}, "no column 'teem'"),
    ],
)
def test_what_cannot_be_joined(arguments, message):
    with pytest.raises(pb.PassbandError, match=message):
        pb.Task(PATH, **arguments)


def test_node_attributes_and_a_copy_of_the_label(tmp_path):
    graph = nx.karate_club_graph()
    for node, own in graph.nodes(data=True):
        own.update(side=int(own["club"] == "Officer"), age=20.5 + node % 7)
    nx.write_graphml(graph, tmp_path / "g.graphml")
    clubs = [own["club"] for _, own in graph.nodes(data=True)]
    for task in (
        pb.Task(graph, labels="club"),
        pb.Task(graph, labels=clubs),
        pb.read_task(tmp_path / "g.graphml", label="club"),
    ):
        order = np.argsort(task.names.astype(int))
        assert (task.labels[order].tolist(), task.feature_names) == (clubs, ["age"])
        assert task.columns["side"].encoding == "a copy of the label"


def test_a_graph_from_tables_brings_its_encoding(write):
    FRAME.to_csv(nodes := write("", "nodes.csv"))
    graph = pb.read_graph(write("ann,bob\nbob,cy\n"), nodes)
    assert pb.Task(graph).feature_names == ["f", "team=x", "team=y"]
    assert pb.Task(graph, np.eye(3)).encoding is None
    assert pb.Task(graph, labels="team").feature_names == ["f"]
    assert graph.node_attributes["f"].tolist() == [1.5, 2.5, 3.5]


def test_tuples_as_names_and_a_series_as_features():
    series = pd.Series({(1, 1): 4.5, (0, 1): 2.5, (1, 0): 3.5, (0, 0): 1.5})
    task = pb.Task(nx.grid_2d_graph(2, 2), series)
    assert task.features[:, 0].tolist() == [1.5, 2.5, 3.5, 4.5]
    assert pb.Task(task.graph, labels=series > 3).labels.tolist() == [False, False, True, True]


def test_frames_are_a_task():
    edges = pd.DataFrame({"from": ["ann", "bob"], "to": ["bob", "cy"]})
    assert as_task(edges).names.tolist() == ["ann", "bob", "cy"]
    assert as_task((edges, FRAME)).features[:, 0].tolist() == [1.5, 2.5, 3.5]
