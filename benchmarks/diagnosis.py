"""Whether the diagnosis is right, the promised headroom comes true, and the repair gains.

The first run trains about 150 models. Test labels only ever score.
"""

import copy
import itertools

import numpy as np
import pandas as pd
import torch
from torch_geometric.nn import CorrectAndSmooth
from torch_geometric.utils import to_undirected

import passband as pb
from benchmarks import faults
from benchmarks.common import header, row
from passband.data.metrics import METRICS

HALVES = {"Settled on": faults.SETTLED, "Held out": faults.HELD_OUT}
# A fault that costs less than this against the best healthy model did not take, and is not counted.
LEAST_COST = 0.05


def correct_and_smooth(output, data):
    """The best on validation of 54 settings, which include leaving either step out."""
    chances, mask, y = output.softmax(1), data.train_mask, data.y[data.train_mask]
    edges = to_undirected(data.edge_index, num_nodes=data.num_nodes)

    def steps(alpha, autoscale=True):
        return pb.nn.accelerate(CorrectAndSmooth(50, alpha, 50, alpha, autoscale))

    settings = itertools.product((0.2, 0.5, 0.8, 1.0), (True, False))
    corrected = [chances, *(steps(*each).correct(chances, y, mask, edges) for each in settings)]
    smoothed = (
        steps(alpha).smooth(each, y, mask, edges)
        for each in corrected
        for alpha in (0.1, 0.3, 0.5, 0.7, 0.9)
    )
    every = (p / p.sum(1, keepdim=True).clamp(min=1e-9) for p in (*corrected, *smoothed))
    return max(every, key=lambda found: faults.score(found, data, "val"))


@torch.no_grad()
def measure(set_name, name, truth, model, data):
    blind = copy.copy(data)
    blind.y = torch.where(data.train_mask | data.val_mask, data.y, -1)
    # The diagnosis does not depend on the curves, so few and rough ones will do.
    found = pb.probe(model, blind, tolerance=0.9, bands=5, layers=(), progress=False).evidence
    before, after = (m(data.x, data.edge_index) for m in (model, pb.repair(model, blind)))
    test = [each[data.test_mask].numpy() for each in (after, before, data.y)]
    gain, stderr = METRICS[found.metric].gain(*test)
    own, rival = faults.score(before, data, "test"), np.nan
    if name in faults.USUAL:
        rival = faults.score(correct_and_smooth(before, data), data, "test") - own
    return {
        "data": set_name,
        "model": name,
        "truth": truth,
        "diagnosis": found.diagnosis,
        "test": own,
        "promised": found.headroom,
        "promised_stderr": found.headroom_stderr,
        "gain": gain,
        "stderr": stderr,
        "rival": rival,
        "is_constant": len(before.argmax(1).unique()) == 1,
    }


def counted(table):
    """The healthy models, and those whose fault took."""
    best = table[table.truth == "healthy"].groupby("data").test.max()
    took = table.data.map(best) - table.test >= LEAST_COST
    took &= (table.truth != "collapsed") | table.is_constant
    return table[(table.truth == "healthy") | (table.truth.notna() & took)]


def share(flags):
    return f"{flags.sum()} of {len(flags)} ({flags.mean():.0%})"


def run(data, halves=HALVES):
    tables = {
        half: pd.DataFrame(measure(*each) for each in faults.models(sets, data))
        for half, sets in halves.items()
    }
    pd.concat(tables).to_csv(data / "faults" / "measured.csv")
    header("Data sets", "Right diagnoses", "Complaints of healthy models", "Promises kept")
    for half, table in tables.items():
        known = counted(table)
        is_kept = (known.promised - known.gain).abs() <= 2 * known.promised_stderr
        complaints = known[known.truth == "healthy"].diagnosis != "healthy"
        row(half, share(known.truth == known.diagnosis), share(complaints), share(is_kept))
    print()
    header("Wrong for", "It is", "The probe says", "Headroom", "Gain on test")
    for each in pd.concat(map(counted, tables.values())).query("truth != diagnosis").itertuples():
        gains = (f"{100 * value:.1f}" for value in (each.promised, each.gain))
        row(f"{each.data}, {each.model}", each.truth, each.diagnosis, *gains)
    print()
    header("Data", *faults.USUAL, "Repair", "`CorrectAndSmooth`")
    for half, table in tables.items():
        usual = table[table.model.isin(faults.USUAL)]
        for name, own in usual.groupby("data", sort=False):
            cells = (f"{100 * m.test:.1f} {100 * m.gain:+.1f}" for m in own.itertuples())
            row(name, *cells, *(f"{100 * own[k].mean():+.1f}" for k in ("gain", "rival")))
        means = (f"**{100 * usual[k].mean():+.1f}**" for k in ("gain", "rival"))
        row(f"**{half}**", *[""] * len(faults.USUAL), *means)
    every = pd.concat(tables.values())
    worst = every.iloc[(every.gain / every.stderr).argmin()]
    print(
        f"\nOf {len(every)} repairs, {(every.gain < -2 * every.stderr).sum()} lose more than two "
        f"standard errors. The worst is {100 * worst.gain:.1f} ± {100 * worst.stderr:.1f} "
        f"({worst.data}, {worst.model})."
    )
