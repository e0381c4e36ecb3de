"""DGL's set-ups of a layer. They run in another interpreter, since DGL needs an older torch."""

import json
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import torch

from benchmarks.steps import peak_megabytes

DGL_PYTHON = os.environ.get("DGL_PYTHON")
_SCRIPT = Path(__file__).with_name("dgl_worker.py")
# OpenMP's threads spin after their last task, and would take cores from the other process. These
# seconds outlast that in GNU's runtime, which torch's wheels have, and in LLVM's, which conda has.
_OUR_SPIN, _THEIR_SPIN = 0.03, 0.22


class DglStep:
    """Like ``steps.Step``. The worker does the timing, so that the pipe's delay is not counted."""

    def __init__(self, worker, set_up):
        self.worker, self.set_up = worker, set_up

    def __call__(self):
        self.timings(0)

    def timings(self, duration):
        return self._ask(self.set_up, duration)

    def peak_megabytes(self):
        """Over two steps, beyond the inputs and the graph's sparse formats."""
        self._ask(None, 0)
        return peak_megabytes(self, self, process=self.worker.pid)

    def _ask(self, *request):
        time.sleep(_OUR_SPIN)
        print(json.dumps(request), file=self.worker.stdin, flush=True)
        return _answer(self.worker)


@contextmanager
def dgl_steps(name, arguments):
    """The set-ups by name, on the same arguments as PyG's layer. Without DGL there are none."""
    if not DGL_PYTHON:
        yield {}
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "arguments.pt")
        torch.save(arguments, path)
        # -I keeps this environment's packages, and the script's neighbours, off the worker's path.
        command = [DGL_PYTHON, "-I", _SCRIPT, name, path, str(torch.get_num_threads())]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            command, env=os.environ | {"DGLBACKEND": "pytorch"}, **pipes
        ) as worker:
            yield {set_up: DglStep(worker, set_up) for set_up in _answer(worker)}


def _answer(worker):
    if not (line := worker.stdout.readline()):
        raise RuntimeError(f"DGL's process ended with status {worker.wait()}")
    time.sleep(_THEIR_SPIN)
    return json.loads(line)
