"""One thread pool for everything: safe across forks, nested calls and callers' own threads."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

from passband.base.cgroups import cpu_quota

_state = threading.local()


def thread_count() -> int:
    """``OMP_NUM_THREADS`` where it is set, else the cores this process may use, up to its quota."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    cores = os.process_cpu_count() or 1
    return min(cores, cpu_quota() or cores)


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """``function`` of each item, in order. The pool's threads and the caller share the items.

    Each thread takes the next item when it is free, and so is woken only once. A future for each
    item would cost two wake-ups an item.
    """
    waiting = deque(enumerate(items))
    results: dict[int, Result] = {}
    if len(waiting) < 2 or getattr(_state, "is_working", False):
        return [function(item) for _, item in waiting]

    def work() -> None:
        _state.is_working = True
        try:
            while job := _next_job(waiting):
                results[job[0]] = function(job[1])
        finally:
            # After an error or an interrupt, the other threads stop too.
            waiting.clear()
            _state.is_working = False

    threads = thread_count()
    helpers = [_pool(threads).submit(work) for _ in range(min(threads, len(waiting)) - 1)]
    try:
        work()
    finally:
        wait(started := [helper for helper in helpers if not helper.cancel()])
    for helper in started:
        helper.result()
    return [results[index] for index in range(len(results))]


def _next_job[Item](waiting: deque[tuple[int, Item]]) -> tuple[int, Item] | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads - 1, "passband")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
