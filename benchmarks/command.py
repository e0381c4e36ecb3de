"""The whole command, from a new process, with and without compiled kernels on disk."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import common, graphs
from benchmarks.common import clock, header, row, seconds

# Runs the command, and keeps the process's own account of its peak memory.
LAUNCH = (
    "import atexit, shutil; atexit.register(shutil.copyfile, '/proc/self/status', 'status');"
    "from passband.cli.main import main; main()"
)


def write_task(folder, size):
    ends = graphs.mesh(graphs.SIZES[size])
    nodes = np.unique(ends)
    x = np.random.default_rng(0).standard_normal((len(nodes), 8))
    table = pd.DataFrame(x.round(3)).add_prefix("f").assign(label=x[:, :3].argmax(1), id=nodes)
    table.to_csv(folder / f"{size}-nodes.csv", index=False)
    np.savetxt(folder / f"{size}.csv", ends.T, "%d", ",")


def run(data):
    header("`passband …`", "First run", "Later runs", "Peak memory")
    commands = ["--help", "profile karate -o karate.png", "profile cora --data-dir data"]
    commands += ["profile routers.gz"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "routers.gz").symlink_to((data / common.ROUTERS).resolve())
        (folder / "data").symlink_to(data.resolve())
        for size in graphs.SIZES:
            write_task(folder, size)
            task = f"{size}.csv --nodes {size}-nodes.csv"
            commands += [f"profile {size}.csv", f"advise {task}"]
            commands += [f"train {task} --seeds 1 --epochs 10 -o {size} --overwrite"]
            commands += [f"probe {size}", f"predict {size}"]
        for index, arguments in enumerate(commands):
            call = partial(
                subprocess.run,
                [sys.executable, "-c", LAUNCH, *arguments.split()],
                cwd=folder,
                env=os.environ | {"NUMBA_CACHE_DIR": str(folder / f"cache{index}")},
                capture_output=True,
                check=True,
            )
            first, later = clock(call), clock(call)
            peak = common.peak_gigabytes(folder / "status")
            shown = arguments.partition(" --nodes")[0]
            row(f"`{shown}`", seconds(first), seconds(later), f"{peak:.2f} GB")
