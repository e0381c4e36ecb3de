import json
import uuid

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import passband as pb


def encoded(**columns):
    frame = pd.DataFrame(columns)
    task = pb.Task(pb.ring(len(frame)), frame)
    x = task.features.toarray() if sp.issparse(task.features) else task.features
    return pd.DataFrame(x, columns=task.feature_names)


def test_clean_numbers_stay_as_they_are():
    x = np.random.default_rng(0).normal(5, 2, size=(200, 3)).astype(np.float32)
    assert_array_equal(encoded(a=x[:, 0], b=x[:, 1], c=x[:, 2]), x)


def test_word_counts_stay_one_sparse_feature_each():
    counts = np.random.default_rng(0).poisson(0.05, size=(300, 120))
    task = pb.Task(pb.ring(300), pd.DataFrame(counts))
    assert_array_equal(task.features.toarray(), counts)


def test_text_flags_and_gaps():
    x = encoded(
        plan=["a", "b", None, "a"], paid=["yes", "No", "no", "YES"], age=[30, np.nan, 50, np.inf]
    )
    assert x.to_dict("list") == {
        "plan=a": [1, 0, 0, 1],
        "plan=b": [0, 1, 0, 0],
        "plan is missing": [0, 0, 1, 0],
        "paid": [1, 0, 0, 1],
        "age": [30, 40, 50, 40],
        "age is missing": [0, 1, 0, 1],
    }


def test_a_column_far_from_zero_is_centred_before_it_is_rounded():
    steps = np.array([0.0, 1, 3, 2, 1])
    assert_allclose(encoded(t=1.7e9 + steps).iloc[:, 0], (steps - 1.4) / steps.std(), rtol=1e-5)


def test_a_heavy_tail_also_gets_its_logarithm():
    amounts = np.random.default_rng(0).lognormal(3, 2, 500)
    assert np.corrcoef(encoded(amount=amounts)["amount (log)"], np.log(amounts))[0, 1] > 0.98


@pytest.mark.parametrize("count", [5, 60, 400])
def test_postcodes_are_categories(count):
    random = np.random.default_rng(0)
    codes = random.choice(random.choice(np.arange(10_000, 99_999), count, False), 3000)
    flags = encoded(area=codes).filter(regex="[=#]")
    repeated = pd.Series(codes).duplicated(keep=False)
    assert_array_equal(flags.sum(axis=1), repeated)
    pairs = set(zip(codes[repeated], flags[repeated].idxmax(axis=1), strict=True))
    assert len(pairs) == flags.shape[1] == len(set(codes[repeated]))


def test_a_smooth_count_of_many_values_is_no_category():
    assert list(encoded(n=np.random.default_rng(0).normal(500, 90, 3000).round())) == ["n"]


def test_dates_give_their_trend_and_their_weekday():
    x = encoded(day=pd.date_range("2024-01-01", periods=28).strftime("%d/%m/%Y"))
    assert_allclose(np.diff(x["day (centred)"]), 1 / np.arange(28).std(), rtol=1e-4)
    assert_allclose(x.filter(like="week")[:21], x.filter(like="week")[7:], atol=1e-5)
    with pytest.raises(pb.PassbandError, match="'01/02/2024' could have its day or its month"):
        encoded(day=["01/02/2024", "03/04/2024", "05/05/2024"])


@pytest.mark.parametrize("form", [list, np.array, str, lambda row: str(np.array(row))])
def test_lists_of_numbers(form):
    x = encoded(v=[form([1.5, -2.0]), None, form([0.0, 4.0])])
    assert x.to_numpy().tolist() == [[1.5, -2, 0], [0, 0, 1], [0, 4, 0]]


def test_what_cannot_be_encoded_is_named():
    frame = pd.DataFrame({"tags": [["a"], ["b"], []], "v": [[1], [1, 2], [3]], "f": [1, 5, 2.5]})
    task = pb.Task(pb.ring(3), frame)
    assert task.feature_names == ["f"]
    assert task.columns["v"][2:] == ("ignored", "lists of different lengths")


def test_very_many_categories_are_sparse_and_hashed():
    values = pd.Series(np.random.default_rng(0).integers(40_000, size=100_000)).astype(str)
    task = pb.Task(pb.ring(100_000), pd.DataFrame({"shop": "shop" + values}))
    assert (task.features.format, task.features.shape[1]) == ("csr", 10_000)
    assert "shop1" not in json.dumps([task.encoding, task.feature_names])


def test_parquet_with_uuids_and_a_list_column(tmp_path):
    ids = [uuid.UUID(int=number) for number in (5, 6, 7)]
    pd.DataFrame({"source": ids[:2], "target": ids[1:]}).to_parquet(tmp_path / "e.parquet")
    nodes = pd.DataFrame({"v": [[3.0, 4], [2.0, 0], [1.0, 9]]}, index=ids[::-1])
    nodes.to_parquet(tmp_path / "n.parquet")
    task = pb.read_task(tmp_path / "e.parquet", tmp_path / "n.parquet")
    assert task.features.tolist() == [[1, 9], [2, 0], [3, 4]]
