"""What the cells of a text file mean. A column's type comes from all of it, never from a sample."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from rulelode.engine.runtime.arrays import lists_of
from rulelode.engine.sources import notations
from rulelode.engine.sources.notations import DATE_ORDERS, MARKS, Notation
from rulelode.engine.sources.plan import ReadPlan
from rulelode.messages import RulelodeError, counted, listing, note

MISSING = ["", "?"]
MISSING_NUMBER = ["NA", "N/A", "null", "NULL"]  # elsewhere these are real categories
PRESENCE = dict.fromkeys(("true", "t", "yes", "y", "x"), "1") | dict.fromkeys(("false", "f", "no", "n"), "0")
TEXT = Notation("text")
_OFFSET = r":\d\d\S*? ?[+-][0:]*[1-9][\d:]*$"  # other than zero
TOTALS = re.compile(r"(grand )?totals?:?|sum:?", re.I)
_BYTE = r"(1?\d?\d|2[0-4]\d|25[0-5])"
_CODE = rf"^([+-]?0\d|\+\d{{10,}}$|({_BYTE}\.){{3}}{_BYTE}$)"  # 007, a telephone number or a network address
_PLAIN = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?$"
_CURRENCIES = "$€£¥"
_THREE_PAIRS = r"^\d\d[-/.]\d\d[-/.]\d\d$"
_WITH_UNIT = r"^[+-]?\d[\d.,]*( ?[^\d\s.,-][^\d]{0,5})$"
_FEW_VALUES = 10  # 1, 2, 3 and "more" are categories
_MOST_WITNESSES = 500
_FEW_WORDS = 5
_FEW_CELLS = 0.1


@dataclass(frozen=True)
class Typing:
    """Chooses how to read each column of one file."""

    plan: ReadPlan
    usual_mark: Callable[[], str | None] = lambda: "point"  # what the file as a whole suggests for 1.234 or 1,234
    usual_order: Callable[[], str | None] = lambda: None  # and for 01/02/2024

    def tidy(self, texts: pl.Series, missing: Sequence[str] = ("?",)) -> pl.Series:
        """Trimmed, and with empty cells and `?` missing."""
        return without(trimmed(texts), ["", *missing, *self.plan.missing_value])

    def read(self, name: str, column: pl.Series, notation: Notation | None) -> tuple[pl.Series, Notation]:
        """Without a notation, the cells must be the whole column."""
        is_repetitive = _is_repetitive(column)
        if not (is_repetitive or notation or self.plan.missing_value) and (plain := self._as_plain_numbers(column)):
            return plain
        table = column.alias("text").value_counts() if is_repetitive else column.to_frame("text").with_columns(count=1)
        texts = self.tidy(table["text"].alias(""))
        notation = notation or self.notation(name, table.with_columns(text=texts))
        values = notation.read(texts)
        return _expanded(column, table["text"], values) if is_repetitive else values, notation

    def _as_plain_numbers(self, column: pl.Series) -> tuple[pl.Series, Notation] | None:
        """Most columns are, and on a wide table the other tests would take most of the time."""
        if (
            not (column.count() and column.str.contains(_PLAIN).all())
            or (self.plan.decimal or self.usual_mark()) != "point"
        ):
            return None
        if column.str.contains(".", literal=True).any():
            return column.cast(pl.Float64), Notation("float", "point")
        return column.cast(pl.Int64), Notation("integer", "point")

    def sample_values(self, counts: pl.DataFrame) -> pl.DataFrame:
        """A few of each sort of value, with which `notation` decides as it would with all: `text` and `count`."""
        counts = counts.group_by("text").sum()
        if counts.height <= _MOST_WITNESSES:
            return counts
        # Plain numbers of one shape read alike, which spares most of them the slow tests.
        texts = counts["text"]
        is_plain = texts.str.contains(_PLAIN)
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
        tests += [notations.plain_numbers(texts).is_null(), texts.str.contains(notations.ISO_MOMENT)]
        first, second = (notations.numbers(texts, mark) for mark in MARKS)
        tests += [first.is_null(), second.is_null(), first == second, first % 1 == 0, second % 1 == 0]
        if texts.str.contains(notations.LIKE_A_DATE).any():
            first, second = (notations.moments(texts, order) for order in DATE_ORDERS)
            tests += [first.is_null(), second.is_null(), first == second, first == first.dt.truncate("1d")]
        return _few_of_each(counts, tests)

    def notation(self, name: str, counts: pl.DataFrame) -> Notation:
        """`counts` has tidy values in `text`, and their cells in `count`."""
        counts = counts.filter(~pl.col("text").is_in(MISSING_NUMBER))
        texts = counts["text"]
        if not texts.str.contains(r"\d").any():
            return TEXT
        is_dates = 2 * texts.str.contains(notations.LIKE_A_DATE).sum() > len(texts)
        # 1.23.456 is no date, but 1.234.567 is a number.
        if is_dates and not notations.numbers(texts[:1], "comma").count():
            return self._of_dates(name, counts)
        return self._of_numbers(name, counts)

    def _of_dates(self, name: str, counts: pl.DataFrame) -> Notation:
        texts, stated = counts["text"], self.plan.stated_order
        readings = {order: notations.moments(texts, order) for order in ([stated] if stated else DATE_ORDERS)}
        if len(readings) > 1 and all(each.has_nulls() for each in readings.values()):
            day_first, month_first = (texts.filter(each.is_null()) for each in reversed(readings.values()))
            if not day_first.is_in(month_first.implode()).any():
                raise RulelodeError(
                    f"Column {name!r} has dates with the day first, such as {day_first[0]!r}, and with the month "
                    f"first, such as {month_first[0]!r}. Write them all one way."
                )
        if (order := self._fitting(name, counts, readings, "dates")) is None:
            return TEXT
        values = readings[order]
        if not stated and texts.str.contains(_THREE_PAIRS).all() and _may_start_with_years(texts):
            first = texts.arg_sort()[0]
            note(
                f"In column {name!r}, {texts[first]!r} was read as the date {values[first]:%Y-%m-%d}. "
                f"If the year comes first, write it in full; for codes, add --categorical={name!r}."
            )
        if len(shifted := texts.filter(texts.str.contains(_OFFSET))):
            note(f"Column {name!r} has times with an offset, such as {shifted.min()!r}. They are taken in UTC.")
        is_iso = texts.str.contains(notations.ISO_MOMENT).all()
        shows_order = not is_iso and notations.moments(texts).has_nulls()
        return Notation(
            "date" if (values == values.dt.truncate("1d")).all() else "timestamp",
            date_order=order if stated or shows_order else None,
            is_formatted=not is_iso,
        )

    def _of_numbers(self, name: str, counts: pl.DataFrame) -> Notation:
        texts, readings = counts["text"], {}
        for way in [self.plan.decimal] if self.plan.decimal else MARKS:
            readings[way] = notations.numbers(texts, way)
            if not (readings[way].has_nulls() or _may_be_grouped(texts)):
                break
        if _are_codes(name, counts, min(readings.values(), key=pl.Series.null_count)):
            return TEXT
        if (mark := self._fitting(name, counts, readings, "numbers")) is None:
            return TEXT
        values = readings[mark]
        if not texts.cast(pl.Int64, strict=False).has_nulls():
            return Notation("integer", self.plan.decimal or self.usual_mark())
        if len(signs := texts.str.extract(f"([{_CURRENCIES}])").drop_nulls().unique().sort()) > 1:
            raise RulelodeError(
                f"Column {name!r} mixes the currencies {listing(signs.to_list())}. "
                f"Convert them to one, or add --categorical={name!r}."
            )
        if texts.str.contains(r"^\d+$").all():  # an id, whose digits a double would round
            return TEXT
        is_whole = (
            not texts.str.contains(r"[.eE]" if mark == "point" else "[,eE]").any()
            and ((values % 1 == 0) & (values.abs() < 2**53)).all()
        )
        shown = mark if texts.str.contains("[.,]").any() else self.plan.decimal or self.usual_mark()
        is_plain = mark == "point" and not notations.plain_numbers(texts).has_nulls()
        return Notation("integer" if is_whole else "float", shown, is_formatted=not is_plain)

    def _fitting(self, name: str, counts: pl.DataFrame, readings: dict[str, pl.Series], kind: str) -> str | None:
        """The way that reads every value. None leaves them as categories."""
        if whole := {way: values for way, values in readings.items() if not values.has_nulls()}:
            return self._unmistakable(name, counts["text"], whole)
        _check_strays(name, counts, min(readings.values(), key=pl.Series.null_count), kind)
        return None

    def _unmistakable(self, name: str, texts: pl.Series, readings: dict[str, pl.Series]) -> str:
        way, first = next(iter(readings.items()))
        _, second = next(reversed(readings.items()))
        if len(readings) == 1 or not len(differing := texts.filter(first != second)):
            return way
        if way in DATE_ORDERS:
            if order := self.usual_order():
                return order
            raise unclear_date(name, differing[0])
        if (mark := self.usual_mark()) is None:
            raise unclear_number(name, differing[0])
        return mark


def unclear_date(name: str, text: str) -> RulelodeError:
    return RulelodeError(
        f"In column {name!r}, day and month cannot be told apart, as in {text!r}. "
        "Add --date-order=day-first or --date-order=month-first."
    )


def unclear_number(name: str, text: str) -> RulelodeError:
    return RulelodeError(
        f"In column {name!r}, {text!r} could have decimals or thousands. Add --decimal=point or --decimal=comma."
    )


def stray_remedy(text: str) -> str:
    """For a value that is not of its column's kind."""
    if TOTALS.fullmatch(text):
        return "That looks like a row of totals: remove the row from the file"
    return f"If that means unknown, add --missing-value={text!r}; otherwise correct it"


