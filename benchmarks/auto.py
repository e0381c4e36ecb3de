"""The model "auto" on the splits of the published node classification table."""

from benchmarks.common import header, row
from benchmarks.labelled import load, score, train
from passband.data.metrics import mean_and_interval
from passband.experiments.nodes import PUBLISHED, SETS

SEEDS = 10


def shown(scores):
    return "{:.2f} ± {:.2f}".format(*mean_and_interval(scores))


def run(data, names=SETS):
    header("Data", "auto", "With `--prior training`", "Best published")
    for name in names:
        task, found = load(name.lower(), data), []
        for own in ({}, {"prior": "training"}):
            runs = (train(task, "auto", s, data, split="balanced", **own) for s in range(SEEDS))
            found.append(shown(list(map(score, runs))))
        row(name, *found, max(figures[SETS.index(name)] for figures in PUBLISHED.values()))
