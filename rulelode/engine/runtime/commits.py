"""The moment at which a write becomes final, and the record of it, so that an interrupted job can say what it kept."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rulelode.engine.runtime.threads import aside
from rulelode.messages import setting

UNDER_WAY = threading.Lock()  # held by a commit until it is on record
_record: ContextVar[list[str] | None] = ContextVar("commits", default=None)


def commit(finish: Callable[[], str]) -> str:
    """`finish` makes the write final, and says what it stored. Ctrl-C waits for it."""

    def recorded() -> str:
        with UNDER_WAY:
            stored = finish()
            if (record := _record.get()) is not None:
                record.append(stored)
        return stored

    return aside(recorded)


@contextmanager
def recording() -> Iterator[list[str]]:
    """What is committed inside the block. A `KeyboardInterrupt` that leaves it gets a note of that."""
    if (outer := _record.get()) is not None:
        yield outer
        return
    record: list[str] = []
    try:
        with setting(_record, record):
            yield record
    except KeyboardInterrupt as interruption:
        interruption.add_note(outcome(record))
        raise


def outcome(record: list[str]) -> str:
    """
    >>> outcome(["run 'churn'"]), outcome([])
    ("Stored run 'churn', and then stopped.", 'Interrupted. Nothing was stored or changed.')
    """
    if record:
        return f"Stored {' and '.join(record)}, and then stopped."
    return "Interrupted. Nothing was stored or changed."
