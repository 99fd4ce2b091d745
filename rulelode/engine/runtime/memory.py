"""The memory limit. Each consumer gets a fixed share of it, and the shares that are in use together add up to less."""

import re
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache

from rulelode.messages import RulelodeError, UsageError, setting

LEAST_LIMIT = 500_000_000
DATABASE_SHARE = 0.35
_BASE = 300_000_000  # what Python and the libraries take before any row is read
_BATCH_CELLS = 10_000_000
_BYTES_PER_BATCH_CELL = 170  # a cell of text passes through DuckDB, Arrow and Polars
_ROOMY_SHARE = 0.8
_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?([kmgt])(i?)b?", re.I)
_limit: ContextVar[int | None] = ContextVar("memory_limit", default=None)


def memory_limit(size: str | int | None) -> AbstractContextManager[None]:
    limit = None if size is None else size if isinstance(size, int) else bytes_of(str(size))
    if limit is not None and limit < LEAST_LIMIT:
        raise UsageError(f"--memory-limit must be at least {spelt(LEAST_LIMIT)}, not {size!r}.")
    return setting(_limit, limit or _limit.get())


def bytes_of(size: str) -> int:
    """
    >>> bytes_of("2GB"), bytes_of("0.5 KiB")
    (2000000000, 512)
    """
    if not (found := _SIZE.fullmatch(size.strip())):
        raise UsageError(f"--memory-limit must be a size such as 2GB or 800MB, not {size!r}.")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** "_kmgt".index(found[2].lower()))


def spelt(size: float) -> str:
    return f"{size / 1e9:.1f}GB" if size >= 1e9 else f"{size / 1e6:.0f}MB"


def limit() -> int:
    return _limit.get() or _default_limit()


def share(fraction: float) -> float:
    """Of what the limit leaves for data."""
    return fraction * (limit() - _BASE)


def batch_rows(n_columns: int) -> int:
    cells = min(_BATCH_CELLS, (limit() - _BASE) // _BYTES_PER_BATCH_CELL)
    return max(1, min(cells // max(1, n_columns), cells // 10))


def fits(size: float) -> bool:
    return size <= LEAST_LIMIT / 10 or size + _BASE <= limit()


def holds(size: float) -> bool:
    """For work that can also spill: whether to keep it in memory, and still leave room for what is made of it."""
    return fits(size / _ROOMY_SHARE)


def require(size: float, what: str, remedy: str) -> None:
    """For work that cannot stream or spill: refuse before it starts."""
    if not fits(size):
        raise RulelodeError(
            f"{what} needs about {spelt(size + _BASE)} of memory, and the limit is {spelt(limit())}. "
            f"Raise --memory-limit, or {remedy}."
        )


def require_for_result(size: float, what: str) -> None:
    """A mined result is held while DuckDB, with its own share, stores it."""
    require(size / (1 - DATABASE_SHARE), f"A result of {what} or more", "raise --min-support")


@cache
def _default_limit() -> int:
    """DuckDB's own default, which is 80% of the machine's or the container's memory."""
    import duckdb

    with duckdb.connect() as connection:
        return max(LEAST_LIMIT, bytes_of(connection.sql("SELECT current_setting('memory_limit')").fetchall()[0][0]))
