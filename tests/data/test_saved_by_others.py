"""One small graph, as pandas, R, Excel, Gephi, Neo4j and Spark save it."""

import gzip
import uuid
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

import passband as pb
from passband.data.files import read_table

SOURCES, TARGETS, WEIGHTS = [1, 2, 3, 3, 5], [2, 3, 1, 4, 4], [0.5, 2, 1, 4, 3]
WORDS = dict(zip(range(1, 6), ["Ann Lee", "Bo", "Cy", "Dee", "Zoë"], strict=True))
FRAME = pd.DataFrame({"source": SOURCES, "target": TARGETS, "weight": WEIGHTS})
MATRIX = FRAME.pivot_table("weight", "source", "target").reindex(index=[*WORDS], columns=[*WORDS])


def lines(header, row, end="\n"):
    """``row`` has fields for the ends by number (s, t) and by name (a, b), the weight and more."""
    records = (
        row.format(s=s, t=t, a=WORDS[s], b=WORDS[t], w=w, c=str(w).replace(".", ","), i=i, n=i + 1)
        for i, (s, t, w) in enumerate(zip(SOURCES, TARGETS, WEIGHTS, strict=True))
    )
    return end.join([*([header] if header else []), *records, ""])


def check(graph, weighted):
    number = {name: node for node, name in WORDS.items()}
    names = np.array([number.get(name) or int(name) for name in graph.names.tolist()])
    listed = graph.listed
    weights = [None] * len(listed.sources) if listed.weights is None else listed.weights
    found = zip(names[listed.sources], names[listed.targets], weights, strict=True)
    expected = zip(SOURCES, TARGETS, WEIGHTS if weighted else [None] * 5, strict=True)
    assert (sorted(found), graph.num_nodes) == (sorted(expected), 5)


