"""The one thread pool. NumPy, Polars and the kernels release the GIL, so threads use every core."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Thread, current_thread
from typing import TypeVar

from rulelode.engine.runtime import memory
from rulelode.messages import require_whole, setting

Task = TypeVar("Task")
Result = TypeVar("Result")

# Below this many rows, a task on one column is over before a thread has started.
THREADED_ROWS = 20_000
_PIECE_ROWS = 100_000
_BYTES_PER_THREAD = 400_000_000
_WORKER = "rulelode-worker"

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_limit(threads: int | None) -> AbstractContextManager[None]:
    require_whole("threads", threads)
    return setting(_limit, threads or _limit.get())


def thread_count() -> int:
    """Each works on rows of its own, so a low memory limit allows few."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    wanted = _limit.get() or cores or 1
    return wanted if wanted <= 2 else min(wanted, max(2, int(memory.share(1) / _BYTES_PER_THREAD)))


def in_pieces(n_rows: int, most: int = _PIECE_ROWS) -> list[slice]:
    """At least one slice, and enough that each one's temporary arrays stay in cache."""
    n_pieces = 1 + n_rows // most
    return [slice(piece * n_rows // n_pieces, (piece + 1) * n_rows // n_pieces) for piece in range(n_pieces)]


def in_threads(
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    worthwhile: bool = True,
    ahead: int = 4,
    on_exit: Callable[[], None] | None = None,
) -> Iterator[Result]:
    """Each task's result in order. Few run `ahead` on each thread, so an error or Ctrl-C stops the work soon.

    Long tasks give an `on_exit` that makes them give up, and never run on the thread that must hear Ctrl-C.
    """
    threads = thread_count()
    # A task that waited on tasks of its own could leave no thread to run them.
    is_serial = (threads == 1 or len(tasks) < 2 or not worthwhile) and on_exit is None
    if is_serial or current_thread().name.startswith(_WORKER):
        yield from map(work, tasks)
        return
    pool = _pool(threads, os.getpid())
    running: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            running.append(pool.submit(copy_context().run, work, task))
            if len(running) > ahead * threads:
                yield _first_result(running)
        while running:
            yield _first_result(running)
    finally:
        _wind_up(running, on_exit)


def aside(work: Callable[[], Result], on_exit: Callable[[], None] | None = None) -> Result:
    """One call on a thread of its own, which Ctrl-C cannot break into. However this returns, the call is over.

    It takes no place in the pool, which a library's own threads may need.
    """
    future: Future[Result] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    try:
        Thread(target=copy_context().run, args=[run], name=_WORKER).start()
        return _first_result(deque([future]))
    finally:
        _wind_up([future], on_exit)


def _wind_up(futures: Iterable[Future[Result]], on_exit: Callable[[], None] | None) -> None:
    started = {future for future in futures if not (future.done() or future.cancel())}
    while started:
        if on_exit:
            on_exit()  # again and again, since a task that has only just begun may miss it
        started = wait(started, timeout=0.1).not_done


def _first_result(running: deque[Future[Result]]) -> Result:
    """In short waits: Polars makes the system restart a long one after Ctrl-C, and Python would never hear of it."""
    while not running[0].done():
        with suppress(TimeoutError):
            running[0].exception(timeout=0.1)
    return running.popleft().result()


@cache
def _pool(threads: int, _process: int) -> ThreadPoolExecutor:
    """Kept between calls, since starting threads costs more than many tasks do. A forked process gets its own."""
    return ThreadPoolExecutor(threads, _WORKER)
