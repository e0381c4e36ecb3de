"""Which role each column of an edge table gets, and when the user is asked."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import passband as pb
from passband.data.reading import has_column


def pairs(graph):
    ends = graph.names[graph.listed.sources], graph.names[graph.listed.targets]
    return " ".join(f"{source}>{target}" for source, target in zip(*ends, strict=True))


def roles(graph):
    return " ".join(column.role for column in graph.columns)


def rows(text):
    return text.replace("⏎", "\n")


RING = np.roll(np.eye(6, dtype=int), 1, 0) + np.roll(np.eye(6, dtype=int), -1, 0)
RATINGS = "⏎1,1,4⏎1,2,5⏎2,1,3⏎2,3,2⏎3,2,4⏎3,4,1"


@pytest.mark.parametrize(
    ("text", "nodes", "edges"),
    [
        ("userId,movieId,rating" + RATINGS, 7, 6),
        (":START_ID(Person),:END_ID(Movie),stars:int" + RATINGS, 7, 6),
        (":START_ID(Person),:END_ID(Person),stars:int" + RATINGS, 4, 3),
        ("user_id,friend_id,rating" + RATINGS, 4, 3),
        ("time,node_a,node_b⏎20,1,2⏎40,2,3⏎60,3,1", 3, 3),
        ('"Category"," (from)"," (to)"⏎r1,A,B⏎r2,B,C⏎r3,C,A', 3, 3),
        ("head,relation,tail⏎ann,knows,bob⏎bob,knows,cy⏎cy,likes,dee", 4, 3),
        ("ann knows bob⏎bob knows cy⏎cy likes dee", 4, 3),
        ("0,1⏎10,11⏎11,12⏎12,13⏎13,10", 4, 4),
        ("0,1⏎1,2⏎2,3⏎3,0", 4, 4),
        ("0,1⏎ann,bob⏎bob,cy", 3, 2),
        ('"V1" "V2"⏎"1" 10 11⏎"2" 11 12⏎"3" 12 13', 4, 3),
        ("0 1 2 3 4 5⏎1 2 3 4 5 0", 6, 6),
        (pd.DataFrame(RING).to_csv(index=False), 6, 6),
        (pd.DataFrame(RING).to_csv(), 6, 6),
        (pd.DataFrame(RING).to_csv(index=False, header=False), 6, 6),
        ("0,1,1⏎1,0,0⏎1,0,0", 3, 2),
        ("site,sp1,sp2,sp3,sp4⏎s1,1,1,0,0⏎s2,1,0,1,0⏎s3,0,1,0,1", 7, 6),
        ("ann bob⏎ann #cats⏎#cats #dogs⏎#dogs bob", 4, 4),
        ("# about #cats⏎#more on them⏎ann bob", 2, 1),
        ("Ann Lee,bob⏎Ann\u00a0Lee,cy", 3, 2),
        ("0 1 2 3⏎1 2 3 0", 4, 4),
        ("index,0,1⏎0,5,6⏎1,6,7", 3, 2),
        (",0,1,2⏎0,5,6,1⏎1,6,7,2⏎2,7,8,1", 4, 3),
        (",a,b,c⏎a,-,1,0⏎b,1,NA,1⏎c,0,1,-", 3, 2),
        ("ann,0,1,0⏎bob,1,0,1⏎cy,0,1,0", 3, 2),
        ("user1,item1⏎user2,item1", 3, 2),
        ("day,who,whom,note⏎1,ann,bob,x⏎2,bob,cy,y⏎3,cy,ann,z⏎4,cy,dee,x", 4, 4),
    ],
)
def test_tables_that_are_easy_to_misread(write, text, nodes, edges):
    graph = pb.read_graph(write(rows(text)))
    assert (graph.num_nodes, graph.num_edges) == (nodes, edges)


@pytest.mark.parametrize(
    ("text", "question", "answer", "expected"),
    [
        ("foo,bar⏎1,2⏎2,3", "one node or two", {"bipartite": False}, "1>2 2>3"),
        ("foo,bar⏎1,2⏎2,3", "--bipartite", {"bipartite": True}, "foo 1>bar 2 foo 2>bar 3"),
        ("p,q,r⏎1,5,7⏎2,6,8", "not clear which", {"source": "q", "target": "r"}, "5>7 6>8"),
        (
            "20 1 2⏎40 2 3⏎60 3 1",
            "--source 2 --target 3",
            {"source": 2, "target": 3},
            "1>2 2>3 3>1",
        ),
        ("0.5 a b⏎1.5 b c", "--source 2 --target 3", {"source": 2, "target": 3}, "a>b b>c"),
        ("1 2 old⏎2 3 new", "--type", {"type": 3}, "1>2 2>3"),
        ("1 2 1200000000⏎2 3 1300000000", "--time", {"time": 3}, "1>2 2>3"),
        ("0,1,2⏎0,1,0.5⏎1,2,1.0⏎2,0,2.5", "--header", {"header": True}, "0>1 1>2 2>0"),
        ("#cats ann⏎ann bob", "could be a name", None, None),
        ("drug,target,source⏎a,x,db⏎b,x,db", "came from", {"source": "drug"}, "a>x b>x"),
        (
            "from_city,to_city,from_station,to_station⏎a,b,x,y",
            "several pairs",
            {"source": "from_station"},
            "x>y",
        ),
        (
            "s,1,0,0,1⏎t,0,1,0,0⏎u,0,0,0,0",
            "--bipartite",
            {"bipartite": ("a", "b")},
            "a s>b 0 a s>b 3 a t>b 1",
        ),
        (
            ",b,c,d⏎a,1,0,0⏎b,0,1,0⏎c,0,0,1",
            "only one of them has 'a'",
            {"bipartite": False},
            "a>b b>c c>d",
        ),
        (",a,b,c,⏎a,0,1,0,⏎b,1,0,?,⏎c,0,1,0,", "row 3: the matrix entry '.'", None, None),
        ("a pp b⏎c pp d", "relations", {"type": 2}, "a>b c>d"),
        ("hero,comic⏎H1,C1⏎H2,C2⏎H3,C3", "--header", {"header": True}, "H1>C1 H2>C2 H3>C3"),
        ("name,friends⏎ann,bob;ann⏎bob,ann", "several nodes", {"target": 2}, "ann>bob;ann bob>ann"),
        ("user,friend1,friend2⏎a,b,c⏎b,a,c⏎c,a,b", "several edges", None, None),
        ("site,sp1,sp2⏎s1,1,0⏎s2,0,1⏎s3,1,1", "not clear which", None, None),
        ("id,x,y⏎0,1,5⏎1,0,3⏎2,1,4", "not clear which", None, None),
        ("id,label⏎0,1⏎1,0⏎2,1", "not clear which", None, None),
        ("(1, 2)⏎(2, 3)", "part of one", None, None),
        ("0: 1 2⏎1: 0 2⏎2: 0 1", "adjlist", None, None),
        ("from,to⏎1,2⏎2,NA", "row 3: a node is missing", None, None),
        ('node,neighbours⏎1,"[2, 3]"⏎2,"[3]"', "adjlist", None, None),
        ("source,target⏎a,b⏎b,#N/A", "spreadsheet error", None, None),
    ],
)
def test_a_doubt_is_a_question_whose_answer_works(write, text, question, answer, expected):
    path = write(rows(text))
    with pytest.raises(pb.PassbandError, match=question) as caught:
        pb.read_graph(path)
    assert "\n" not in str(caught.value).encode("cp1252").decode("cp1252")
    if answer is not None:
        assert pairs(pb.read_graph(path, **answer)) == expected


PAYMENTS = rows(
    "txn_id,date,sender,receiver,amount,type,memo,fee⏎"
    "7,2024-01-02,a,b,10.5,card,rent,NA⏎8,1970-01-02,b,c,3,cash,,1⏎9,,c,a,4,,gift,2"
)


def test_every_column_has_a_role(write):
    graph = pb.read_graph(write(PAYMENTS))
    assert roles(graph) == "ignored time source target feature type ignored feature"
    listed = graph.listed
    assert (listed.features, listed.weights) == (("amount", "fee"), None)
    assert [listed.types.names[code] for code in listed.types.codes] == ["card", "cash", "no type"]
    np.testing.assert_array_equal(listed.times, [1704153600, 86400, np.nan])
    np.testing.assert_array_equal(listed.attributes["fee"], [np.nan, 1, 2])


def test_options_overrule_the_names(write):
    path = write(PAYMENTS)
    graph = pb.read_graph(path, weight="amount", type="memo", time="txn_id", ignore=["fee"])
    assert roles(graph) == "time ignored source target weight ignored type ignored"
    assert (has_column(path, "date"), has_column(path, "opened")) == (True, False)
    for options, message in [
        ({"time": "memo"}, "'memo' does not hold dates"),
        ({"time": "amount", "weight": "amount"}, "both weight and time"),
        ({"type": "memo", "ignore": "memo"}, "both used and ignored"),
        ({"bipartite": ("a", "a")}, "two different names"),
    ]:
        with pytest.raises(pb.PassbandError, match=message):
            pb.read_graph(path, **options)


def test_a_column_that_is_nearly_usable_says_why_not(write):
    path = write(rows("from,to,amount,date⏎a,b,1,01/02/1970⏎b,c,2,02/01/1970⏎c,a,3 kg,01/01/1970"))
    columns = pb.read_graph(path).columns
    assert columns["amount"][2:] == ("ignored", "row 4: the value '3 kg' is not a number")
    assert columns["date"].role == "ignored"
    with pytest.raises(pb.PassbandError, match="its day or its month first"):
        pb.read_graph(path, time="date")
    assert pb.read_graph(write("from,to,date\na,b,14.01.1970")).listed.times[0] == 13 * 86400


def test_an_edge_that_equals_a_numbered_header_is_kept(write):
    assert pairs(pb.read_graph(write(rows("0,1⏎1,2⏎ ⏎0,1")), header=True)) == "1>2 0>1"


def test_a_plain_table_needs_no_pandas(write):
    path = write(rows("id,date,from,to,type,amount⏎1,2024-01-01,a,b,x,1.5⏎2,2024-01-02,b,c,y,"))
    code = "import sys, passband as pb; pb.read_graph(sys.argv[1]); print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "False\n"


def test_two_kinds_keep_their_own_ids(write):
    path = write(rows("userId,movieId,rating" + RATINGS))
    kinds = pb.read_graph(path).kinds
    assert (kinds.names, kinds.ids.tolist()) == (("user", "movie"), [1, 2, 3, 1, 2, 3, 4])
    assert pb.read_graph(path, bipartite=("a", "b")).names[-1] == "b 4"
    assert pb.read_graph(path, bipartite=False).num_nodes == 4


def test_kinds_in_columns_of_their_own(write):
    text = "x_id,x_type,y_id,y_type⏎1,gene,1,drug⏎1,drug,2,gene"
    assert pairs(pb.read_graph(write(rows(text)))) == "gene 1>drug 1 drug 1>gene 2"


@pytest.mark.parametrize(
    ("text", "expected", "directed"),
    [
        ("Source,Target,Type⏎b,a,Undirected⏎b,c,Undirected", "b>a b>c", False),
        ("Source,Target,Type⏎a,b,Directed⏎b,c,Directed", "a>b b>c", True),
        ("Source,Target,Type⏎a,b,Directed⏎b,c,Undirected", "a>b b>c c>b", True),
        ("% sym unweighted⏎2 1⏎2 3", "2>1 2>3", False),
        ("% asym unweighted⏎1 2⏎2 3", "1>2 2>3", True),
    ],
)
def test_declared_direction(write, text, expected, directed):
    graph = pb.read_graph(write(rows(text)))
    assert (pairs(graph), graph.is_directed, graph.listed.types) == (expected, directed, None)


def test_a_matrix_goes_by_its_names(write):
    path = write(rows(",c,a,b⏎a,,,2⏎b,3,,⏎c,,,"))
    graph = pb.read_graph(path)
    assert (pairs(graph), graph.listed.weights.tolist()) == ("a>b b>c", [2, 3])
    assert pb.read_graph(path, weight=False).weights is None


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings(write, encoding):
    path = write("source\ttarget\nZoë\tBo\n".encode(encoding))
    with pytest.raises(pb.PassbandError, match="--encoding"):
        pb.read_graph(path)
    assert pairs(pb.read_graph(path, encoding=encoding)) == "Zoë>Bo"
    for wrong in ("ascii", "klingon"):
        with pytest.raises(pb.PassbandError, match=f"encoding '{wrong}'"):
            pb.read_graph(path, encoding=wrong)