R_ROWS = [" ".join(f"{value:g}" for value in row) for row in MATRIX.fillna(0).to_numpy()]
TEXTS = {
    "pandas, saved twice": (lines(",Unnamed: 0,u,v,weight", "{i},{i},{s},{t},{w}"), True),
    "pandas, unnamed columns and index": (lines(",0,1", "{i},{s},{t}"), False),
    "pandas, ids as floats": (lines("src,dst,weight", "{s}.0,{t}.0,{w}"), True),
    "pandas, merged with itself": (lines("paper,author_x,author_y", "9{i},{s},{t}"), False),
    "pandas, stacked matrix": (lines("level_0,level_1,weight", "{s},{t},{w}"), True),
    "pandas, from NetworkX": (lines(",source,target,key,weight", "{i},{a},{b},0,{w}"), True),
    "pandas, matrix with gaps": (MATRIX.to_csv(), True),
    "pandas, named matrix": (MATRIX.rename(index=WORDS, columns=WORDS).fillna(0).to_csv(), True),
    "pandas, transposed": (FRAME[["source", "target"]].T.to_csv(), False),
    "R, write.csv": (lines('"","from","to","weight"', '"{n}","{a}","{b}",{w}'), True),
    "R, write.csv2": (lines('"";"from";"to";"weight"', '"{n}";{s};{t};{c}'), True),
    "R, write.table": (lines('"from" "to" "weight"', '"{n}" "{a}" "{b}" {w}'), True),
    "R, tabs without quotes": (lines("from\tto\tweight", "{n}\t{s}\t{t}\t{w}"), True),
    "R, as_edgelist": (lines('"","V1","V2"', '"{n}",{s},{t}'), False),
    "R, read and saved again": (lines('"","X","from","to"', '"{n}",{n},{s},{t}'), False),
    "R, a table of counts": (lines('"","Var1","Var2","Freq"', '"{n}","{s}","{t}",{w}'), True),
    "R, melted matrix": (lines('"Var1","Var2","value"', "{s},{t},{w}"), True),
    "R, which(arr.ind)": (lines('"row","col"', "{s},{t}"), False),
    "R, networkDynamic": (lines("onset,terminus,tail,head", "{i},1{n},{s},{t}"), False),
    "R, matrix": (
        '"V1" "V2" "V3" "V4" "V5"\n' + "".join(f'"{n}" {r}\n' for n, r in enumerate(R_ROWS, 1)),
        True,
    ),
    "Excel, German CSV": (
        "\ufeff" + lines("Von;Nach;Datum", "{a};{b};0{n}.02.2024", "\r\n"),
        False,
    ),
    "Excel, title and spare cells": (
        lines("Calls in May,,,,\r\n,,,,\r\nDate,Caller,Callee,,", "5/{n}/2024,{s},{t},,", "\r\n"),
        False,
    ),
    "Excel, NodeXL": (lines("Vertex 1,Vertex 2,Color,Width", "{a},{b},red,2"), False),
    "Excel, Power Query": (lines("Column1,Column2,Column3", "{s},{t},{w}"), True),
    "Excel, a first column of numbers": (lines("No.,Person A,Person B", "{n},{a},{b}"), False),
    "Gephi, edge table": (
        lines("Source,Target,Type,Id,Label,timeset,Weight", "{s},{t},Directed,{i},,,{w}"),
        True,
    ),
    "Gephi, matrix": (MATRIX.fillna(0).rename_axis(None).to_csv(sep=";"), True),
    "Neo4j, admin import": (
        lines(":START_ID,weight:float,:END_ID,:TYPE", "{s},{w},{t},KNOWS"),
        True,
    ),
    "Neo4j, APOC": (lines('"_start","_end","_type","weight"', '"{s}","{t}","KNOWS","{w}"'), True),
    "Neo4j, a query": (lines("a.name,type(r),b.name,r.weight", "{a},KNOWS,{b},{w}"), True),
    "Neo4j, ids": (lines("id(n),id(m)", "{s},{t}"), False),
    "Neo4j, cypher-shell": (lines("n.name, m.name, r.since", '"{a}", "{b}", 200{i}'), False),
    "Neo4j, GDS": (
        lines("sourceNodeId,targetNodeId,relationshipType", "{s},{t},KNOWS"),
        False,
    ),
    "Spark, default names": (lines("_c0,_c1,_c2", "{s},{t},{w}"), True),
    "Spark, GraphFrames": (
        lines("src,dst,relationship,ts", '{s},{t},"",2024-01-0{n}T10:00:00.000Z'),
        False,
    ),
    "Spark, GraphX": (lines("srcId,dstId,attr", "{s},{t},1"), False),
    "a bank's export": (
        lines("step,type,amount,nameOrig,oldbalanceOrg,nameDest", "1,PAYMENT,{w},{a},7,{b}"),
        False,
    ),
    "bicycle trips": (
        lines(
            "ride_id,start_time,end_time,start_station_id,start_station_name,end_station_id,"
            "end_station_name,start_lat,end_lat",
            "r{i},2024-01-01 10:00,2024-01-01 11:00,{s},{a},{t},{b},41.{s},41.{t}",
        ),
        False,
    ),
    "periods": (lines("person,friend,start,end", "{s},{t},199{i},200{i}"), False),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text(write, name):
    text, weighted = TEXTS[name]
    check(pb.read_graph(write(text)), weighted)


FRAMES = {
    "plain": FRAME,
    "shuffled": FRAME.sample(frac=1, random_state=0),
    "grouped": FRAME.groupby(["source", "target"]).sum(),
    "indexed": FRAME.set_index("source"),
    "indexed twice": FRAME.set_index("source", drop=False),
    "unnamed": pd.DataFrame(FRAME.to_numpy()),
    "nullable": FRAME.convert_dtypes(),
    "categories": FRAME.replace({"source": WORDS, "target": WORDS}).astype({"source": "category"}),
    "matrix": MATRIX,
}


@pytest.mark.parametrize("name", FRAMES)
def test_frames_and_their_files(tmp_path, name):
    frame = FRAMES[name]
    check(pb.read_graph(frame), True)
    frame.rename(columns=str).to_parquet(tmp_path / "e.parquet")
    check(pb.read_graph(tmp_path / "e.parquet"), True)
    if name != "indexed twice":
        frame.to_excel(tmp_path / "e.xlsx")
        check(pb.read_graph(tmp_path / "e.xlsx"), True)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("e.csv.zip", FRAME.to_csv),
        ("e.json", FRAME.to_json),
        ("e.json", lambda path: FRAME.to_json(path, orient="records")),
        ("e.json", lambda path: FRAME.to_json(path, orient="records", lines=True)),
        ("e.jsonl", lambda path: FRAME.to_json(path, orient="records", lines=True)),
        ("e", lambda path: FRAME.to_parquet(path, partition_cols=["source"])),
        ("e.parquet", lambda path: FRAME.assign(day=1).to_parquet(path, partition_cols=["day"])),
    ],
)
def test_what_else_pandas_saves(tmp_path, name, save):
    save(tmp_path / name)
    check(pb.read_graph(tmp_path / name), True)


