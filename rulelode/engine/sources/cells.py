"""What the cells of a text file mean. Types come from the whole column, never from a sample."""

import polars as pl

from rulelode.messages import RulelodeError, counted

MISSING = ["", "?"]
MISSING_NUMBER = ["NA", "N/A", "null"]  # elsewhere these are real categories
_CODE = r"^[+-]?0\d"  # such as 007
_WRITTEN_NUMBER = r"^[(+\-\x{2212}]?[$€£]? ?[.,]?\d[\d.,'\s]*([eE][+-]?\d+)?[%$€£)]?$"
_MOSTLY_NUMBERS = 0.9
_FEW_CODES = 10  # 1, 2, 3 and "more" are categories
_ISO_DATE = r"^\d{4}-\d\d-\d\d$"
_ISO_TIMESTAMP = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?$"


def tidy(column: pl.Series) -> pl.Series:
    """Strip padding, and make empty cells and `?` missing."""
    return _without(column.str.strip_chars(), MISSING)


def typed(column: pl.Series) -> pl.Series:
    """The column as integers, floats or dates if every cell is one, otherwise as written.

    >>> typed(pl.Series(["1", "NA", "3"])).to_list(), typed(pl.Series(["007", "8"])).to_list()
    ([1, None, 3], ['007', '8'])
    """
    # Most text columns give themselves away in their first cells, which saves a pass over the rest.
    if column.len() > 1000 and (head := column.drop_nulls().head(100)).len():
        has_words = _without(head, MISSING_NUMBER).count() > 0
        if has_words and typed(head).dtype == pl.String:
            return column
    present = _without(column, MISSING_NUMBER)
    if present.count() and numbers(present).count() == present.count():
        if present.str.contains(_CODE).any():
            return column
        integers = present.cast(pl.Int64, strict=False)
        if integers.count() == present.count():
            return integers
        too_long = present.str.contains(r"^\d+$").all()  # an id, whose digits a double would round
        return column if too_long else numbers(present)
    if column.count() and (parsed := timestamps(column)).count() == column.count():
        return parsed.cast(pl.Date) if column.str.contains(_ISO_DATE).all() else parsed
    return column


def refuse_unread_numbers(column: pl.Series) -> None:
    """A typing slip or a decimal comma must not turn a column of measurements into hundreds of categories."""
    name, column = column.name, column.alias("")
    if column.dtype != pl.String:
        return
    head = column.head(1000)
    if head.str.contains(_WRITTEN_NUMBER).sum() < _MOSTLY_NUMBERS / 2 * head.count():
        return
    present = _without(column, MISSING_NUMBER).drop_nulls()
    like_numbers, strays = (
        present.filter(present.str.contains(_WRITTEN_NUMBER)),
        present.filter(numbers(present).is_null()),
    )
    is_mostly_numbers = like_numbers.len() >= _MOSTLY_NUMBERS * present.len() and like_numbers.n_unique() > _FEW_CODES
    if strays.len() and is_mostly_numbers and not like_numbers.str.contains(_CODE).any():
        raise RulelodeError(
            f"Column {name!r} holds numbers, but also {counted(strays.len(), 'other value')} such as {strays[0]!r}. "
            f"Write numbers as in 1234.5 and leave unknown ones empty, or add --categorical {name}."
        )


def numbers(column: pl.Series) -> pl.Series:
    """Text as doubles; null where it is no number."""
    return column.cast(pl.Float64, strict=False)


def timestamps(column: pl.Series) -> pl.Series:
    """ISO 8601 dates and times as timestamps; null where the text is neither."""
    iso = column.set(~column.str.contains(_ISO_TIMESTAMP).fill_null(False), None).str.replace("T", " ")
    padded = iso.str.replace(r"^(.{10})$", "${1} 00:00").str.replace(r"^(.{16})$", "${1}:00")
    return padded.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)


def _without(column: pl.Series, words: list[str]) -> pl.Series:
    found = column.is_in(words).fill_null(False)
    return column.set(found, None) if found.any() else column