def mark_in(cells: Iterable[str], separator: str) -> str | None:
    """The decimal mark that some cells show beyond doubt, or else that is usual with their separator."""
    marked = [cell for cell in cells if "," in cell or "." in cell]
    texts = pl.Series(marked, dtype=pl.String).str.strip_chars()
    point, comma = (notations.numbers(texts, mark).is_not_null() for mark in MARKS)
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


def trimmed(texts: pl.Series) -> pl.Series:
    """Without padding, and with one form for each accented letter and for a space."""
    texts = texts.str.strip_chars()
    if texts.str.len_bytes().sum() != texts.str.len_chars().sum():
        texts = texts.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)
    return texts


def is_text(column: pl.Series) -> bool:
    """Or lists of text."""
    dtype = column.dtype.inner if isinstance(column.dtype, pl.List) else column.dtype
    return dtype.base_type() in (pl.String, pl.Categorical, pl.Enum)


def on_text(column: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """With each text changed, in lists too. Where they repeat, `change` sees each once."""
    if column.dtype == pl.List:
        flat = on_text(column.explode(empty_as_null=False, keep_nulls=False), change)
        return lists_of(flat, column.list.len().fill_null(0).to_numpy())
    column = column.cast(pl.String)
    if not _is_repetitive(column):
        return change(column)
    distinct = column.unique()
    return _expanded(column, distinct, change(distinct))


def _is_repetitive(column: pl.Series) -> bool:
    return len(column) > 2_000 and column[:2_000].n_unique() < 1_000


def _expanded(column: pl.Series, distinct: pl.Series, values: pl.Series) -> pl.Series:
    return column if values.dtype == pl.String and values.equals(distinct) else column.replace_strict(distinct, values)


def without_missing(column: pl.Series, plan: ReadPlan) -> pl.Series:
    """With the user's own marks for missing taken out, from numbers such as -999 and dates such as 9999-12-31 too."""
    if not plan.missing_value or (column.dtype.is_nested() and not is_text(column)):
        return column
    if is_text(column):
        return on_text(column, lambda texts: without(texts, plan.missing_value))
    if column.dtype.is_numeric():
        found = column.cast(pl.Float64).is_in(pl.Series(plan.missing_numbers, dtype=pl.Float64).implode())
    elif column.dtype.base_type() in (pl.Date, pl.Datetime):
        found = column.dt.epoch("us").is_in(pl.Series(plan.missing_moments, dtype=pl.Int64).implode())
    elif column.dtype in (pl.Boolean, pl.Time):
        found = column.cast(pl.String).is_in(list(plan.missing_value))
    else:
        return column
    return pl.select(pl.when(~found).then(column)).to_series()


def without(column: pl.Series, words: Sequence[str]) -> pl.Series:
    found = column.is_in(list(words)).fill_null(False)
    return column.set(found, None) if found.any() else column


def _few_of_each(counts: pl.DataFrame, tests: Sequence[pl.Series]) -> pl.DataFrame:
    """Of the values on which the tests agree, the first few. One of them counts for all."""
    sorts = counts.group_by(test.alias(str(number)) for number, test in enumerate(tests))
    few = sorts.agg(pl.col("text").bottom_k(2 * _FEW_VALUES), pl.sum("count")).with_row_index().explode("text")
    return few.select("text", count=pl.col("count") * pl.col("index").is_first_distinct())


def _may_start_with_years(texts: pl.Series) -> bool:
    """Dashes often mark that order. With other marks, it shows in days that vary more than years do."""
    return texts[0][2] == "-" or texts.str.tail(2).n_unique() > texts.str.head(2).n_unique()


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
            f"If it is a number, correct it. --categorical={name!r} keeps it so."
        )
    elif codes.height and not values.has_nulls() and values.n_unique() > _FEW_VALUES:
        note(
            f"Column {name!r} was read as categories, since it has leading zeros, as in {codes['text'].min()!r}. "
            f"If those are amounts, add --numeric={name!r}."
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
                f"Remove it, or add --categorical={name!r}."
            )
        return
    is_few = n_strays <= max(1, _FEW_CELLS * (n_fitting + n_strays))
    is_measured = kind == "dates" or fitting["text"].n_unique() > _FEW_VALUES or (values % 1 != 0).any()
    fault = f"Column {name!r} holds {kind}, but also {counted(n_strays, 'other value')} such as {example!r}"
    remedy = stray_remedy(str(example))
    if TOTALS.fullmatch(str(example)) and n_strays == 1:
        raise RulelodeError(f"{fault}. {remedy}. If it is a value, add --categorical={name!r}.")
    if is_measured and (is_few or strays["text"].n_unique() <= _FEW_WORDS):
        raise RulelodeError(f"{fault}. {remedy}, or add --categorical={name!r}.")
    if is_few:
        note(f"{fault}, so it was read as categories. {remedy}. --categorical={name!r} keeps it so.")
