"""What the cells of a text file mean. A column's type comes from all of it, never from a sample."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from rulelode.engine.sources import notations
from rulelode.engine.sources.dialect import DATE_ORDERS, Dialect
from rulelode.messages import RulelodeError, counted, listing, note

MISSING = ["", "?"]
MISSING_NUMBER = ["NA", "N/A", "null", "NULL"]  # elsewhere these are real categories
Reader = Callable[[pl.Series], pl.Series]

_MARKS = ("point", "comma")
_BYTE = r"(1?\d?\d|2[0-4]\d|25[0-5])"
_CODE = rf"^([+-]?0\d|\+\d{{10,}}$|({_BYTE}\.){{3}}{_BYTE}$)"  # 007, a telephone number or a network address
_CURRENCIES = "$€£¥"
_THREE_PAIRS = r"^\d\d-\d\d-\d\d$"
_WITH_UNIT = r"^[+-]?\d[\d.,]*( ?[^\d\s.,-][^\d]{0,5})$"
_FEW_VALUES = 10  # 1, 2, 3 and "more" are categories
_MOST_WITNESSES = 500
_FEW_WORDS = 5
_FEW_CELLS = 0.1


@dataclass(frozen=True)
class Typing:
    """Chooses how to read each column of one file."""

    dialect: Dialect
    usual_mark: Callable[[], str | None] = lambda: "point"  # what the file as a whole suggests for 1.234 or 1,234
    usual_order: Callable[[], str | None] = lambda: None  # and for 01/02/2024

    def tidy(self, texts: pl.Series, missing: Sequence[str] = ("?",)) -> pl.Series:
        """Without padding, with one form for each accented letter, and with empty cells and `?` missing."""
        texts = texts.str.strip_chars()
        if texts.str.len_bytes().sum() != texts.str.len_chars().sum():
            texts = texts.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)
        return without(texts, ["", *missing, *self.dialect.missing_value])

    def read(self, name: str, column: pl.Series, as_written: bool) -> pl.Series:
        """A whole column."""
        is_repetitive = len(column) > 2_000 and column[:2_000].n_unique() < 1_000
        table = column.alias("text").value_counts() if is_repetitive else column.to_frame("text").with_columns(count=1)
        texts = self.tidy(table["text"].alias(""))
        reader = None if as_written else self.reader(name, table.with_columns(text=texts))
        values = reader(texts) if reader else texts
        if not is_repetitive:
            return values
        return column if not reader and values.equals(table["text"]) else column.replace_strict(table["text"], values)

    def witnesses(self, counts: pl.DataFrame) -> pl.DataFrame:
        """A few of each sort of value, with which `reader` decides as it would with all: `text` and `count`."""
        counts = counts.group_by("text").sum()
        if counts.height <= _MOST_WITNESSES:
            return counts
        # Plain numbers of one shape read alike, which spares most of them the slow tests.
        texts = counts["text"]
        is_plain = texts.str.contains(r"^-?(0|[1-9]\d{0,14})(\.\d+)?$")
        shape = [
            texts.str.len_bytes(),
            texts.str.find(".", literal=True),
            texts.str.head(1),
            texts.str.starts_with("-0"),
        ]
        counts = _few_of_each(counts, [texts.set(is_plain, None), *shape, notations.plain_numbers(texts) % 1 == 0])
        texts = counts["text"]
        tests = [texts.str.contains(pattern) for pattern in (_CODE, r"^\d+$", _WITH_UNIT, ":")]
        tests += [texts.str.extract(f"([{_CURRENCIES}])")]
        tests += [texts.is_in(MISSING_NUMBER), texts.cast(pl.Int64, strict=False).is_null()]
        first, second = (notations.numbers(texts, mark) for mark in _MARKS)
        tests += [first.is_null(), second.is_null(), first == second, first % 1 == 0, second % 1 == 0]
        if texts.str.contains(notations.LIKE_A_DATE).any():
            first, second = (notations.moments(texts, order) for order in DATE_ORDERS)
            tests += [first.is_null(), second.is_null(), first == second, first == first.dt.truncate("1d")]
        return _few_of_each(counts, tests)

    def reader(self, name: str, counts: pl.DataFrame) -> Reader | None:
        """None for categories. `counts` has tidy values in `text`, and their cells in `count`."""
        counts = counts.filter(~pl.col("text").is_in(MISSING_NUMBER))
        texts = counts["text"]
        if not texts.str.contains(r"\d").any():
            return None
        is_dates = 2 * texts.str.contains(notations.LIKE_A_DATE).sum() > len(texts)
        if is_dates and notations.numbers(texts[:1], "comma").count():  # 1.23.456 is no date, but 1.234.567 is a number
            is_dates = False
        choices = [self.dialect.date_order] if is_dates else [self.dialect.decimal]
        choices = choices if choices[0] else list(DATE_ORDERS if is_dates else _MARKS)
        parse = notations.moments if is_dates else notations.numbers
        readings = {}
        for choice in map(str, choices):
            readings[choice] = parse(texts, choice)
            if not (is_dates or readings[choice].has_nulls() or _may_be_grouped(texts)):
                break
        best = min(readings, key=lambda choice: readings[choice].null_count())
        if not is_dates and _are_codes(name, counts, readings[best]):
            return None
        if is_dates and all(each.has_nulls() for each in readings.values()) and len(readings) > 1:
            day_first, month_first = (texts.filter(each.is_null()) for each in reversed(readings.values()))
            if not day_first.is_in(month_first.implode()).any():
                raise RulelodeError(
                    f"Column {name!r} has dates with the day first, such as {day_first[0]!r}, and with the month "
                    f"first, such as {month_first[0]!r}. Write them all one way."
                )
        if readings[best].has_nulls():
            _check_strays(name, counts, readings[best], "dates" if is_dates else "numbers")
            return None
        best = self._unmistakable(name, texts, {way: each for way, each in readings.items() if not each.has_nulls()})
        values = readings[best]
        if is_dates:
            if not self.dialect.date_order and texts.str.contains(_THREE_PAIRS).all():
                first = texts.arg_sort()[0]
                note(
                    f"In column {name!r}, {texts[first]!r} was read as the date {values[first]:%Y-%m-%d}. "
                    "If the year comes "
                    f"first, write it in full; for codes, add --categorical {name}."
                )
            return partial(_read_moments, order=best, is_day=(values == values.dt.truncate("1d")).all())
        if not texts.cast(pl.Int64, strict=False).has_nulls():
            return _read_integers
        if len(signs := texts.str.extract(f"([{_CURRENCIES}])").drop_nulls().unique().sort()) > 1:
            raise RulelodeError(
                f"Column {name!r} mixes the currencies {listing(signs.to_list())}. "
                f"Convert them to one, or add --categorical {name}."
            )
        if texts.str.contains(r"^\d+$").all():  # an id, whose digits a double would round
            return None
        is_whole = (
            not texts.str.contains(r"[.eE]" if best == "point" else "[,eE]").any()
            and ((values % 1 == 0) & (values.abs() < 2**53)).all()
        )
        return partial(_read_numbers, mark=best, is_whole=is_whole)

    def _unmistakable(self, name: str, texts: pl.Series, readings: dict[str, pl.Series]) -> str:
        way, first = next(iter(readings.items()))
        _, second = next(reversed(readings.items()))
        if len(readings) == 1 or not len(differing := texts.filter(first != second)):
            return way
        if way in DATE_ORDERS:
            if order := self.usual_order():
                return order
            raise RulelodeError(
                f"In column {name!r}, day and month cannot be told apart, as in {differing[0]!r}. "
                "Add --date-order day-first or --date-order month-first."
            )
        if (mark := self.usual_mark()) is None:
            raise RulelodeError(
                f"In column {name!r}, {differing[0]!r} could have decimals or thousands. "
                "Add --decimal point or --decimal comma."
            )
        return mark


def mark_in(cells: Iterable[str], separator: str) -> str | None:
    """The decimal mark that some cells show beyond doubt, or else that is usual with their separator."""
    texts = pl.Series(list(cells), dtype=pl.String).str.strip_chars()
    point, comma = (notations.numbers(texts, mark).is_not_null() for mark in _MARKS)
    if (votes := int((point & ~comma).sum()) - int((comma & ~point).sum())) != 0:
        return "point" if votes > 0 else "comma"
    has_commas = texts.filter(point).str.contains(",", literal=True).any()
    return "point" if separator == "," or (separator != ";" and not has_commas) else None


def order_in(cells: Iterable[str]) -> str | None:
    """The order of day and month that some cells show beyond doubt, and none contradicts."""
    texts = pl.Series(list(cells), dtype=pl.String).str.strip_chars()
    day_first, month_first = (notations.moments(texts, order).is_not_null() for order in DATE_ORDERS)
    shown = (day_first & ~month_first).any(), (month_first & ~day_first).any()
    return DATE_ORDERS[shown.index(True)] if sum(shown) == 1 else None


def without(column: pl.Series, words: Sequence[str]) -> pl.Series:
    found = column.is_in(list(words)).fill_null(False)
    return column.set(found, None) if found.any() else column


def _few_of_each(counts: pl.DataFrame, tests: Sequence[pl.Series]) -> pl.DataFrame:
    """Of the values on which the tests agree, the first few. One of them counts for all."""
    sorts = counts.group_by(test.alias(str(number)) for number, test in enumerate(tests))
    few = sorts.agg(pl.col("text").bottom_k(2 * _FEW_VALUES), pl.sum("count")).with_row_index().explode("text")
    return few.select("text", count=pl.col("count") * pl.col("index").is_first_distinct())


def _may_be_grouped(texts: pl.Series) -> bool:
    """Numbers with a point also read with a comma only if every point has three digits after it."""
    return not texts[:100].str.contains(r"\.(\d{0,2}|\d{4,})$").any() and texts.str.contains(r"[.,]").any()


def _are_codes(name: str, counts: pl.DataFrame, values: pl.Series) -> bool:
    codes = counts.filter(values.is_not_null() & counts["text"].str.contains(_CODE))
    if (
        codes.height
        and (values % 1 != 0).any()
        and int(codes["count"].sum()) <= _FEW_CELLS * int(counts["count"].sum())
    ):
        note(
            f"Column {name!r} was read as categories, since {codes['text'].min()!r} looks like a code. "
            f"If it is a number, correct it. --categorical {name} keeps it so."
        )
    return bool(codes.height)


def _check_strays(name: str, counts: pl.DataFrame, values: pl.Series, kind: str) -> None:
    """A typing slip must not turn a column of measurements into hundreds of categories."""
    fitting = counts.filter(values.is_not_null())
    strays = counts.filter(values.is_null())
    n_fitting = int(fitting["count"].sum())
    n_strays = int(strays["count"].sum())
    example = strays["text"].min()
    is_mostly_unknown = strays["text"].n_unique() == 1 and fitting["text"].n_unique() > _FEW_VALUES
    if n_fitting <= n_strays and not is_mostly_unknown:
        units = strays["text"].str.extract(_WITH_UNIT)
        is_measured = strays["text"].n_unique() > _FEW_VALUES or strays["text"].str.contains(r"\d[.,]\d").any()
        if not units.has_nulls() and units.n_unique() == 1 and is_measured:
            raise RulelodeError(
                f"Column {name!r} holds numbers with a unit, such as {example!r}. "
                f"Remove it, or add --categorical {name}."
            )
        return
    is_few = n_strays <= max(1, _FEW_CELLS * (n_fitting + n_strays))
    is_measured = kind == "dates" or fitting["text"].n_unique() > _FEW_VALUES or (values % 1 != 0).any()
    fault = f"Column {name!r} holds {kind}, but also {counted(n_strays, 'other value')} such as {example!r}"
    remedy = f"If that means unknown, add --missing-value {example!r}; otherwise correct it"
    if is_measured and (is_few or strays["text"].n_unique() <= _FEW_WORDS):
        raise RulelodeError(f"{fault}. {remedy}, or add --categorical {name}.")
    if is_few:
        note(f"{fault}, so it was read as categories. {remedy}. --categorical {name} keeps it so.")


def _read_integers(texts: pl.Series) -> pl.Series:
    return texts.cast(pl.Int64, strict=False)


def _read_numbers(texts: pl.Series, mark: str, is_whole: bool) -> pl.Series:
    return notations.numbers(without(texts, MISSING_NUMBER), mark).cast(pl.Int64 if is_whole else pl.Float64)


def _read_moments(texts: pl.Series, order: str, is_day: bool) -> pl.Series:
    return notations.moments(texts, order).cast(pl.Date if is_day else pl.Datetime("us"))
