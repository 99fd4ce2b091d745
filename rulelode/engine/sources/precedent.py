"""Reading new data as an earlier run read its own source.

What a cell means depends on that cell and the run, so other rows never turn one reading of it into another. They can
only show that the run's reading would be wrong, which is an error, or settle a cell that alone would be refused.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Literal

import polars as pl

from rulelode.engine.sources import cells, notations
from rulelode.engine.sources.notations import DATE_ORDERS, MARKS, Notation
from rulelode.engine.sources.plan import ReadPlan
from rulelode.messages import RulelodeError, folded

Parse = Callable[[pl.Series, str], pl.Series]  # texts, in one of two ways


@dataclass(frozen=True)
class Expected:
    """What a run takes a column to hold."""

    kind: Literal["number", "date", "category"]
    notation: Notation | None = None  # that it had then
    categories: Sequence[str] = ()


@dataclass(frozen=True)
class Precedent:
    plan: ReadPlan
    columns: Mapping[str, Expected] = field(default_factory=dict)
    items: Iterable[str] = ()  # of a run mined from baskets, which may now be in any column

    def joined_to(self, options: ReadPlan) -> ReadPlan:
        """What values mean carries over. Where the cells are depends on the file."""
        return replace(
            options,
            missing_value=list(dict.fromkeys([*options.missing_value, *self.plan.missing_value])),
            merge_case=options.merge_case or self.plan.merge_case,
        )

    def of(self, name: str) -> Expected | None:
        return self.columns.get(name) or self._by_folded.get(folded(name))

    @cached_property
    def known_items(self) -> frozenset[str]:
        return frozenset(self.items)

    @cached_property
    def _by_folded(self) -> dict[str, Expected]:
        return {folded(name): expected for name, expected in self.columns.items()}


def mark_for(name: str, plan: ReadPlan, precedent: Precedent | None) -> str | None:
    """The decimal mark that a column's text will be read with, if settled. Real numbers among text must get it too."""
    expected = precedent and precedent.of(name)
    if plan.decimal or not expected:
        return plan.decimal
    return (expected.notation and expected.notation.decimal) or "point"


