"""A table's columns in SQL, read as `score` reads them: whatever their types, and with the run's own cleaning.

A value that the query cannot read as Python would is an error there, and never another value.
"""

import unicodedata
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from rulelode.engine.data.items.aliases import EXACT_INTEGERS, NO_NUMBER
from rulelode.engine.data.items.calendar import FIRST_MOMENT, LAST_MOMENT
from rulelode.engine.data.items.columns import Column, Item
from rulelode.engine.data.items.values import DAY
from rulelode.engine.dialects.dialects import Dialect, case
from rulelode.engine.sources import cells
from rulelode.engine.sources.notations import Notation
from rulelode.engine.sources.plan import ReadPlan
from rulelode.messages import RulelodeError, note

Values = dict[str, str]  # formulas by name. Those of one step may use the names of the steps before it.

_PADDING = "rulelode_padding"
_WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680" + "".join(map(chr, range(0x2000, 0x200B))) + "\u2028\u2029\u202f\u205f\u3000"
_DRESS = {**dict.fromkeys("$€£¥' \xa0\u202f\u2019)", ""), "(": "-", "\u2212": "-"}  # of a number
_NESTED_CALLS = 7  # SQLite's parser has a short stack


def is_read_as_number(column: Column) -> bool:
    if column.kind != "category" or column.value_type != "integer":
        return column.kind == "number" or column.value_type == "float"
    return all(abs(int(category)) < EXACT_INTEGERS for category in column.categories)


def value_name(column: Column, column_id: int, dialect: Dialect) -> str:
    return f"rulelode_{column.kind}{column_id}" if column.is_calendar else dialect.identifier(column.name)