@pytest.mark.parametrize("form", ["csv", "headed.csv", "csv.gz", "snappy.parquet", "json"])
def test_sparks_folders(tmp_path, form):
    (tmp_path / "_SUCCESS").touch()
    for number, part in enumerate([FRAME[:0], FRAME[:2], FRAME[2:]]):
        path = tmp_path / f"part-0000{number}-c000.{form}"
        (tmp_path / f".{path.name}.crc").write_bytes(b"crc\0")
        if form == "json":
            part.to_json(path, orient="records", lines=True)
        elif form == "snappy.parquet":
            part.to_parquet(path, index=False)
        else:
            text = part.to_csv(index=False, header=form == "headed.csv").encode()
            path.write_bytes(gzip.compress(text) if form == "csv.gz" else text)
    check(pb.read_graph(tmp_path), True)


def test_a_workbook_as_people_keep_it(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read the other sheets"])
    sheet = book.create_sheet("Calls")
    sheet["B1"] = "Calls; by day"
    sheet.append([])
    sheet.append([None, "Date", "From", "To", "Weight"])
    for s, t, w in zip(SOURCES, TARGETS, WEIGHTS, strict=True):
        sheet.append([None, datetime(1970, 1, 2), WORDS[s], WORDS[t], w])
    book.save(path := tmp_path / "b.xlsx")
    with pytest.raises(pb.PassbandError, match="the sheets 'Sheet', 'Calls'"):
        pb.read_graph(path)
    with pytest.raises(pb.PassbandError, match="no such sheet"):
        pb.read_graph(path / "Mails")
    check(graph := pb.read_graph(path / "Calls"), True)
    assert graph.listed.times.tolist() == [86400] * 5
    sheet.title = "Edges"
    book.save(path)
    check(graph := pb.read_graph(path), True)
    assert "read the sheet 'Edges'" in graph.changes


def test_a_frames_types_survive(tmp_path):
    key = uuid.UUID(int=7)
    columns = {
        "key": [key, None],
        "code": pd.array([None, 3], "Int64"),
        "vector": [[1.0], [2.0]],
        "day": pd.to_datetime(["2024-01-02", None]),
    }
    frame = pd.DataFrame(columns).rename_axis("id")
    expected = [[0, 1], [str(key), None], [None, 3], [[1], [2]], [datetime(2024, 1, 2), None]]

    def read(source):
        table = read_table(source, lambda *_: True)
        return table.header, [cells.to_pylist() for cells in table.columns]

    assert read(frame) == (["id", *columns], expected)
    assert read(frame.rename_axis(None))[0] == [*columns]
    assert read(pd.DataFrame({"mixed": [1, "a", None]}))[1] == [["1", "a", None]]
    stored = frame.assign(key=[key.bytes, None])
    stored.to_parquet(path := tmp_path / "t.parquet")
    assert read(path)[0] == ["id", *columns]
    stored.rename_axis(None).set_axis([5, 2]).to_parquet(path)
    assert (read(path)[0], read(path)[1][0]) == (["", *columns], [5, 2])
    with pytest.raises(pb.PassbandError, match="the DataFrame: row 2: the target is missing"):
        pb.read_graph(pd.DataFrame({"source": ["a", "b"], "target": ["b", " "]}))
