"""Default estimates against the exact banded profile."""

import numpy as np

import passband as pb
from benchmarks.common import header, row

SEEDS = 20


def run(data):
    header("Graph", "Support", "Response", "Gain", "Thinner bands covered", "Vectors")
    for name in ("Cora", "CiteSeer", "Actor", "Tolokers"):
        graph = pb.load_dataset(name, data)
        for support, least in (("gcn", 5), ("gin", 50)):
            exact = pb.profile(graph, support, "exact", bands=33)
            runs = [pb.profile(graph, support, seed=seed) for seed in range(SEEDS)]
            truth = np.array([exact.response[0], exact.gain[0]])
            errors = np.abs([[run.response[0], run.gain[0]] for run in runs] - truth)
            bars = 3 * np.array([[run.stderr[0], run.gain_stderr[0]] for run in runs])
            thick = exact.density >= least
            worst = errors[..., thick].max(axis=(0, 2)) / np.abs(truth[:, thick]).max(axis=1)
            covered = (errors <= bars)[np.isfinite(errors) & ~thick]
            row(
                name,
                support.upper(),
                *(f"{share:.2%}" for share in worst),
                f"{covered.sum()} of {covered.size}" if covered.size else "none are thinner",
                int(np.median([run.vectors for run in runs])),
            )