@dataclass(frozen=True)
class Input:
    """One column of a model, with the items on it that rules test."""

    column_id: int
    column: Column
    items: Sequence[Item]
    plan: ReadPlan
    dialect: Dialect

    def steps(self) -> Iterator[Values]:
        """The last gives the value, under its `value_name`."""
        if self.column.kind == "basket":
            if self.plan.merge_case:
                raise RulelodeError(
                    f"SQL cannot apply --merge-case=True inside the lists of {self.column.name!r}. "
                    "Change their case in the table, and train again without it."
                )
            return iter([{self._name: self._source}])
        if self.column.kind == "date":
            return self._date(self._name)
        if self.column.is_calendar:
            return self._calendar()
        return self._number() if is_read_as_number(self.column) else self._category()

    def _number(self) -> Iterator[Values]:
        dialect, notation = self.dialect, self._notation
        text = f"TRIM({self._text(self._source)})"
        if self.column.kind == "category" and self.column.value_type == "float":
            typed = dialect.printed_number  # a 32-bit 0.1 is the category 0.1
        else:
            typed = f"CAST({{0}} AS {dialect.double_type})" if notation.holds == "float32" else dialect.typed_number
        is_number = dialect.is_number.format(self._source)
        is_typed = f"WHEN {is_number} THEN {typed.format(self._source, text=self._text(self._source))}"
        is_missing = f"WHEN {text} IN ({self._texts([*NO_NUMBER, *self.plan.missing_value])}) THEN NULL"
        if notation.is_formatted or notation.decimal == "comma":
            number, bare = self._own("number"), self._own("text")
            yield {number: case("", [is_typed]), bare: case("", [f"WHEN {is_number} THEN NULL", is_missing], text)}
            bare = yield from self._replaced(bare, _DRESS.items(), "bare")
            value = f"COALESCE({number}, {self._formatted(bare)})"
        else:
            value = case("", [is_typed, is_missing], self._parsed(text))
        yield from self._unless_among(dialect.without_nan.format(value), self.plan.missing_numbers, self._name)

    def _formatted(self, bare: str) -> str:
        """Its groups of digits must be whole, or 1,5 would be read as 15."""
        mark, group = (",", ".") if self._notation.decimal == "comma" else (".", ",")
        digits = f"REPLACE({bare}, '-', '')"

        def is_like(*patterns: str) -> str:
            return f"({' OR '.join(f'{digits} LIKE {self.dialect.text(pattern)}' for pattern in patterns)})"

        is_grouped = (
            f"{is_like(f'_{group}%', f'__{group}%', f'___{group}%')} "
            f"AND {is_like(f'%{group}___', f'%{group}___{mark}%')} "
            f"AND NOT {is_like('0%', '%e%', '%E%', f'%{mark}%{group}%')}"
        )
        plain = f"REPLACE(REPLACE(REPLACE({bare}, '{group}', ''), '{mark}', '.'), '%', 'e-2')"
        is_broken = f"WHEN {bare} LIKE '%{group}%' AND NOT ({is_grouped}) THEN {self._failure('a number', bare)}"
        return case("", [is_broken], self._parsed(plain))

    def _date(self, name: str) -> Iterator[Values]:
        self._note_formatted_dates()
        text = f"TRIM({self._text(self._source)})"
        moment = self.dialect.moment(self._source, text, self._failure("a date such as 2024-01-31", text))
        words = [*cells.MISSING, *cells.MISSING_NUMBER, *self.plan.missing_value]
        value = case("", [f"WHEN {text} IN ({self._texts(words)}) THEN NULL"], moment)
        yield from self._unless_among(f"CAST({value} AS {self.dialect.double_type})", self.plan.missing_moments, name)

    def _calendar(self) -> Iterator[Values]:
        """By arithmetic on microseconds, which no session's zone or first weekday can change."""
        yield from self._date(moment := self._own("moment"))
        hours, days = (f"FLOOR({moment} / {self.dialect.double(DAY / per_day)})" for per_day in (24, 1))
        number = {
            "hour": f"{hours} - 24 * {days}",
            "weekday": f"{days} + 4 - 7 * FLOOR(({days} + 3) / {self.dialect.double(7)})",
            "month": self.dialect.month.format(days=days),
        }[self.column.kind]
        first, last = map(self.dialect.double, (FIRST_MOMENT, LAST_MOMENT))
        yield {self._name: f"CASE WHEN {moment} > {first} AND {moment} < {last} THEN {number} END"}

    def _unless_among(self, value: str, missing: Sequence[float], name: str) -> Iterator[Values]:
        if not missing:
            yield {name: value}
            return
        yield {(found := self._own("value")): value}
        yield {name: f"CASE WHEN {found} NOT IN ({', '.join(map(self.dialect.cut, missing))}) THEN {found} END"}

    def _category(self) -> Iterator[Values]:
        """The category that the value stands for, where a rule names that. Any other value stays as it is."""
        dialect, cell, text = self.dialect, self._source, self.dialect.exact.format(self._text(self._source))
        if self._is_tidied or self.plan.merge_case:
            yield {(cell := self._own("cell")): self._source, _PADDING: dialect.characters(_WHITE_SPACE)}
            text = dialect.exact.format(self._text(cell))
            if self._is_tidied:
                text = dialect.trim.format(text=text, characters=_PADDING)
                if any(" " in label for label in (*self._tested.values(), *self.plan.missing_value)):
                    text = f"REPLACE({text}, {dialect.characters(chr(0xA0))}, ' ')"
            yield {self._own("text"): text}
            text = self._own("text")
        whens = [*self._when_missing(cell, text), *self._when_respelt(cell, text)]
        if self.plan.merge_case:
            keys = {form.casefold(): label for label in self._tested.values() for form in self._forms(label)}
            folded = yield from self._replaced(text, _foldings(keys), "folded")
            whens += [
                f"WHEN LOWER({folded}) = {dialect.text(key)} THEN {dialect.text(own)}" for key, own in keys.items()
            ]
        has_padding = self._is_tidied or any(label.endswith(" ") for label in self.column.categories)
        unpadded = text if has_padding else self._unpadded(text)
        otherwise = self._by_moment(cell, unpadded) if self.column.aliases.moments else unpadded
        yield {self._name: dialect.exact.format(f"({case('', whens, otherwise) if whens else otherwise})")}

    def _when_missing(self, cell: str, text: str) -> Iterator[str]:
        """Rules that only name categories treat a missing value as they do an unseen one."""
        dialect, plan = self.dialect, self.plan
        words = [form for word in plan.missing_value for form in self._forms(word)]
        is_told_apart = any(item.operator != "in" for item in self.items)
        if is_told_apart and self._is_tidied:
            words += [word for word in cells.MISSING if word not in self.column.categories]
        if is_told_apart and self.column.aliases.is_numeric:
            words += NO_NUMBER
        if words:
            yield f"WHEN {text} IN ({self._texts(words)}) THEN NULL"
        if is_told_apart or plan.missing_numbers:
            number = dialect.printed_number.format(cell, text=text)
            tests = [f"{text} IN ('nan', 'NaN')"] + [f"{number} = {dialect.cut(own)}" for own in plan.missing_numbers]
            yield f"WHEN {self._if_number(cell, ' OR '.join(tests))} THEN NULL"

    def _when_respelt(self, cell: str, text: str) -> Iterator[str]:
        """In the order of `Aliases.places`."""
        dialect, aliases, tested = self.dialect, self.column.aliases, self._tested
        unpadded = text if self._is_tidied else self._unpadded(text)

        def whens(key: str, table: Mapping[Any, int], spell: Callable[[Any], str] = dialect.text) -> Iterator[str]:
            """A row works out the key only once or twice, however many categories there are."""
            pairs = {spell(value): dialect.text(tested[place]) for value, place in table.items() if place in tested}
            if same := [value for value, label in pairs.items() if value == label]:
                yield f"WHEN {key} IN ({', '.join(same)}) THEN {key}"
            if others := {value: label for value, label in pairs.items() if value != label}:
                choices = [f"WHEN {value} THEN {label}" for value, label in others.items()]
                choice = case(key, choices) if len(others) > 1 else next(iter(others.values()))
                yield f"WHEN {key} IN ({', '.join(others)}) THEN {choice}"

        yield from whens(text, {form: place for place, own in tested.items() for form in self._forms(own)[1:]})
        if any(label.endswith(" ") for label in self.column.categories):
            yield from whens(unpadded, aliases.unpadded)
        yield from whens(f"LOWER({unpadded})", aliases.truths)
        no_zeros = dialect.trim_end.format(text=unpadded, characters="'0'")
        no_fraction = dialect.trim_end.format(text=no_zeros, characters="'.'")
        yield from whens(f"CASE WHEN {text} LIKE '%.%' THEN {no_fraction} ELSE {unpadded} END", aliases.short)
        number = f"CASE WHEN {dialect.is_number.format(cell)} THEN {dialect.printed_number.format(cell, text=text)} END"
        yield from whens(number, aliases.numbers, dialect.cut)

    def _by_moment(self, cell: str, text: str) -> str:
        """For categories that are dates or times. Text that is neither stays as it is, unless it was read as dates."""
        dialect, tested = self.dialect, self._tested
        whens = [f"WHEN {dialect.cut(at)} THEN NULL" for at in self.plan.missing_moments]
        whens += [
            f"WHEN {dialect.cut(at)} THEN {dialect.text(tested[place])}"
            for at, place in self.column.aliases.moments.items()
            if place in tested
        ]
        self._note_formatted_dates()
        otherwise = self._failure("a date such as 2024-01-31", text) if self._notation.is_date else "NULL"
        present = f"NULLIF(NULLIF({text}, ''), '?')"
        moment = f"CAST({dialect.moment(cell, present, otherwise)} AS {dialect.double_type})"
        return case(moment, whens, text) if whens else text

    def _replaced(self, text: str, pairs: Iterable[tuple[str, str]], word: str) -> Generator[Values, None, str]:
        """Steps that make the replacements. Returns the name of the result."""
        pairs = list(pairs)
        for start in range(0, len(pairs), _NESTED_CALLS):
            for old, new in pairs[start : start + _NESTED_CALLS]:
                spelt = self.dialect.text(old) if old.isprintable() else self.dialect.characters(old)
                text = f"REPLACE({text}, {spelt}, {self.dialect.text(new)})"
            yield {(name := self._own(f"{word}{start}_")): text}
            text = name
        return text

    def _parsed(self, text: str) -> str:
        return self.dialect.parsed_number.format(text=text, failure=self._failure("a number", text))

    def _failure(self, wanted: str, text: str) -> str:
        return self.dialect.failure.format(
            f"{self.dialect.text(f'write {self.column.name} as {wanted}, not ')} || {text}"
        )

    def _if_number(self, cell: str, test: str) -> str:
        """Only a CASE keeps an engine from running the test on text."""
        return f"CASE WHEN {self.dialect.is_number.format(cell)} THEN {test} END"

    def _forms(self, label: str) -> list[str]:
        """As it is, and with its accents as characters of their own, where cleaning would join them."""
        return list(dict.fromkeys([label, unicodedata.normalize("NFD", label)])) if self._is_tidied else [label]

    def _note_formatted_dates(self) -> None:
        if self._notation.is_date and self._notation.is_formatted:
            note(
                f"The query needs {self.column.name!r} as dates, or as text such as 2024-01-31. It fails on other text."
            )

    def _unpadded(self, text: str) -> str:
        return self.dialect.trim_end.format(text=text, characters="' '")

    def _text(self, value: str) -> str:
        return f"CAST({value} AS {self.dialect.text_type})"

    def _texts(self, words: Iterable[str]) -> str:
        return ", ".join(map(self.dialect.text, dict.fromkeys(words)))

    def _own(self, word: str) -> str:
        return f"rulelode_{word}{self.column_id}"

    @property
    def _name(self) -> str:
        return value_name(self.column, self.column_id, self.dialect)

    @property
    def _source(self) -> str:
        return f"source.{self.dialect.identifier(self.column.name)}"

    @property
    def _notation(self) -> Notation:
        return self.plan.notations.get(self.column.name, cells.TEXT)

    @property
    def _is_tidied(self) -> bool:
        return self.column.name in self.plan.notations and self._notation.is_cells

    @cached_property
    def _tested(self) -> dict[int, str]:
        """The categories that rules name, by their places."""
        named = {value for item in self.items for value in item.values}
        return {place: label for place, label in enumerate(self.column.categories) if label in named}


def _foldings(keys: Iterable[str]) -> list[tuple[str, str]]:
    """The letters beyond ASCII that fold into some part of the keys. LOWER knows only ASCII in some engines."""
    together = "\0".join(keys)
    return [(letter, folded) for letter, folded in _all_foldings() if folded in together]


@cache
def _all_foldings() -> list[tuple[str, str]]:
    letters = map(chr, range(0x80, 0x20000))
    return [(letter, letter.casefold()) for letter in letters if letter.casefold() != letter]
