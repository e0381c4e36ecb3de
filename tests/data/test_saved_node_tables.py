"""One table of six people, as other programs save it."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pyarrow import parquet

import passband as pb

EDGES = "source,target\n1,2\n2,3\n3,4\n4,5\n5,6\n6,1\n"
IDS = [3, 1, 6, 2, 5, 4]
SPEND = [1250.5, 20.25, None, 3.5, 2400.75, 18.0]
PLANS = ["pro", "free", "free", "pro", "free", "pro"]
JOINED = pd.to_datetime(
    ["2024-03-14", "2024-01-02", "2024-06-30", "2024-02-01"] + ["2024-05-25"] * 2
)
STATUS = ["left", "stays", "stays", "left", "left", None]

SAVED = {
    "pandas, after two round trips": """\
,Unnamed: 0,user_id,spend,plan,joined,status
0,4,3.0,1250.5,pro,2024-03-14 00:00:00+00:00,left
1,1,1.0,20.25,free,2024-01-02 00:00:00+00:00,stays
2,5,6.0,,free,2024-06-30 00:00:00+00:00,stays
3,2,2.0,3.5,pro,2024-02-01 00:00:00+00:00,left
4,0,5.0,2400.75,free,2024-05-25 00:00:00+00:00,left
5,3,4.0,18.0,pro,2024-05-25 00:00:00+00:00,
""",
    "R's write.csv": """\
"","person_id","spend","plan","joined","status"
"1",3,1250.5,"pro",2024-03-14,"left"
"2",1,20.25,"free",2024-01-02,"stays"
"3",6,NA,"free",2024-06-30,"stays"
"4",2,3.5,"pro",2024-02-01,"left"
"5",5,2400.75,"free",2024-05-25,"left"
"6",4,18,"pro",2024-05-25,NA
""",
    "R's write.csv2, with the ids as row names": """\
"";"spend";"plan";"joined";"status"
"3";1250,5;"pro";2024-03-14;"left"
"1";20,25;"free";2024-01-02;"stays"
"6";NA;"free";2024-06-30;"stays"
"2";3,5;"pro";2024-02-01;"left"
"5";2400,75;"free";2024-05-25;"left"
"4";18;"pro";2024-05-25;NA
""",
    "R's write.table": """\
"id" "spend" "plan" "joined" "status"
"1" 3 1250.5 "pro" 2024-03-14 "left"
"2" 1 20.25 "free" 2024-01-02 "stays"
"3" 6 NA "free" 2024-06-30 "stays"
"4" 2 3.5 "pro" 2024-02-01 "left"
"5" 5 2400.75 "free" 2024-05-25 "left"
"6" 4 18 "pro" 2024-05-25 NA
""",
    "Excel in the US": """\
\ufeffCustomer No,spend,plan,joined,status,,\r
3,"$1,250.50 ",pro,3/14/2024,left,,\r
1,$20.25 ,free,1/2/2024,stays,,\r
6,#N/A,free,6/30/2024,stays,,\r
2,$3.50 ,pro,2/1/2024,left,,\r
5,"$2,400.75 ",free,5/25/2024,left,,\r
4,$18.00 ,pro,5/25/2024,,,\r
,,,,,,\r
""",
    "Excel in Germany": """\
\ufeffKunde;spend;plan;joined;status\r
3;1.250,50 €;pro;14.03.2024;left\r
1;20,25 €;free;02.01.2024;stays\r
6;;free;30.06.2024;stays\r
2;3,50 €;pro;01.02.2024;left\r
5;2.400,75 €;free;25.05.2024;left\r
4;18,00 €;pro;25.05.2024;\r
""",
    "Gephi": """\
Id,Label,timeset,spend,plan,joined,status
3,Cy,,1250.5,pro,2024-03-14,left
1,Ann,,20.25,free,2024-01-02,stays
6,Flo,,,free,2024-06-30,stays
2,Bob,,3.5,pro,2024-02-01,left
5,Eve,,2400.75,free,2024-05-25,left
4,Dee,,18.0,pro,2024-05-25,
""",
    "Neo4j's import format": """\
personId:ID(Person),spend:float,plan,joined:datetime,status,:LABEL
3,1250.5,pro,2024-03-14T01:00:00+01:00[Europe/Berlin],left,Person
1,20.25,free,2024-01-02T01:00:00+01:00[Europe/Berlin],stays,Person
6,,free,2024-06-30T02:00:00+02:00[Europe/Berlin],stays,Person
2,3.5,pro,2024-02-01T01:00:00+01:00[Europe/Berlin],left,Person
5,2400.75,free,2024-05-25T02:00:00+02:00[Europe/Berlin],left,Person
4,18.0,pro,2024-05-25T02:00:00+02:00[Europe/Berlin],,Person
""",
    "Neo4j's APOC export": """\
"_id","_labels","joined","plan","spend","status"
"3",":Person","2024-03-14","pro","1250.5","left"
"1",":Person","2024-01-02","free","20.25","stays"
"6",":Person","2024-06-30","free","","stays"
"2",":Person","2024-02-01","pro","3.5","left"
"5",":Person","2024-05-25","free","2400.75","left"
"4",":Person","2024-05-25","pro","18.0",""
""",
}


def check(task):
    order = np.argsort(IDS)
    assert task.names.tolist() == [1, 2, 3, 4, 5, 6]
    assert task.labels.tolist() == [STATUS[row] for row in order]
    x = pd.DataFrame(task.features, columns=[n.replace(":float", "") for n in task.feature_names])
    assert {name[:4] for name in x} == {"spen", "plan", "join"}
    assert_allclose(x["spend"], [SPEND[row] or 20.25 for row in order])
    assert x["spend is missing"].tolist() == [0, 0, 0, 0, 0, 1]
    assert x["plan=pro"].tolist() == [PLANS[row] == "pro" for row in order]
    days = (JOINED - JOINED[0]).days.to_numpy()[order]
    assert_allclose(x.filter(like="(centred)").iloc[:, 0], (days - days.mean()) / days.std(), 1e-5)


@pytest.mark.parametrize("program", SAVED)
def test_text(write, program):
    check(pb.read_task(write(EDGES), write(SAVED[program], "nodes.csv"), label="status"))


@pytest.fixture
def frame():
    columns = {"id": IDS, "spend": SPEND, "plan": PLANS, "joined": JOINED, "status": STATUS}
    return pd.DataFrame(columns)


def test_pandas_parquet_with_categories_and_an_index(write, tmp_path, frame):
    frame = frame.astype({"plan": "category", "status": "category", "spend": "Float64"})
    frame.set_index("id").to_parquet(tmp_path / "n.parquet")
    check(pb.read_task(write(EDGES), tmp_path / "n.parquet", label="status"))


def test_sparks_partitioned_parquet(write, tmp_path, frame):
    table = pa.Table.from_pandas(frame).replace_schema_metadata()
    table = table.set_column(1, "spend", table["spend"].cast(pa.decimal128(10, 2)))
    parquet.write_to_dataset(table, tmp_path / "n", ["plan"], use_deprecated_int96_timestamps=True)
    (tmp_path / "n" / "_SUCCESS").touch()
    check(pb.read_task(write(EDGES), tmp_path / "n", label="status"))


def test_sparks_csv_parts(write, tmp_path, frame):
    (tmp_path / "n").mkdir()
    for part in range(2):
        file = tmp_path / "n" / f"part-0000{part}-3f2a-c000.csv"
        frame[part::2].to_csv(file, index=False, date_format="%Y-%m-%dT%H:%M:%S.000Z")
    check(pb.read_task(write(EDGES), tmp_path / "n", label="status"))
