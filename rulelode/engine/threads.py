"""The one thread pool. NumPy, Polars and the kernels release the GIL, so threads use every core."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TypeVar

from rulelode.messages import require_whole, setting

Task = TypeVar("Task")
Result = TypeVar("Result")

# Below this many rows, a task on one column is over before a thread has started.
THREADED_ROWS = 20_000
_PIECE_ROWS = 100_000

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_limit(threads: int | None) -> AbstractContextManager[None]:
    require_whole("threads", threads)
    return setting(_limit, threads or _limit.get())


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _limit.get() or cores or 1


def in_pieces(n_rows: int) -> list[slice]:
    """At least one slice, and enough that each one's temporary arrays stay in cache."""
    n_pieces = 1 + n_rows // _PIECE_ROWS
    return [slice(piece * n_rows // n_pieces, (piece + 1) * n_rows // n_pieces) for piece in range(n_pieces)]


def in_threads(work: Callable[[Task], Result], tasks: Sequence[Task], worthwhile: bool = True) -> Iterator[Result]:
    """Yield each task's result in order. Few tasks run ahead, so an error or Ctrl-C stops the work soon."""
    threads = min(thread_count(), len(tasks))
    if threads <= 1 or not worthwhile:
        yield from map(work, tasks)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        running: deque[Future[Result]] = deque()
        for task in tasks:
            running.append(pool.submit(work, task))
            if len(running) > 4 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
