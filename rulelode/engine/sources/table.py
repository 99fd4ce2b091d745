"""What every source is read as."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from rulelode.engine.sources import cells
from rulelode.engine.threads import THREADED_ROWS, in_threads
from rulelode.messages import RulelodeError, listing, suggestion


@dataclass(frozen=True)
class Table:
    """Named columns that are read only when asked for.

    Polars takes a name such as `^x$` for a pattern, even in a series' own methods. So columns travel as series, and
    whatever computes on one first takes its name off.
    """

    name: str
    column_names: Sequence[str]
    fetch: Callable[[Sequence[str]], list[pl.Series]]
    stream: Callable[[Sequence[str]], Iterator[list[pl.Series]]] | None = None  # the same, some rows at a time
    is_text: bool = False  # cells come as written, and their types are still to be found
    default_target: str | None = None

    def __post_init__(self) -> None:
        if not self.column_names:
            raise RulelodeError(f"{self.name} has no columns.")
        repeated = [name for name, times in Counter(self.column_names).items() if times > 1]
        if repeated:
            raise RulelodeError(f"{self.name} has more than one column named {listing(repeated)}. Rename one.")

    def require(self, names: Iterable[str]) -> None:
        known = set(self.column_names)
        for name in names:
            if name not in known:
                hint = suggestion(name, self.column_names, f"Its columns are {listing(self.column_names)}.")
                if "," in name and {part.strip() for part in name.split(",")} <= known:
                    hint = "Repeat the option for each column."
                raise RulelodeError(f"No column {name!r} in {self.name}. {hint}")

    def read(self, names: Sequence[str], as_written: Collection[str] = ()) -> dict[str, pl.Series]:
        """The named columns. In a text file, those in `as_written` stay text and the others get a type."""
        self.require(names)
        columns = self.fetch(list(dict.fromkeys(names)))

        def interpret(column: pl.Series) -> pl.Series:
            tidy = cells.tidy(column.alias(""))
            return (tidy if column.name in as_written else cells.typed(tidy)).alias(column.name)

        if self.is_text:
            columns = list(in_threads(interpret, columns, len(columns[0]) > THREADED_ROWS))
        return {column.name: column for column in columns}

    def batches(self, names: Sequence[str]) -> Iterator[list[pl.Series]]:
        """The named columns, some rows at a time and without their names. Text stays as written."""
        self.require(names)
        for columns in self.stream(names) if self.stream else [self.fetch(names)]:
            yield [cells.tidy(column.alias("")) if self.is_text else column.alias("") for column in columns]
