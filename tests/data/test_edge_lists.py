import gzip

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import passband as pb


def edges_of(graph):
    listed, names = graph.edge_list(), [str(name) for name in graph.names]
    weights = np.ones(graph.num_edges) if listed.weights is None else listed.weights
    pairs = zip(listed.sources, listed.targets, weights, strict=True)
    return {tuple(sorted((names[s], names[t]))): w for s, t, w in pairs}


WEIGHTED = [
    "{a},{b},0.5\n{b},{c},2",
    "source,target,weight\n{a},{b},0.5\n{b},{c},2\n",
    "Source,Target,Type,id,weight\n{a},{b},Undirected,7,0.5\n{b},{c},Undirected,8,2\n",
    "WEIGHT,TO,FROM\n0.5,{a},{b}\n2,{b},{c}\n",
    ",source,target,weight\n0,{a},{b},0.5\n1,{b},{c},2\n",
    "id,gene_a,gene_b,Weight (kg)\n0,{a},{b},0.5\n1,{b},{c},2\n",
    "\ufeffsource,target,weight\r\n{a},{b},0.5\r\n{b},{c},2\r\n",
    "\ufeff{a},{b},0.5\r{b},{c},2\r",
    "Source;Target;Weight\n{a};{b};0,5\n{b};{c};2,0\n",
    "{a};{b};0,5\n{b};{c};2\n",
    "sep=;\nsource;target;weight\n{a};{b};0.5\n{b};{c};2\n",
    'source,target,weight\n"{a}","{b}","0,5"\n"{b}","{c}","2"\n',
    "My network, as of May\n\nsource,target,weight\n{a},{b},0.5\n{b},{c},2\n",
    "My network,,\n,,\nsource,target,weight\n{a},{b},0.5\n,,\n\n   \n{b},{c},2\n,,\n",
    "Friends in the club today\n{a} {b} 0.5\n{b} {c} 2\n",
    "source, target, weight\n{a}, {b}, 0.5\n {b} , {c} , +2e0 \n",
    "source,target,weight,\n{a},{b},0.5,\n{b},{c},2\n",
    "source,target,weight\n{a},{b},0.5\nsource,target,weight\n{b},{c},2\n",
    "Source node\tTarget node\tnote\tweight\n{a}\t{b}\t\t0.5\n{b}\t{c}\tan old, dear one\t2\n",
    "source|target|weight\n{a}|{b}|0.5\n{b}|{c}|2\n",
    "% sym posweighted\n% 2 3 3\n{a}  {b}   0.5\t1200000000\n  {b} {c} 2  1300000000 \n",
    "# a graph\n{a} {b} 0.25\n# more\n{a} {b} 0.25\n{b} {a} 0.1\n{b} {c} 2\n% end",
    "# weight src dst\n0.5 {a} {b}\n2 {b} {c}\n",
    "{a} {b} {{'weight': 0.5, 'kind': 'x y'}}\n{b} {c} {{'weight': np.float64(2.0)}}\n",
    'source,target,weight,note\n{a},{b},0.5,"two\nlines"\n{b},{c},2,\n',
]
UNWEIGHTED = [
    "{a},{b}\n{b},{c}\n",
    "from,to\n{a},{b}\n{b},{a}\n{a},{b}\n{b},{c}\n",
    "node1,node2\n{a},{b}\n{b},{c}\n",
    "person,friend\n{a},{b}\n{b},{c}\n",
    "source,target,year\n{a},{b},1999\n{b},{c},2001\n",
    "Source,Target,Weight\n{a},{b},\n{b},{c},\n",
    "{a},{b},\n{b},{c},\n",
    "{a}, {b}\n{b}, {c}\n",
    "# Directed graph\n# FromNodeId\tToNodeId\n{a}\t{b}\n{b}\t{a}\n{b}\t{c}\n{c}\t{b}\n",
    "# src dst time\n{a} {b} 1200000000\n{b} {c} 1300000000\n",
    "{a} {b} {{}}\n{b} {c} {{}}\n",
]


@pytest.mark.parametrize("names", [("1", "2", "3"), ("Ann", "Bo", "Zoë")])
@pytest.mark.parametrize("template", WEIGHTED + UNWEIGHTED)
def test_forms_that_people_save(write, template, names):
    a, b, c = names
    graph = pb.read_graph(write(template.format(a=a, b=b, c=c)))
    weights = (0.5, 2) if template in WEIGHTED else (1, 1)
    assert edges_of(graph) == dict(zip([(a, b), (b, c)], weights, strict=True))
    assert graph.num_nodes == 3


