"""Which engine counts a job. Every engine gives the same result."""

import os
from dataclasses import dataclass, field
from typing import Any

_SMALL_CELLS = 100_000  # rows times columns, or a basket's items summed over the baskets
_SQL_CANDIDATES = 30_000  # that DuckDB counts in about the time that the kernels take to load
_PER_LEVEL = 1_500  # candidates that a level's statements cost as much as


class Outgrown(Exception):
    """The job is too large for the way in which it was begun."""


@dataclass
class EngineChoice:
    """One job's. With an allowance, it is counted in SQL for as long as that lasts."""

    allowance: int = 0
    engine: str = "bitmap"  # the one that counted last
    statements: list[str] = field(default_factory=list)  # that the sql engine ran

    @classmethod
    def for_run(cls, source: Any, engine: str) -> "EngineChoice":
        """Under `auto`, a run from a file or a table starts in SQL. Data that is in memory is counted there."""
        return cls(_SQL_CANDIDATES if engine == "auto" and isinstance(source, str | os.PathLike) else 0)

    def may_try_sql(self, n_cells: int) -> bool:
        self.engine = "bitmap"
        return self.allowance > 0 and n_cells <= _SMALL_CELLS

    def spend(self, n_candidates: int) -> None:
        """Before the sql engine counts a level. There is no allowance where that engine was asked for."""
        self.engine = "sql"
        if self.allowance > 0:
            self.allowance -= n_candidates + _PER_LEVEL
            if self.allowance <= 0:
                self.engine = "bitmap"
                raise Outgrown
