import gc
import os
import shutil
import sys
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
from hypothesis import settings

import passband as pb
from passband.cli.main import main
from passband.kernels.threads import thread_count

mpl.use("agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).parents[2] / "shared" / "data"
# Each worker imports torch and compiles kernels, so more of them gain little.
MOST_WORKERS = 4

# Without a card, Triton's interpreter runs the kernels. Triton reads this when it is imported.
if not shutil.which("nvidia-smi"):
    os.environ.setdefault("TRITON_INTERPRET", "1")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return min(thread_count(), MOST_WORKERS)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """The workers inherit these. They fill the cores, so each keeps to one thread.

    Where a test asks for more threads, the idle ones sleep rather than spin on another's core.
    """
    os.environ.update(OMP_NUM_THREADS="1", OMP_WAIT_POLICY="passive")


def pytest_collection_finish():
    """Imported modules live to the end, so the garbage collector need not search them again."""
    gc.collect()
    gc.freeze()


def pytest_unconfigure():
    """Triton, which torch imports, reports objects that are still frozen at exit as leaks."""
    gc.unfreeze()


@pytest.fixture
def two_threads(monkeypatch):
    """For tests of work that is shared among threads: torch's, and passband's own pool."""
    import torch

    before = torch.get_num_threads()
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def data_dir(tmp_path_factory):
    """A writable copy of the public data sets, since PyG writes beside them."""
    if not SHARED.is_dir():
        pytest.skip(f"the public data sets are not in {SHARED}")
    copy = tmp_path_factory.mktemp("sets") / "data"
    shutil.copytree(SHARED, copy, copy_function=shutil.copyfile)
    for folder in [copy, *filter(Path.is_dir, copy.rglob("*"))]:
        folder.chmod(0o755)
    return copy


@pytest.fixture(scope="session")
def dataset(data_dir):
    pytest.importorskip("torch_geometric")
    loaded = {}

    def load(name):
        if name not in loaded:
            loaded[name] = pb.load_dataset(name, data_dir)
        return loaded[name]

    return load


@pytest.fixture(scope="session")
def skewed():
    """Makes graphs with hubs. The default one is large enough for the compiled kernel."""

    def make(nodes=2100, edges=9000, seed=0, power=0.8):
        random = np.random.default_rng(seed)
        chance = (np.arange(nodes) + 3.0) ** -power
        ends = random.choice(random.permutation(nodes), (2, edges), p=chance / chance.sum())
        return pb.Graph.from_edges(ends, num_nodes=nodes)

    return make


@pytest.fixture
def write(tmp_path):
    def make(content, name="edges.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return make


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """The exit status or message, then standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["passband", *map(str, arguments)])
        with pytest.raises(SystemExit) as caught:
            main()
        return caught.value.code, *capsys.readouterr()

    return call
