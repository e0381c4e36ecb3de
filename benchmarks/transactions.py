"""The tutorial on transactions, against boosted trees on hand-made directed aggregates."""

import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score, roc_auc_score

import passband as pb

TUTORIAL = Path(__file__).parents[1] / "docs" / "transactions.md"
MODELS = {
    "sage, without direction and amounts": {"model": "sage", "edge_features": False},
    "the tutorial's bernstein": {"model": "bernstein", "directed": True},
    "auto": {"model": "auto"},
}


def generate(count, seed):
    names = {}
    exec(re.search(r"```python\n(.*?)\npayments, acc", TUTORIAL.read_text(), re.S)[1], names)
    return names["generate"](count, seed)


def by_hand(payments, accounts):
    table = accounts.set_index("account").drop(columns="mule")
    table["opened"] = table.opened.astype("int64")
    table[["country", "channel"]] = table[["country", "channel"]].astype("category")
    for own, other in (("sender", "receiver"), ("receiver", "sender")):
        groups = payments.groupby(own)
        found = groups.amount.agg(["count", "sum", "mean", "median", "std", "min", "max"])
        table = table.join(found.assign(partners=groups[other].nunique()).add_prefix(f"{own} "))
    return table


def trees(table, y, split):
    """The best of a few settings on validation, each stopped there too."""
    parts = [(table.iloc[items], y[items]) for items in split]
    fits = [
        HistGradientBoostingClassifier(
            learning_rate=0.05, max_iter=1000, max_leaf_nodes=leaves, early_stopping=True,
            min_samples_leaf=least, n_iter_no_change=30, random_state=0,
        ).fit(*parts[0], X_val=parts[1][0], y_val=parts[1][1])
        for leaves in (4, 8, 31)
        for least in (20, 50)
    ]  # fmt: skip
    return max(fits, key=lambda fit: fit.validation_score_.max()).predict_proba(parts[2][0])[:, 1]


def run(data=None, count=40_000, seeds=range(1, 4), models=MODELS):
    rows = []
    for seed in seeds:
        payments, accounts = generate(count, seed)
        task = pb.read_task(payments, accounts, label="mule", isolated=True)
        y = accounts.set_index("account").mule.loc[task.names].fillna(False).to_numpy(bool)
        found = {}
        for name, settings in models.items():
            start = time.perf_counter()
            trained = pb.train(
                task, {name: settings}, seeds=[seed], metric="average_precision", progress=False
            )
            scores = trained.predict()["p(True)"].to_numpy()[trained.split().test]
            found[name] = scores, time.perf_counter() - start
        start = time.perf_counter()
        scores = trees(by_hand(payments, accounts).loc[task.names], y, trained.split())
        found["boosted trees"] = scores, time.perf_counter() - start
        truth = y[trained.split().test]
        for name, (scores, seconds) in found.items():
            precision, area = average_precision_score(truth, scores), roc_auc_score(truth, scores)
            rows.append([name, precision, area, seconds])
    table = pd.DataFrame(rows, columns=["model", "average precision", "ROC AUC", "seconds"])
    print(table.groupby("model", sort=False).agg(["mean", "sem"]).pipe(np.round, 3).to_string())
