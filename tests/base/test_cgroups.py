"""A container's limits, read from cgroup files that the tests write."""

import os
import threading
import time
from types import SimpleNamespace

import psutil
import pytest

from passband.base import cgroups
from passband.base.errors import TooLargeError
from passband.base.memory import available_bytes, require_memory
from passband.kernels.threads import parallel_map, thread_count

GB = 10**9
MACHINE_MEMORY, MACHINE_CORES = 64 * GB, 32
V2_MOUNT = "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1_MOUNTS = """\
22 1 8:1 / / rw,relatime - ext4 /dev/sda1 rw
36 27 0:33 {top} /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset
37 27 0:34 {top} /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct
38 27 0:35 {top} /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
39 27 0:36 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw"""
V1_GROUPS = "5:cpuset:/\n4:memory:/docker/job\n2:cpu,cpuacct:/docker/job\n0::/"


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Writes the process's groups, the mounts and the groups' files, on a large machine."""
    monkeypatch.setattr(cgroups, "_ROOT", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=MACHINE_MEMORY))
    monkeypatch.setattr(os, "process_cpu_count", lambda: MACHINE_CORES)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def write(groups, mounts, files):
        own = {"proc/self/cgroup": groups, "proc/self/mountinfo": mounts}
        for name, text in (own | {f"sys/fs/cgroup/{n}": t for n, t in files.items()}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    cgroups.cpu_quota.cache_clear()
    yield write
    cgroups.cpu_quota.cache_clear()


def test_what_a_container_uses_is_not_free_but_its_page_cache_is(container):
    # Shared memory is part of "file", and cannot be reclaimed.
    stat = f"anon {3 * GB}\nfile {4 * GB}\nshmem {GB}\nactive_file {GB}\ninactive_file {2 * GB}"
    files = {"memory.max": 8 * GB, "memory.current": 7 * GB, "memory.stat": stat}
    container("0::/", V2_MOUNT, files)
    assert available_bytes() == 4 * GB
    require_memory(4 * GB, "the work")
    with pytest.raises(TooLargeError, match=r"5\.0 GB of memory and 4\.0 GB is free"):
        require_memory(5 * GB, "the work")


@pytest.mark.parametrize(
    ("own", "parent", "free"),
    [("max", 10 * GB, GB), (4 * GB, 10 * GB, GB), (4 * GB, 20 * GB, 2 * GB), (GB, "max", 0)],
)
def test_the_tightest_of_the_group_and_its_parents_counts(container, own, parent, free):
    files = {"pod/job/memory.max": own, "pod/job/memory.current": 2 * GB}
    files |= {"pod/memory.max": parent, "pod/memory.current": 9 * GB, "pod/other/memory.max": 1}
    container("0::/pod/job", V2_MOUNT, files)
    assert available_bytes() == free


@pytest.mark.parametrize(("top", "folder"), [("/", "docker/job/"), ("/docker/job", "")])
def test_version_1_seen_from_the_host_and_from_inside(container, top, folder):
    files = {
        f"memory/{folder}memory.limit_in_bytes": 8 * GB,
        f"memory/{folder}memory.usage_in_bytes": 7 * GB,
        f"memory/{folder}memory.stat": f"inactive_file 5\ntotal_inactive_file {2 * GB}",
        f"cpu,cpuacct/{folder}cpu.cfs_quota_us": 150_000,
        f"cpu,cpuacct/{folder}cpu.cfs_period_us": 50_000,
    }
    container(V1_GROUPS, V1_MOUNTS.format(top=top), files)
    assert (available_bytes(), thread_count()) == (3 * GB, 3)


@pytest.mark.parametrize(
    "files",
    [
        None,
        {},
        {"memory/memory.limit_in_bytes": 2**63 - 4096, "memory/memory.usage_in_bytes": GB},
        {"cpu,cpuacct/cpu.cfs_quota_us": -1, "cpu,cpuacct/cpu.cfs_period_us": 100_000},
        {"unified/memory.max": "max", "unified/cpu.max": "max 100000"},
        {"unified/memory.max": "", "unified/cpu.max": "100000 0"},
    ],
)
def test_without_a_limit_the_machine_counts(container, files):
    if files is not None:
        container(V1_GROUPS, V1_MOUNTS.format(top="/"), files)
    assert (available_bytes(), thread_count()) == (MACHINE_MEMORY, MACHINE_CORES)


@pytest.mark.parametrize(
    ("own", "parent", "threads"),
    [(250, "max", 3), (20, "max", 1), ("max", 400, 4), (800, 200, 2), (6400, "max", MACHINE_CORES)],
)
def test_a_cpu_quota_is_rounded_up_to_threads(container, monkeypatch, own, parent, threads):
    files = {"pod/job/cpu.max": f"{own} 100", "pod/cpu.max": f"{parent} 100"}
    container("0::/pod/job", V2_MOUNT, files)
    assert thread_count() == threads
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    assert thread_count() == 7


def test_the_pool_keeps_to_the_quota_and_reads_it_once(container, monkeypatch):
    container("0::/", V2_MOUNT, {"cpu.max": "200000 100000"})
    assert thread_count() == 2
    monkeypatch.setattr(cgroups, "_read", lambda path: pytest.fail(f"{path} was read again"))
    workers = parallel_map(lambda _: time.sleep(0.002) or threading.get_ident(), range(40))
    assert len(set(workers)) <= 2
