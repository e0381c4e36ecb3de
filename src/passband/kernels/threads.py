"""One thread pool for everything: safe across forks, nested calls and callers' own threads."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_state = threading.local()


def thread_count() -> int:
    """``OMP_NUM_THREADS`` where it is set, else the cores that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    listed = list(items)
    # A worker that waited for the pool could deadlock it.
    if len(listed) < 2 or getattr(_state, "is_worker", False) or thread_count() == 1:
        return [function(item) for item in listed]
    return list(_pool(thread_count()).map(function, listed))


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "passband", setattr, (_state, "is_worker", True))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