class ColumnReader:
    """Reads a column's batches as what is expected. `typing` is its file's, if the column is cells of text."""

    def __init__(self, name: str, expected: Expected, plan: ReadPlan, typing: cells.Typing | None) -> None:
        self._name, self._expected, self._plan, self._typing = name, expected, plan, typing
        self.notation = expected.notation or (cells.TEXT if typing else None)
        self._needs_second_way = False
        self._unclear: str | None = None  # a value that reads differently in the two ways
        self._shown: set[str] = set()  # ways that the source has given signs of

    def read(self, column: pl.Series) -> pl.Series:
        if not cells.is_text(column):
            return column
        if self._expected.kind == "category":
            is_as_stored = self.notation is None and not self._plan.merge_case
            return column if is_as_stored else cells.on_text(column, self._categories)
        return column if column.dtype.is_nested() else cells.on_text(column, self._measurements)

    def _measurements(self, texts: pl.Series) -> pl.Series:
        texts = cells.without(cells.trimmed(texts), [*cells.MISSING, *cells.MISSING_NUMBER, *self._plan.missing_value])
        values = self._dates(texts) if self._expected.kind == "date" else self._numbers(texts)
        if values.count() < texts.count():
            stray = texts.filter(values.is_null()).drop_nulls()[0]
            raise RulelodeError(
                f"Column {self._name!r} must hold {self._expected.kind}s, but has the value {stray!r}. "
                f"{cells.stray_remedy(stray)}."
            )
        return values

    def _categories(self, texts: pl.Series) -> pl.Series:
        """As the run spells them."""
        notation, known = self.notation, self._expected.categories
        is_cells = notation is not None and notation.is_cells
        if is_cells:  # a frame or an ARFF file can have the category ?
            texts = cells.without(cells.trimmed(texts), ["", *({"?"} - self._spellings.keys())])
        texts = cells.without(texts, self._plan.missing_value)
        if notation is not None and (notation.is_number or notation.is_date):
            values = self._dates(texts) if notation.is_date else self._numbers(texts)
            labels = cells.without_missing(values, self._plan).cast(pl.String)
            is_exact = texts.str.contains(r"^-?\d{16,}$")  # a double would round it
            return pl.select(pl.when(values.is_null() | is_exact).then(texts).otherwise(labels)).to_series()
        if not (is_cells or self._plan.merge_case):
            return texts
        unseen = texts.filter(~texts.is_in(pl.Series(known, dtype=pl.String).implode())).drop_nulls().unique()
        respelt = {text: self._spellings[key] for text in unseen if (key := self._key(text)) in self._spellings}
        return texts.replace(respelt) if respelt else texts

    @cached_property
    def _spellings(self) -> dict[str, str]:
        known = pl.Series(sorted(self._expected.categories), dtype=pl.String)
        return dict(zip(map(self._key, cells.trimmed(known) if self._typing else known), known, strict=True))

    def _key(self, text: str) -> str:
        return text.casefold() if self._plan.merge_case else text

    def _dates(self, texts: pl.Series) -> pl.Series:
        if stated := self._plan.stated_order:
            return notations.moments(texts, stated)
        known = self.notation and self.notation.date_order
        ways = [known, "day-first"] if known and known != "day-first" else DATE_ORDERS
        values = self._either_way(texts, notations.moments, ways, r"^\d\d?[-/.]")
        if self._unclear and not known and (order := self._shown_way(texts, notations.moments, ways)):
            return notations.moments(texts, order)
        if self._unclear and (self._needs_second_way or not known):
            raise cells.unclear_date(self._name, self._unclear)
        return values

    def _numbers(self, texts: pl.Series) -> pl.Series:
        if stated := self._plan.decimal:
            values = notations.numbers(texts, stated)
        else:
            known = self._expected.notation and self._expected.notation.decimal
            ways = MARKS[::-1] if known == "comma" else MARKS
            values = self._either_way(texts, notations.numbers, ways, r"[.,]\d{3}(\D|$)")
            is_open = self._unclear and not (known or self._alone_has_point(self._unclear))
            if is_open and (mark := self._shown_way(texts, notations.numbers, ways)):
                values = notations.numbers(texts, mark)
            elif self._unclear and (is_open or self._needs_second_way or (not known and self._usual(ways) == "comma")):
                raise cells.unclear_number(self._name, self._unclear)
        if self._expected.notation is None:
            was_formatted = self.notation is not None and self.notation.is_formatted
            is_formatted = was_formatted or notations.plain_numbers(texts).count() < values.count()
            self.notation = Notation(
                "float", stated or ("comma" if self._needs_second_way else None), None, is_formatted
            )
        return values

    def _alone_has_point(self, text: str) -> bool:
        """Where the run never saw a decimal mark, whether a value such as 1.125 needs no other rows to be read."""
        separator = self._typing and self._typing.plan.separator
        return cells.mark_in([text], separator or "") == "point"

    def _usual(self, ways: Sequence[str]) -> str | None:
        """The way that the file's other columns suggest."""
        if self._typing is None:
            return None
        return self._typing.usual_mark() if ways[0] in MARKS else self._typing.usual_order()

    def _shown_way(self, texts: pl.Series, parse: Parse, ways: Sequence[str]) -> str | None:
        """The way that some value needs, if none needs the other."""
        first, second = (parse(texts, way).is_not_null() for way in ways)
        self._shown |= set(compress(ways, [(first & ~second).any(), self._needs_second_way]))
        if not self._shown and self._typing and self._typing.plan.separator and (usual := self._usual(ways)):
            self._shown.add(usual)
        return next(iter(self._shown)) if len(self._shown) == 1 else None

    def _either_way(self, texts: pl.Series, parse: Parse, ways: Sequence[str], doubtful: str) -> pl.Series:
        """In the first way, and where that fails in the second. Only `doubtful` texts can differ between the two."""
        values = parse(texts, ways[0])
        if (is_doubtful := texts.str.contains(doubtful)).any():
            own = texts.filter(is_doubtful)
            if len(unclear := own.filter(values.filter(is_doubtful) != parse(own, ways[1]))):
                self._unclear = unclear[unclear.str.contains(",", literal=True).arg_max() or 0]
        if (n_read := values.count()) < texts.count():
            values = values.fill_null(parse(texts, ways[1]))
            self._needs_second_way |= values.count() > n_read
        return values
