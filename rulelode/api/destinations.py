"""Where a command's rows go: a file, a table, the caller, or several of these."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from rulelode.engine.runtime import memory
from rulelode.engine.runtime.temporary import TemporaryFile
from rulelode.engine.sources.reader import matching_files
from rulelode.engine.store import outputs, user_tables
from rulelode.engine.store.file import Store
from rulelode.engine.store.outputs import Output
from rulelode.messages import note
from rulelode.options.groups import Delivering

_RETURNED_SHARE = 0.2  # of the memory limit, for rows that have also been written


def input_files(*sources: Any) -> list[Path]:
    """Standard input is among them, since the shell may have opened a file as that."""
    named = (os.fspath(source) for source in sources if isinstance(source, str | os.PathLike))
    return [path for name in named for path in ([Path("/dev/stdin")] if name == "-" else matching_files(name))]


@dataclass(frozen=True)
class Destination:
    store: Store
    output: Output | None
    table: str | None
    exact: bool
    replace: bool

    @classmethod
    def checked(cls, store: Store, options: Delivering, run: Any, source: Any) -> "Destination":
        """Before the work, so that a wrong name costs no time."""
        output, into, replace = options.output, options.into, options.replace
        if into is not None:
            user_tables.check_table_name(store, into, replace, source if isinstance(source, str) else None)
        file = None if output is None else Output.checked(output, replace, [store.path, *input_files(run, source)])
        return cls(store, file, into, options.exact, replace)

    @property
    def is_given(self) -> bool:
        return self.output is not None or self.table is not None

    def deliver(
        self, frames: Iterable[pl.DataFrame], on_rows: Callable[[pl.DataFrame], None] | None = None
    ) -> pl.DataFrame:
        """Returns the rows, unless `on_rows` took them, or they were written and are too many to hold."""
        kept: list[pl.DataFrame] = []

        def passing() -> Iterator[pl.DataFrame]:
            size, is_keeping = 0.0, on_rows is None
            for number, frame in enumerate(frames):
                size += frame.estimated_size()
                if on_rows is not None:
                    on_rows(frame)
                elif not self.is_given:
                    memory.require(size, "Returning these rows", "write them with --output or --into")
                elif is_keeping and number and size > _RETURNED_SHARE * memory.limit():
                    note("The rows were written, and are too many to return as well, so the result is empty.")
                    kept[:], is_keeping = [frame.clear()], False
                if is_keeping or not kept:
                    kept.append(frame if is_keeping else frame.clear())
                yield frame

        rows: Iterable[pl.DataFrame] = passing()
        if self.output is not None and self.table is not None:
            staged = outputs.staged(rows)
            self.output.write_frames(_batches(staged), self.exact)
            rows = _batches(staged)
        if self.table is not None:
            user_tables.save_table(self.store, self.table, rows, self.replace)
        elif self.output is not None:
            self.output.write_frames(rows, self.exact)
        deque(rows, maxlen=0)
        return pl.concat(kept)


def _batches(staged: TemporaryFile) -> Iterator[pl.DataFrame]:
    rows = pl.scan_parquet(staged.path, glob=False)
    size = memory.batch_rows(len(rows.collect_schema()))
    return (
        rows.slice(start, size).collect() for start in range(0, max(1, rows.select(pl.len()).collect().item()), size)
    )
