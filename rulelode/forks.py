"""Telling that this process was forked from one whose Polars had started its threads.

The threads do not survive a fork, and Polars would wait on them for ever.
"""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from rulelode.messages import RulelodeError

_POLARS_WORKER = re.compile(r"polars-\d+|async-executor.*")
_has_threads = _lost_threads = False


def require_threads() -> None:
    if _lost_threads:
        raise RulelodeError(
            "This process was forked from one that had used Polars, which cannot work after a fork. "
            "Start workers with multiprocessing.get_context('spawn'), or use threads."
        )


def _look_for_threads() -> None:
    global _has_threads
    _has_threads = "polars" in sys.modules
    with suppress(OSError):  # only Linux lists them
        names = [(task / "comm").read_text().strip() for task in Path("/proc/self/task").iterdir()]
        _has_threads = any(map(_POLARS_WORKER.fullmatch, names))


def _note_loss() -> None:
    global _lost_threads
    _lost_threads |= _has_threads


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_look_for_threads, after_in_child=_note_loss)
