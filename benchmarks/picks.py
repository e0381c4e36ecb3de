"""How many points the advisor's pick loses to the best of the designs, each trained by default."""

import ast
from collections import Counter

import numpy as np

import passband as pb
from benchmarks.common import header, row
from benchmarks.labelled import HELD_OUT, SETTLED, load, score, train


def as_advised(advice):
    """The keywords of the advice's own line of Python."""
    call = ast.parse(advice.python).body[-1].value
    return {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}


def losses(task, seeds, data):
    advice = [pb.advise(task, seed=seed) for seed in range(seeds)]
    runs = [{name: train(task, name, s, data) for name in advice[0].ranking} for s in range(seeds)]
    means = {name: np.mean([score(each[name]) for each in runs]) for name in runs[0]}
    chosen = [max(each, key=lambda name: each[name].validation_score[name]) for each in runs]
    picked = np.mean([means[each.pick] for each in advice])
    advised = [score(train(task, a.pick, s, data, **as_advised(a))) for s, a in enumerate(advice)]
    ruled = np.mean([means["gcn" if each.homophily > 0.5 else "mlp"] for each in advice])
    best, counts = max(means, key=means.get), Counter(each.pick for each in advice)
    picks = ", ".join(f"{name} {count}" for name, count in counts.most_common())
    lost = means[best] - np.array(
        [picked, np.mean(advised), ruled, np.mean([*map(means.get, chosen)])]
    )
    return f"{best} {means[best]:.1f}", picks, lost


def run(data):
    header(
        "Data", "Best design", "Picks, by split", "Pick", "As printed", "Homophily rule", "Trial"
    )
    for title, sets in (("settled on", SETTLED), ("held out", HELD_OUT)):
        all_lost = []
        for name, seeds in sets.items():
            *words, lost = losses(load(name, data), seeds, data)
            all_lost.append(lost)
            row(name, *words, *lost.round(1))
        row(f"**mean, {title}**", "", "", *np.mean(all_lost, axis=0).round(2))
