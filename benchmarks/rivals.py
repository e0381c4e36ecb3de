"""The model "auto" against four designs that each get the same search, on the sets' own splits."""

import numpy as np

from benchmarks.common import header, row
from benchmarks.labelled import load, score, train
from passband.data.metrics import mean_and_interval

RIVALS = ("mlp", "gcn", "gat", "chebnet")
# The splits, and each search's seconds.
SETS = dict.fromkeys(("texas", "cornell", "wisconsin"), (10, 4))
SETS |= dict.fromkeys(("chameleon_filtered", "squirrel_filtered", "chameleon", "actor"), (4, 12))
SETS |= dict.fromkeys(("squirrel", "minesweeper", "tolokers"), (2, 20))


def run(data, names=SETS):
    header("Data", "Splits", "Budget", "auto", *RIVALS, "auto less the best")
    for name in names:
        task, (seeds, budget) = load(name, data), SETS[name]
        own, *others = found = np.array(
            [
                [score(train(task, model, seed, data, budget=budget)) for seed in range(seeds)]
                for model in ("auto", *(f"auto:{rival}" for rival in RIVALS))
            ]
        )
        lead = "{:+.1f} ± {:.1f}".format(*mean_and_interval(own - max(others, key=np.mean)))
        row(name, seeds, f"{budget} s", *found.mean(axis=1).round(1), lead)
