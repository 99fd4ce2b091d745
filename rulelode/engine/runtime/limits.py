"""What one call may use."""

from collections.abc import Iterator
from contextlib import contextmanager

from rulelode.engine.runtime import memory
from rulelode.engine.runtime.threads import thread_limit


@contextmanager
def limits(threads: int | None, memory_limit: str | int | None) -> Iterator[None]:
    with thread_limit(threads), memory.memory_limit(memory_limit):
        yield
