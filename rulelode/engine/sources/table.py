"""What every source is read as."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, TypeVar

import polars as pl

from rulelode.engine.runtime import memory
from rulelode.engine.runtime.partitions import LocalPartitions, Partitions, peeked
from rulelode.engine.runtime.threads import THREADED_ROWS, in_threads
from rulelode.engine.sources import cells
from rulelode.engine.sources.notations import Notation
from rulelode.engine.sources.plan import ReadPlan
from rulelode.engine.sources.precedent import ColumnReader, Expected, Precedent
from rulelode.messages import RulelodeError, UsageError, folded, listing, suggestion

MAX_COLUMNS = 50_000
LIST_WIDTH = 100  # cells that a row with a list counts for
Answer = TypeVar("Answer")
Batch = Mapping[str, pl.Series]
Stream = Callable[[Sequence[str], int | None], Iterator[list[pl.Series]]]
_WRITTEN = "\0"
_FLOAT32 = Notation("float32")


def written(name: str) -> str:
    """Asks for a column's cells as they are, beside any reading of it."""
    return _WRITTEN + name


def unmarked(name: str) -> str:
    return name.removeprefix(_WRITTEN)


@dataclass(frozen=True)
class Table:
    """Named columns that are read only when asked for.

    Polars takes a name such as `^x$` for a pattern, even in a series' own methods. So columns travel as series, and
    whatever computes on one first takes its name off.
    """

    name: str
    column_names: Sequence[str]
    stream: Stream  # gives columns, in at least one batch of about so many rows; None asks for as few as can be
    typing: cells.Typing | None = None  # for cells that come as written, whose types are still to be found
    typed: Collection[str] = ()  # columns that need no `typing`
    categories: Collection[str] = ()  # columns that the source declares to be
    default_target: str | None = None
    default_weight: str | None = None
    plan: ReadPlan = field(default_factory=ReadPlan)
    precedent: Precedent | None = None
    notations: dict[str, Notation] = field(default_factory=dict)  # filled in as columns are read
    least_width: int = 1  # cells that a row counts for in a batch, where a column may hold lists
    is_remote: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_width(self.name, len(self.column_names))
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
            if "," in name and all(self.has(part) for part in name.split(",")):
                hint = "Repeat the option for each column."
            elif self.column_names[-1] == f"column{len(self.column_names) - 1}":
                hint = f"Name its columns with --columns, or use one of column0 to {self.column_names[-1]}."
            elif len(self.column_names) == 1 and folded(name) in folded(self.column_names[0]).split():
                hint = f"Its one column is {self.column_names[0]!r}. If spaces part the cells, add --separator=' '."
            raise RulelodeError(f"No column {name!r} in {self.name}. {hint}")
        return matching[0]

    def find_all(self, names: Iterable[str]) -> list[str]:
        return [self.find(name) for name in names]

    def has(self, name: str) -> bool:
        return folded(name) in self._by_folded

    def is_cells(self, name: str) -> bool:
        """Whether the column comes as a text file's cells."""
        return self.typing is not None and name not in self.typed

    def worked_out(self) -> ReadPlan:
        """The plan, with the notations of the columns that have been read."""
        return replace(self.plan, notations=dict(self.notations))

    def read(self, names: Sequence[str], as_written: Collection[str] = ()) -> dict[str, pl.Series]:
        """The named columns, whole. In a text file, those in `as_written` stay text and the others get a type."""
        return next(self._batches(names, as_written, None))

    def batches(
        self, names: Sequence[str], as_written: Collection[str] = (), size: int | None = None
    ) -> Iterator[dict[str, pl.Series]]:
        """The same, in batches that suit the memory limit. There is always one."""
        return self._batches(names, as_written, size or self.batch_rows(names))

    def batch_rows(self, names: Sequence[str]) -> int:
        return memory.batch_rows(max(len(set(names)), self.least_width))

    def map(
        self, names: Sequence[str], question: Callable[[Batch], Answer], as_written: Collection[str] = ()
    ) -> Iterator[Answer]:
        """Each batch's answer, in order. The question goes to where the rows are."""
        return map(question, self.batches(names, as_written))

    def parts(
        self,
        names: Sequence[str],
        make: Callable[[Batch], Any],
        outline: Callable[[Any], Answer],
        as_written: Collection[str] = (),
    ) -> tuple[Partitions, Iterable[Answer]]:
        """What is made of each batch, kept where the rows are, and an outline of each."""
        parts = LocalPartitions(self.map(names, make, as_written))
        return parts, parts.map(outline)

    def renamed(self, names: Sequence[str]) -> "Table":
        own = dict(zip(names, self.column_names, strict=True))
        stream = self.stream
        return replace(
            self,
            column_names=names,
            stream=lambda wanted, size: stream([own[name] for name in wanted], size),
            typed=[name for name in names if own[name] in self.typed],
            categories=[name for name in names if own[name] in self.categories],
        )

    @cached_property
    def _known(self) -> set[str]:
        return set(self.column_names)

    @cached_property
    def _by_folded(self) -> dict[str, list[str]]:
        spellings = defaultdict(list)
        for name in self.column_names:
            spellings[folded(name)].append(name)
        return dict(spellings)

    def _batches(
        self, names: Sequence[str], as_written: Collection[str], size: int | None
    ) -> Iterator[dict[str, pl.Series]]:
        asked = {name: self.find(unmarked(name)) for name in names}
        own = list(dict.fromkeys(asked.values()))
        read = [name for name in asked if not name.startswith(_WRITTEN)]
        readers = self._column_readers({asked[name] for name in read})
        if not self.precedent and (both := [name for name in read if name in as_written and asked[name] in readers]):
            raise UsageError(f"{both[0]!r} is read as categories or ids here, so it cannot be --numeric too.")
        as_cells = {asked[name] for name in read if self.is_cells(asked[name])}.difference(readers)
        typed = {asked[name] for name in read if name not in as_written}.intersection(as_cells)
        typed.difference_update(self.categories)
        stream = _evened(self.stream(own, size), size)
        known = dict.fromkeys(as_cells - typed, cells.TEXT)
        if typed:
            only, stream = peeked(stream)
            is_whole = only is not None
            del only
            if not is_whole:
                known |= self._notations_of(own, typed, stream)
                stream = _evened(self.stream(own, size), size)
        unsettled = [name for name in own if name not in readers]
        merged = self._merged_spellings(unsettled, size) if self.plan.merge_case and unsettled else {}

        def interpret(wanted: tuple[str, pl.Series]) -> pl.Series:
            (asked_as, column), name = wanted, asked[wanted[0]]
            if asked_as.startswith(_WRITTEN):
                return column.alias(name)
            notation = _FLOAT32 if column.dtype == pl.Float32 else None
            if name in readers and cells.is_text(column):
                column, notation = readers[name].read(column.alias("")), readers[name].notation
            elif self.typing is not None and name in as_cells:
                column, notation = self.typing.read(name, column.alias(""), known.get(name))
            if notation is not None:
                self.notations[name] = notation
            if self.plan.missing_value:
                column = cells.without_missing(column.alias(""), self.plan)
            if merged.get(name):
                column = cells.on_text(column.alias(""), lambda texts: texts.replace(merged[name]))
            return column if column.name == asked_as else column.alias(asked_as)

        places = {name: place for place, name in enumerate(own)}
        for columns in stream:
            is_long = self.typing is not None and len(columns[0]) > THREADED_ROWS
            columns = list(
                in_threads(interpret, [(name, columns[places[its]]) for name, its in asked.items()], is_long)
            )
            yield dict(zip(asked, columns, strict=True))

    def _column_readers(self, names: Iterable[str]) -> dict[str, ColumnReader]:
        """For the columns whose kind is settled, by an earlier run or by --numeric."""
        numeric = dict.fromkeys(self.find_all(filter(self.has, self.plan.numeric)), Expected("number"))
        return {
            name: ColumnReader(name, expected, self.plan, self.typing if self.is_cells(name) else None)
            for name in names
            if (expected := (self.precedent and self.precedent.of(name)) or numeric.get(name))
        }

    def _notations_of(
        self, names: Sequence[str], typed: Collection[str], stream: Iterator[list[pl.Series]]
    ) -> dict[str, Notation]:
        """A first pass, for a file that comes in several batches."""
        typing = self.typing
        evidence = dict.fromkeys(
            (name for name in names if name in typed), pl.DataFrame(schema={"text": pl.String, "count": pl.Int64})
        )
        assert typing is not None

        def add(named: tuple[str, pl.Series]) -> None:
            counts = named[1].alias("text").value_counts().cast({"count": pl.Int64})
            counts = counts.with_columns(text=typing.tidy(counts["text"])).drop_nulls()
            evidence[named[0]] = typing.sample_values(pl.concat([evidence[named[0]], counts]))

        for columns in stream:
            list(in_threads(add, [named for named in zip(names, columns, strict=True) if named[0] in typed]))
        return {name: typing.notation(name, counts) for name, counts in evidence.items()}

    def _merged_spellings(self, names: Sequence[str], size: int | None) -> dict[str, dict[str, str]]:
        """For each column, the values that give way to a commoner one that differs only in case."""
        counts: dict[str, Counter[str]] = {name: Counter() for name in names}
        for columns in self.stream(names, size):
            for name, column in zip(names, columns, strict=True):
                if cells.is_text(column):
                    texts = (column.alias("").explode() if column.dtype == pl.List else column.alias("")).cast(
                        pl.String
                    )
                    texts = self.typing.tidy(texts) if self.typing and self.is_cells(name) else texts
                    counts[name].update(dict(texts.drop_nulls().value_counts().rows()))
        merged, known = {}, self.precedent.known_items if self.precedent else ()
        for name, found in counts.items():
            for word in self.plan.missing_value:  # or its other spellings would become it
                found.pop(word, None)
            ranked = [*sorted(found, key=lambda text: (found[text], text)), *sorted(known)]
            kept = {text.casefold(): text for text in ranked}
            merged[name] = {
                text: kept[text.casefold()] for text in found if text not in known and kept[text.casefold()] != text
            }
        return merged


