"""Sharing work among threads that each run torch on one core.

No sum is ever split between threads, so the results are the same for any number of them.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch


def in_parallel[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map with no gradients, on as many threads as torch may use. Within `work`, that number is one."""

    def run(item: Item) -> Result:
        with torch.no_grad(), torch.autocast("cpu", enabled=False):  # whatever the calling thread has set
            return work(item)

    threads = torch.get_num_threads()
    return list(map(run, items) if threads == 1 else _pool(threads).map(run, items))


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    everyone = threading.Barrier(threads)

    def settle(_: int) -> None:
        torch.get_num_threads()  # a thread's first call takes the process's setting, and would undo the next
        torch.set_num_threads(1)
        everyone.wait()

    pool = ThreadPoolExecutor(threads, "encoder")
    list(pool.map(settle, range(threads)))
    torch.set_num_threads(threads)  # the last call is what later threads start with
    return pool


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
