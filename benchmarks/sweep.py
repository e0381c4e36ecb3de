"""Every library feature on every shape and size, each in a process of its own.

The table is a summary; ``sweep.csv`` in the data folder has each measurement. The variables
JOBS and SIZES narrow it, as in ``JOBS=probe,train SIZES=usual``.
"""

import logging
import multiprocessing
import os
import signal
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

from benchmarks.common import clock, header, row, seconds, times
from benchmarks.graphs import SHAPES, SIZES
from benchmarks.jobs import JOBS, Case
from benchmarks.steps import peak_megabytes

PEER_SECONDS = 10
# Imports are the command's cost, and are timed there.
LOADED = ["benchmarks.sweep", "numba", "matplotlib.figure", "torch._dynamo"]


def warm(call, first):
    return statistics.median(clock(call) for _ in range(min(1 + int(0.15 / first), 50)))


def limited(call):
    """A peer's time, or the limit if it takes longer."""

    def give_up(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(PEER_SECONDS)
    try:
        first = clock(call)
    except TimeoutError:
        return PEER_SECONDS
    finally:
        signal.alarm(0)
    return first if first > 3 else min(first, warm(call, first))


def measure(job, shape, size):
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        if (calls := JOBS[job](Case(SHAPES[shape](SIZES[size]), Path(folder)))) is None:
            return None
        (ours, peers), cold = calls, []
        memory = peak_megabytes(lambda: cold.append(clock(ours)))
        own = warm(ours, clock(ours)) if cold[0] < 2 else clock(ours)
        time, peer = min(((limited(c), name) for name, c in peers.items()), default=(None, None))
    found = {"job": job, "shape": shape, "size": size, "cold": cold[0], "warm": own, "MB": memory}
    return found | {"peer": peer, "peer time": time, "ratio": time and time / own}


def summary(cells):
    """The slowest shape's time, and the range of the ratios with the worst one's shape."""
    if cells.empty:
        return ""
    shown = seconds(cells["warm"].max())
    if (ratios := cells.set_index("shape")["ratio"].dropna().astype(float)).empty:
        return shown
    return f"{shown}; {ratios.min():.1f} ({ratios.idxmin()}) to {times(ratios.max())}"


def run(data):
    jobs, sizes = (
        os.environ[name].split(",") if name in os.environ else list(every)
        for name, every in (("JOBS", JOBS), ("SIZES", SIZES))
    )
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(LOADED)
    header("Job", *sizes, "Cold, over warm", "Peak MB")
    every = []
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for job in jobs:
            found = (pool.submit(measure, job, s, size).result() for size in sizes for s in SHAPES)
            every.append(cells := pd.DataFrame(filter(None, found)))
            extra = seconds(max((cells["cold"] - cells["warm"]).median(), 0))
            by_size = (summary(cells[cells["size"] == size]) for size in sizes)
            row(f"`{job}`", *by_size, extra, f"{cells['MB'].max():,.0f}")
            pd.concat(every).to_csv(data / "sweep.csv", index=False)