@pytest.mark.parametrize(
    ("text", "names", "edges"),
    [
        ("7 9000000000\n", [7, 9000000000], 1),
        ("5\t1\n1\t5\n40\t40\n", [1, 5, 40], 1),
        ("-1,3\n3,10\n", [-1, 3, 10], 2),
        ("1.000000e+00 1.200000e+01\n", [1, 12], 1),
        ("1.5,1.50\n", ["1.5", "1.50"], 1),
        ("Zo\u00eb,a\nZoe\u0308,b\n", ["Zoë", "a", "b"], 2),
        ("1,2.0\n2,3.0\n", [1, 2, 3], 2),
        ("NA,null\n007,7\n7,8\n", ["007", "7", "8", "NA", "null"], 3),
        ("source,target\n007,7\nnan,7\n", ["007", "7", "nan"], 2),
        ("1,99999999999999999999\n", ["1", "99999999999999999999"], 1),
        ('"Lee, Ann","Bo B"\n"Bo B", "O""Neil, C"\n', ["Bo B", "Lee, Ann", 'O"Neil, C'], 2),
        ("New York,San Jose\nSan Jose,El Paso\n", ["El Paso", "New York", "San Jose"], 2),
        ("source,target\n#python,#rust\n# a note\n#go,#rust\n", ["#go", "#python", "#rust"], 2),
        ("#a,#b\n#b,c\n", ["#a", "#b", "c"], 2),
        ('"#a",b\n', ["#a", "b"], 1),
        ("#source,target\na,b\n", ["a", "b"], 1),
        ("1,2\n#2,3\n", [1, 2], 1),
        ("start,end\nend,middle\n", ["end", "middle", "start"], 2),
        ("node1,node2\nnode2,node3\n", ["node1", "node2", "node3"], 2),
        ("buyer,seller\n1,2\n", [1, 2], 1),
        ("a,b\nc,d\n", ["a", "b", "c", "d"], 2),
        ("% bip unweighted\n1 1\n2 1\n", ["left 1", "left 2", "right 1"], 2),
    ],
)
def test_names_are_names(write, text, names, edges):
    graph = pb.read_graph(write(text))
    assert (graph.names.tolist(), graph.num_edges) == (names, edges)


names = st.text("ab7 ,;\"'é#", min_size=1, max_size=4).map(lambda name: f"n{name}x")


@given(st.lists(st.tuples(names, names), min_size=1, max_size=9), st.sampled_from(",;\t"))
def test_what_pandas_writes_reads_back(tmp_path_factory, pairs, delimiter):
    path = tmp_path_factory.mktemp("any") / "edges.csv"
    pd.DataFrame(pairs, columns=["source", "target"]).to_csv(path, sep=delimiter, index=False)
    assert set(edges_of(pb.read_graph(path))) == {tuple(sorted(p)) for p in pairs if p[0] != p[1]}


def test_gzip_and_parquet(write, tmp_path):
    expected = {("a", "b"): 0.5, ("b", "c"): 2}
    assert (
        edges_of(pb.read_graph(write(gzip.compress(b"a b 0.5\nb c 2\n"), "e.txt.gz"))) == expected
    )
    frame = pd.DataFrame({"weight": [0.5, 2], "src": ["a", "b"], "dst": pd.Categorical(["b", "c"])})
    frame.to_parquet(tmp_path / "e.parquet")
    assert edges_of(pb.read_graph(tmp_path / "e.parquet")) == expected
    pd.DataFrame({"u": np.int32([4, 5]), "v": [5.0, None]}).to_parquet(tmp_path / "e.parquet")
    with pytest.raises(pb.PassbandError, match="row 2: the target is missing"):
        pb.read_graph(tmp_path / "e.parquet")


