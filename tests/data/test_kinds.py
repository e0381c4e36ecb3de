"""Several kinds of node, from tables."""

import shlex

import pandas as pd
import pytest

import passband as pb
from passband.advisor import next_steps
from passband.cli import options

EDGES = {
    ("paper", "by", "author"): pd.DataFrame({"author_id": [1, 1, 2], "paper_id": [1, 2, 3]}),
    ("paper", "cites", "paper"): pd.DataFrame({"source": [3], "target": [1]}),
    ("paper", "in", "venue"): pd.DataFrame({"paper": [2], "venue": ["kdd"]}),
}
PAPERS = pd.DataFrame({"id": [3, 1, 2], "open": [True, False, True], "topic": [*"xyx"]})
AUTHORS = pd.DataFrame({"id": [2, 1, 9], "open": [1, 0, 1]})
RATINGS = "userId,movieId\n1,1\n1,2\n2,3\n"


def named_edges(graph):
    listed, names = graph.listed, graph.names
    types = [listed.types.names[code] for code in listed.types.codes]
    return set(zip(names[listed.sources], types, names[listed.targets], strict=True))


def test_each_kind_has_its_ids_and_its_block_of_features():
    task = pb.read_task(EDGES, {"paper": PAPERS, "author": AUTHORS, "venue": None}, label="topic")
    assert named_edges(task.graph) == {
        ("paper 1", "by", "author 1"),
        ("paper 2", "by", "author 1"),
        ("paper 3", "by", "author 2"),
        ("paper 3", "cites", "paper 1"),
        ("paper 2", "in", "venue kdd"),
    }
    assert task.feature_names == ["paper.open", "is paper", "author.open", "is author", "is venue"]
    assert dict(zip(task.names, task.features.tolist(), strict=True)) == {
        "paper 1": [0, 1, 0, 0, 0],
        "paper 2": [1, 1, 0, 0, 0],
        "paper 3": [1, 1, 0, 0, 0],
        "author 1": [0, 0, 0, 1, 0],
        "author 2": [0, 0, 1, 1, 0],
        "author 9": [0, 0, 1, 1, 0],
        "venue kdd": [0, 0, 0, 0, 1],
    }
    assert (task.labels.tolist(), task.labelled_kind) == (["y", "x", "x", *[None] * 4], "paper")
    assert {column.table for column in task.columns} == {"by", "cites", "in", "paper", "author"}


def test_a_name_that_two_kinds_share():
    nodes = {"paper": PAPERS, "author": AUTHORS[:2]}
    with pytest.raises(pb.PassbandError, match=r"paper\.open and author\.open could each"):
        pb.read_task(EDGES, nodes, label="open")
    assert pb.read_task(EDGES, nodes, label="author.open").labelled_kind == "author"
    with pytest.raises(pb.PassbandError, match="did you mean 'paper'"):
        pb.read_task(EDGES, {"papers": PAPERS})
    with pytest.raises(pb.PassbandError, match="each edge table goes under"):
        pb.read_task({"cites": EDGES["paper", "cites", "paper"]})


def test_a_lone_table_beside_two_kinds(write):
    users = pd.DataFrame({"userId": [2, 1], "label": ["a", "b"]})
    for nodes in (users, {"user": users.rename(columns={"userId": "id"})}):
        task = pb.read_task(write(RATINGS), nodes, bipartite=True)
        assert (task.labels.tolist(), task.labelled_kind) == (["b", "a", None, None, None], "user")
    with pytest.raises(pb.PassbandError, match=r"which kind of node .* --nodes user=FILE"):
        pb.read_task(write(RATINGS), users.rename(columns={"userId": "id"}), bipartite=True)


def test_the_advisors_command_and_python_read_the_task_again(run, monkeypatch):
    edges = {key: f"{key[1]}.csv" for key in EDGES}
    for key, file in edges.items():
        EDGES[key].to_csv(file, index=False)
    PAPERS.assign(**{"a, b": 1.5, "zone": [4, 4, 5]}).to_csv("papers.csv", index=False)
    chosen = {"label": "topic", "id": {"paper": "id"}, "ignore": "a, b", "categorical": ["zone"]}
    task = pb.read_task(edges, {"paper": "papers.csv", "author": None}, **chosen)
    scope, task_of = {}, options.task_of
    exec(next_steps.python(task, "'gcn'", {}).rpartition("\n")[0], scope)

    def only_read(*arguments):
        scope["command"] = task_of(*arguments)
        raise SystemExit(0)

    monkeypatch.setattr(options, "task_of", only_read)
    assert run(*shlex.split(next_steps.command(task, "gcn", {}))[1:])[0] == 0
    for again in (scope["data"], scope["command"]):
        assert (list(again.columns), again.encoding) == (list(task.columns), task.encoding)
        assert named_edges(again.graph) == named_edges(task.graph)
