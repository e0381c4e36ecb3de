"""The model "auto" on the splits of the published node classification table."""

import numpy as np

from benchmarks.common import header, row
from benchmarks.labelled import load, score, train
from passband.experiments.nodes import PUBLISHED, SETS
from passband.learning.metrics import mean_and_interval

SEEDS = 10


def without_prior(run):
    """The same model's accuracy, had it not been told the classes' shares in validation."""
    test, columns = run.split().test, [f"p({name})" for name in run.classes]
    chances = run.predict()[columns].to_numpy() / np.exp(run.model().output_shift.numpy())
    return 100 * np.mean(np.array(run.classes)[chances.argmax(1)][test] == run.task.labels[test])


def shown(scores):
    return "{:.2f} ± {:.2f}".format(*mean_and_interval(scores))


def run(data, names=SETS):
    header("Data", "auto", "Without the prior", "Best published", "Trials")
    for name in names:
        task = load(name.lower(), data)
        runs = [train(task, "auto", seed, data, split="balanced") for seed in range(SEEDS)]
        published = max(figures[SETS.index(name)] for figures in PUBLISHED.values())
        trials = np.mean([len(each.fits["auto"][0].trials) for each in runs])
        found = (shown(list(map(measure, runs))) for measure in (score, without_prior))
        row(name, *found, published, f"{trials:.0f}")