def test_options_choose_columns(write):
    path = write("when,who,whom,cost\n1,a,b,3\n2,b,c,4\n")
    graph = pb.read_graph(path, source="who", target=3, weight="Cost")
    assert edges_of(graph) == {("a", "b"): 3, ("b", "c"): 4}
    assert [column.role for column in graph.columns] == ["feature", "source", "target", "weight"]
    assert edges_of(pb.read_graph(write("1 2 -5\n"), weight=False)) == {("1", "2"): 1}
    doubtful = write("hero,villain\nann,bob\nbob,cyd\ncyd,ann\n")
    assert [pb.read_graph(doubtful, header=h).num_edges for h in (True, False)] == [3, 4]
    with pytest.raises(pb.PassbandError, match="no column 'mass'"):
        pb.read_graph(doubtful, weight="mass", header=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("\n \n", "the file is empty"),
        ("# nothing\n", "empty apart from comments"),
        ("source,target\n", "no edges"),
        ("source,target", "no edges"),
        ("target,weight\na,1\n", "not both a source and a target"),
        ("1\n2\n", "row 1: an edge needs two columns"),
        ("1\n2,3\n3,4\n", "row 1: the target is missing"),
        ("a,b\nb,c,1\nc,d,2\n", "row 1: the weight is missing"),
        ("1 2\n2 3\n\n4\n", "row 4: expected 2 columns, found 1"),
        ("1,2\n2,3\n3,4,5\n", "row 3: expected 2 columns, found 3"),
        ("source,target\r\n1,2\r\n,3\r\n", "row 3: the source is missing"),
        ("# c\nsource,target,weight\n\na,b,1\nb,c,-2\n", r"row 5: edge \('b', 'c'\) has weight -2"),
        ("1 2 1\r2 3 nan\r", r"row 2: edge \(2, 3\) has weight NaN"),
        ("source,target\n#ann,bob\nbob,cyd\n", "'#ann' could be a name"),
        ("#ann,bob\nbob,cyd\n", "'#ann' could be a name"),
        ("1,2,inf\n", "row 1: .* weight inf"),
        ("1,2,heavy\n2,3,1\n", "row 1: the weight 'heavy' is not a number"),
        ("a,b,heavy\nb,c,1\n", "row 1: the weight 'heavy' is not a number"),
        ('source,target,weight\n1,2,"1,234"\n', "row 2: .* thousands"),
        ("1;2;0,5\n2;3;1.000\n", "row 2: .* thousands"),
        ('source,target\na,b\nb,"c\nc,d\n', "row 3: a quote"),
        ("1 2 1200000000\n2 3 1300000000\n", "looks like times"),
        ("0,1,1\n1,0,0\n1,0,0\n0,0,1\n", "look like a matrix"),
        ("hero,villain\nann,bob\nbob,cyd\ncyd,ann\n", "row 1: .* --header"),
        ("source,target,weight,weight\n1,2,3,4\n", "two columns are called"),
        ("a,b\nb,Zoë\n".encode("cp1252"), "UTF-8"),
        ("1,2\n".encode("utf-16"), "UTF-8"),
        (b"1,2\n" * 500 + b"\xff,3\n", "UTF-8"),
        (b"\0" * 64, "not a table"),
    ],
)
def test_bad_files_get_one_line(write, content, message):
    with pytest.raises(pb.PassbandError, match=f"edges.csv: .*{message}") as caught:
        pb.read_graph(write(content))
    assert "\n" not in str(caught.value)


def test_files_that_cannot_be_opened(write, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"gone\.csv: no such file"):
        pb.read_graph(tmp_path / "gone.csv")
    for path, message in [
        (tmp_path, "name one by adding it to the path"),
        (write("x", "g.pkl"), "pickles"),
        (write("x", "g.xls"), "CSV"),
        (write("x", "g.xlsx"), "Excel"),
        (write("x", "g.zip"), "zip archive"),
        (write("x", "g.parquet"), "Parquet"),
        (write(gzip.compress(b"1 2\n" * 999)[:-12], "g.gz"), r"\.gz file"),
    ]:
        with pytest.raises(pb.PassbandError, match=message):
            pb.read_graph(path)


def test_the_router_graph(data_dir):
    path = data_dir / "large" / "tech-RL-caida.edges.gz"
    graph, pairs = pb.read_graph(path), np.loadtxt(path, dtype=int)
    assert (graph.num_nodes, graph.num_edges, graph.changes) == (190_914, 607_610, "")
    assert graph.adjacency[*np.searchsorted(graph.names, pairs.T)].all()


@pytest.mark.parametrize("writer", [nx.write_edgelist, nx.write_weighted_edgelist])
def test_what_networkx_writes_reads_back(tmp_path, writer):
    graph = nx.les_miserables_graph()
    writer(graph, tmp_path / "edges.txt")
    expected = {tuple(sorted((u, v))): w for u, v, w in graph.edges(data="weight")}
    assert edges_of(pb.read_graph(tmp_path / "edges.txt")) == expected


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "#REF!"])
def test_a_spreadsheet_error_is_no_comment(error, write):
    with pytest.raises(pb.PassbandError, match="spreadsheet error"):
        pb.read_graph(write(f"source,target\n0,1\n{error},1\n1,2\n"))
