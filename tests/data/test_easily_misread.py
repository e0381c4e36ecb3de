"""Tables that look like something other than what they are."""

import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import passband as pb

PAIRS = pd.DataFrame({"a": list("xxyzzw"), "b": list("yzzwxy")})
RING = pd.DataFrame({"source": range(40), "target": np.roll(range(40), 1)})


def records(graph):
    names, listed = graph.names, graph.listed
    return sorted(zip(names[listed.sources].tolist(), names[listed.targets].tolist(), strict=True))


@pytest.mark.parametrize("last", ["Total,,35", "Total,Total,35", ",Grand Total,35"])
def test_a_row_of_totals_is_no_edge(write, last):
    graph = pb.read_graph(write(f"From,To,Amount\nann,bob,10\nbob,cy,20\ncy,ann,5\n{last}\n"))
    assert records(graph) == [("ann", "bob"), ("bob", "cy"), ("cy", "ann")]
    assert "skipped the row of totals" in repr(graph)


def test_a_node_may_be_called_total(write):
    graph = pb.read_graph(write("From,To,Amount\nBP,Eni,10\nEni,Shell,20\nTotal,BP,7\n"))
    assert ("Total", "BP") in records(graph)


@pytest.mark.parametrize("name", ["All", "Total"])
def test_the_margins_of_a_cross_table_are_no_nodes(write, name):
    table = pd.crosstab(PAIRS.a, PAIRS.b, margins=True, margins_name=name)
    for source in (table, write(table.to_csv())):
        assert records(pb.read_graph(source)) == sorted(PAIRS.itertuples(index=False))


def test_an_unfamiliar_header_is_asked_about(write):
    counts = PAIRS.groupby(["a", "b"]).size().to_csv()
    heroes = "hero,comic\nspider,amazing\nhulk,amazing\nhulk,smash\nthor,smash\nloki,tales\n"
    for text, edges in ((counts, 6), (heroes, 5)):
        with pytest.raises(pb.PassbandError, match="--header"):
            pb.read_graph(write(text))
        assert len(records(pb.read_graph(write(text), header=True))) == edges


@pytest.mark.parametrize(
    ("headings", "names"),
    [("X101,X102,X103", [101, 102, 103]), ("A.Lee,B.Ek,C.Oh", ["A Lee", "B Ek", "C-Oh"])],
)
def test_headings_that_r_has_respelled(write, headings, names):
    a, b, c = names
    graph = pb.read_graph(write(f'"",{headings}\n"{a}",0,1,0\n"{b}",0,0,1\n"{c}",0,0,0\n'))
    assert records(graph) == [(a, b), (b, c)]


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "values", "records"])
def test_every_orient_of_pandas_json(write, orient):
    graph = pb.read_graph(write(RING.to_json(orient=orient), "edges.json"))
    assert records(graph) == records(pb.read_graph(RING))


def test_feather_and_a_workbook_with_a_readme(tmp_path):
    RING.to_feather(tmp_path / "edges.feather")
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["a ring"]}).to_excel(book, sheet_name="Read me")
        RING.to_excel(book, sheet_name="Sheet1")
    for name in ("edges.feather", "book.xlsx"):
        assert records(pb.read_graph(tmp_path / name)) == records(pb.read_graph(RING))


def test_columns_are_described_as_what_they_are():
    edges = RING.assign(when="2024-01-31", isFraud=np.arange(40) % 2, amount=2.5)
    nodes = pd.DataFrame({"id": range(40), "is_fraud": np.arange(40) % 2 == 0})
    nodes["band"] = pd.cut(np.arange(40), 3)
    task = pb.read_task(edges, nodes.sample(frac=1, random_state=0), label="is_fraud")
    assert task.columns["index"].role == "ignored"
    assert task.columns["band"].encoding == "3 categories"
    assert "--time" in task.columns["when"].encoding
    assert task.columns["isFraud"].role == "ignored"
    assert task.graph.listed_edge_list().edge_features == ("amount",)


def test_a_networkx_graph_takes_the_options_of_a_file():
    club = nx.karate_club_graph()
    nx.set_edge_attributes(club, {e: "ab"[sum(e) % 2] for e in club.edges}, "channel")
    task = pb.read_task(club, label="club", edge_options={"type": "channel", "weight": False})
    assert task.labels.tolist() == [club.nodes[node]["club"] for node in club]
    assert (task.graph.listed.types.names, task.graph.weights) == (("a", "b"), None)
    ages = pd.DataFrame({"id": range(33, -1, -1), "age": np.arange(34) + 0.5})
    assert pb.read_task(club, ages, label="club").features[0, 0] == 33.5
    with pytest.raises(pb.PassbandError, match="expected a table"):
        pb.read_task(RING, club)


def test_names_are_joined_however_they_are_composed(write):
    edges = write("source,target\nJose\u0301,Zo\u00eb\nZo\u00eb,d e\n")
    nodes = write("id,label\nJos\u00e9,a\nZoe\u0308,b\nd\u00a0e,c\n", "nodes.csv")
    assert pb.read_task(edges, nodes).labels.tolist() == ["a", "b", "c"]


def test_an_archive_is_the_file_of_its_tables(tmp_path):
    with zipfile.ZipFile(archive := tmp_path / "a.zip", "w") as stored:
        stored.writestr("calls.csv", RING.to_csv())
    assert pb.read_task(archive / "calls.csv").origin.files == [str(archive.resolve())]


def test_blocks_of_rows_give_the_same_features(monkeypatch):
    random = np.random.default_rng(0)
    nodes = pd.DataFrame({"id": random.permutation(40), "plan": random.choice([*"abc"], 40)})
    nodes["spend"] = np.where(np.arange(40) == 30, np.nan, random.random(40))
    whole = pb.read_task(RING, nodes).features
    monkeypatch.setattr("passband.data.encoding.applying._ROWS_AT_ONCE", 7)
    np.testing.assert_array_equal(pb.read_task(RING, nodes).features, whole)
