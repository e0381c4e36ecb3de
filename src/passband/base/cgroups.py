"""The limits that Linux control groups, and so containers, put on this process.

A limit may be set on the process's own group or on any of its parents, in version 1 or 2 of the
interface. A file that is missing or unreadable, as on other systems, counts as no limit.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

_ROOT = Path("/")
# For each version: the files that hold the limit and the usage, and the prefix of the lines in
# memory.stat that include the group's children.
_MEMORY_FILES = {
    1: ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    2: ("memory.max", "memory.current", ""),
}


def free_memory() -> int | None:
    """The bytes left under the tightest limit, or None if there is no limit."""
    free = []
    for version, folder in _groups("memory"):
        limit_file, usage_file, prefix = _MEMORY_FILES[version]
        if limit := _numbers(folder / limit_file):
            used = sum(_numbers(folder / usage_file)) - _page_cache(folder, prefix)
            free.append(max(limit[0] - max(used, 0), 0))
    return min(free, default=None)


@cache
def cpu_quota() -> int | None:
    """The tightest quota in cores, rounded up, or None if there is none. It is read only once."""
    cores = []
    for version, folder in _groups("cpu"):
        names = ["cpu.max"] if version == 2 else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        match [number for name in names for number in _numbers(folder / name)]:
            case [quota, period] if quota and period:
                cores.append(math.ceil(quota / period))
    return min(cores, default=None)


def _page_cache(folder: Path, prefix: str) -> int:
    """The bytes of cached files, which count as used but are given up when memory is needed."""
    wanted = f"{prefix}active_file", f"{prefix}inactive_file"
    lines = (line.partition(" ") for line in _read(folder / "memory.stat").splitlines())
    return sum(int(size) for name, _, size in lines if name in wanted and size.isdigit())


def _groups(controller: str) -> Iterator[tuple[int, Path]]:
    """The version and folder of this process's group, and of each parent that is visible."""
    own = {}
    for line in _read(_ROOT / "proc/self/cgroup").splitlines():
        match line.split(":", 2):
            case [_, "", path]:
                own[2] = PurePosixPath(path)
            case [_, controllers, path] if controller in controllers.split(","):
                own[1] = PurePosixPath(path)
    for version, top, mount_point in _mounts(controller):
        # A container mounts only its own part of the tree, whose top may be any group.
        group = own.get(version, top)
        is_below = group.is_relative_to(top) and ".." not in group.parts
        below = group.relative_to(top) if is_below else PurePosixPath()
        yield from ((version, mount_point / each) for each in (below, *below.parents))


def _mounts(controller: str) -> Iterator[tuple[int, PurePosixPath, Path]]:
    """For each mount that may have this controller: its version, its top group and its folder."""
    for line in _read(_ROOT / "proc/self/mountinfo").splitlines():
        place, _, filesystem = line.partition(" - ")
        match place.split()[3:5], filesystem.split():
            case [top, folder], ["cgroup2", *_]:
                yield 2, PurePosixPath(top), _ROOT / folder.lstrip("/")
            case [top, folder], ["cgroup", *_, options] if controller in options.split(","):
                yield 1, PurePosixPath(top), _ROOT / folder.lstrip("/")


def _numbers(path: Path) -> list[int]:
    """The numbers in a file. "max" and -1, which mean no limit, are left out."""
    return [int(word) for word in _read(path).split() if word.isdigit()]


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text("utf-8", errors="surrogateescape")
    return ""
