"""The whole command, from a new process, with and without compiled kernels on disk."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import passband as pb
from benchmarks import common
from benchmarks.common import clock, header, median_time, row, seconds

# Runs the command, and keeps the process's own account of its peak memory.
LAUNCH = (
    "import atexit, shutil; atexit.register(shutil.copyfile, '/proc/self/status', 'status');"
    "from passband.cli.main import main; main()"
)


def run(data):
    header("`passband …`", "First run", "Later runs", "Peak memory")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cora = pb.load_dataset("cora", data).edge_list()
        np.savetxt(folder / "cora.csv", np.c_[cora.sources, cora.targets], "%d", ",")
        np.savetxt(folder / "million.csv", common.skewed_edges(10**6, 5 * 10**6).T, "%d", ",")
        (folder / "routers.gz").symlink_to((data / common.ROUTERS).resolve())
        (folder / "data").symlink_to(data.resolve())
        for index, arguments in enumerate(
            [
                "--help",
                "profile karate",
                "profile karate -o karate.png",
                "profile cora.csv",
                "profile cora --data-dir data",
                "profile enzymes --data-dir data",
                "profile routers.gz -s gcn",
                "profile routers.gz",
                "profile million.csv -s gcn",
                "profile million.csv",
            ]
        ):
            call = partial(
                subprocess.run,
                [sys.executable, "-c", LAUNCH, *arguments.split()],
                cwd=folder,
                env=os.environ | {"NUMBA_CACHE_DIR": str(folder / f"cache{index}")},
                capture_output=True,
                check=True,
            )
            first, later = clock(call), median_time(call, 3)
            peak = common.peak_gigabytes(folder / "status")
            row(f"`{arguments}`", seconds(first), seconds(later), f"{peak:.2f} GB")
