"""Mini-batches on filtered features: on 2M nodes, and against full-batch training on Actor."""

import tempfile
import time

import numpy as np

import passband as pb
from benchmarks.common import header, in_new_process, peak_gigabytes, row, seconds, skewed

NODES, EDGES, FEATURES = 2 * 10**6, 2 * 10**7, 100


def large(model, epochs):
    """A node's class follows from its own features less its neighbours'."""
    graph = skewed(NODES, EDGES)
    x = np.random.default_rng(0).standard_normal((NODES, FEATURES), np.float32)
    mixed = pb.filter_signal(graph, x[:, :8], lambda f: 4 * f - 3)
    task, start = pb.Task(graph, x, mixed.argmax(axis=1)), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        run = pb.train(task, model, precompute=True, seeds=1, epochs=epochs, out=folder)
    return time.perf_counter() - start, peak_gigabytes(), run.test_score[model]


def run(data):
    header("Model", "Epochs", "Whole run", "Peak memory", "Test accuracy")
    for model, epochs in (("chebnet", 10), ("mlp", 3)):
        took, peak, score = in_new_process(large, model, epochs)
        row(f"`{model}`", epochs, seconds(took), f"{peak:.1f} GB", f"{score:.1%}")
    print()
    header("Actor, its own ten splits", "Test accuracy")
    ways = {
        "`--precompute`": {"precompute": True},
        "The same network, full-batch": {"mode": "once"},
        "Two graph layers, full-batch": {},
    }
    models = {name: {"model": "chebnet:terms=3", **own} for name, own in ways.items()}
    found = pb.train(pb.read_task("actor", data_dir=data), models, seeds=10, under=data / "runs")
    for name in ways:
        row(name, f"{100 * found.test_score[name]:.1f} ± {100 * found.test_interval[name]:.1f}")
