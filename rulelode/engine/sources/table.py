"""What every source is read as."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from rulelode.engine import memory
from rulelode.engine.parts import LocalParts
from rulelode.engine.sources import cells
from rulelode.engine.threads import THREADED_ROWS, in_threads
from rulelode.messages import RulelodeError, folded, listing, suggestion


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

    def find(self, name: str) -> str:
        """The column of that name, whatever its case or padding."""
        if name in self._known:
            return name
        matching = self._by_folded.get(folded(name), [])
        if len(matching) > 1:
            raise RulelodeError(
                f"{name!r} could mean {listing(matching)} in {self.name}. Spell it exactly, or rename one."
            )
        if not matching:
            hint = suggestion(name, self.column_names, f"Its columns are {listing(self.column_names)}.")
            if "," in name and {part.strip() for part in name.split(",")} <= self._known:
                hint = "Repeat the option for each column."
            raise RulelodeError(f"No column {name!r} in {self.name}. {hint}")
        return matching[0]

    def find_all(self, names: Iterable[str]) -> list[str]:
        return [self.find(name) for name in names]

    def has(self, name: str) -> bool:
        return folded(name) in self._by_folded

    @cached_property
    def _known(self) -> set[str]:
        return set(self.column_names)

    @cached_property
    def _by_folded(self) -> dict[str, list[str]]:
        spellings = defaultdict(list)
        for name in self.column_names:
            spellings[folded(name)].append(name)
        return dict(spellings)

    def parts(self, names, make, as_written=(), inputs=()):
        return LocalParts(self.ask(names, make, as_written, inputs))

    def ask(self, names, question, as_written=(), inputs=()):
        whole = self.read(names, as_written)
        for name in inputs:
            if self.is_text and name not in as_written:
                cells.refuse_unread_numbers(whole[name])
        step, n_rows = memory.batch_rows(len(names)), len(whole[names[0]])
        for start in range(0, max(1, n_rows), step):
            yield question(
                {name: column[start : start + step] for name, column in whole.items()} if step < n_rows else whole
            )

    def read(self, names: Sequence[str], as_written: Collection[str] = ()) -> dict[str, pl.Series]:
        """The named columns. In a text file, those in `as_written` stay text and the others get a type."""
        self.find_all(names)
        names = list(dict.fromkeys(names))
        columns = [column.alias(name) for column, name in zip(self.fetch(self.find_all(names)), names)]

        def interpret(column: pl.Series) -> pl.Series:
            tidy = cells.tidy(column.alias(""))
            return (tidy if column.name in as_written else cells.typed(tidy)).alias(column.name)

        if self.is_text:
            columns = list(in_threads(interpret, columns, len(columns[0]) > THREADED_ROWS))
        return {column.name: column for column in columns}

    def batches(self, names, as_written=()):
        return self.ask(names, lambda series: series, as_written)