def check_width(name: str, n_columns: int) -> None:
    if not n_columns:
        raise RulelodeError(f"{name} has no columns.")
    if n_columns > MAX_COLUMNS:
        raise RulelodeError(
            f"{name} has {n_columns:,} columns, and a table can have at most {MAX_COLUMNS:,}. "
            "For that many items, use a row for each basket and item, or a sparse matrix."
        )


def require_same_columns(names: Mapping[str, Sequence[str]]) -> None:
    """From each source's columns, whose order and case may differ."""
    (first, expected), *others = names.items()
    for source, own in others:
        if list(own) != list(expected) and (keys := set(map(folded, own)) ^ set(map(folded, expected))):
            differing = [name for name in (*expected, *own) if folded(name) in keys]
            raise RulelodeError(f"{source} and {first} differ in the columns {listing(differing)}.")


def joined(name: str, tables: Sequence[Table]) -> Table:
    """One after another. They must have the same columns, in any order and case."""
    first = tables[0]
    require_same_columns({table.name: table.column_names for table in tables})

    def stream(names: Sequence[str], size: int | None) -> Iterator[list[pl.Series]]:
        for table in tables:
            yield from table.stream(table.find_all(names), size)

    return replace(first, name=name, stream=stream)


def with_constants(table: Table, constants: Mapping[str, str | None]) -> Table:
    """With further columns of cells, each the same in every row."""

    def stream(names: Sequence[str], size: int | None) -> Iterator[list[pl.Series]]:
        own = [name for name in names if name not in constants] or [table.column_names[0]]
        for columns in table.stream(own, size):
            found = dict(zip(own, columns, strict=True))
            yield [
                pl.repeat(constants[name], len(columns[0]), dtype=pl.String, eager=True)
                if name in constants
                else found[name]
                for name in names
            ]

    return replace(table, column_names=[*table.column_names, *constants], stream=stream)


def _evened(batches: Iterator[list[pl.Series]], size: int | None) -> Iterator[list[pl.Series]]:
    """Short batches put together, and long ones cut."""
    waiting: list[list[pl.Series]] = []
    is_first = True
    for batch in chain(batches, [None]):
        waiting += [] if batch is None else [batch]
        n_rows = sum(len(columns[0]) for columns in waiting)
        if batch is None and not (n_rows or is_first):
            return
        if batch is None or (size is not None and n_rows + len(batch[0]) > size):
            whole = waiting[0] if len(waiting) == 1 else list(map(_concatenated, zip(*waiting, strict=True)))
            waiting, is_first, batch = [], False, None
            if size is None or n_rows <= size:
                yield whole
            else:
                yield from (
                    [column.slice(start, size) for column in map(_nameless, whole)] for start in range(0, n_rows, size)
                )
            del whole


def _concatenated(pieces: Sequence[pl.Series]) -> pl.Series:
    """One file may have whole numbers where the next has fractions."""
    return pl.concat((piece.to_frame("piece") for piece in pieces), how="vertical_relaxed").to_series()


def _nameless(column: pl.Series) -> pl.Series:
    return column.alias("")
