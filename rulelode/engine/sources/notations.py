"""Numbers and dates as people write them. Each reader gives null where the text is not one."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

MARKS = ("point", "comma")
DATE_ORDERS = ("day-first", "month-first")
MONTH_FIRST_WITH_DOTS = "month-first-with-dots"
ISO_MOMENT = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d([.]\d+)?)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)?)?$"

_DRESSED = r"^(?<open>\()?(?<sign>[+-])? ?(?:[$€£¥] ?)?(?<inner>-)?(?<digits>[\d.,' ]*\d(?:[eE][+-]?\d+)?) ?"
_DRESSED += r"(?<unit>[%$€£¥])?(?<close>[-)])?$"
_GROUPED = r"^(?:\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
_GROUPED += r"(?:[{mark}]\d+)?(?:[eE][+-]?\d+)?$"

_CLOCK = r"^(?<date>.+?)(?:(?:T|,? )(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))? ?(?<half>[AP]M)? ?"
_CLOCK += r"(?:Z|UTC|(?<way>[+-])(?<zone_hours>\d\d):?(?<zone_minutes>\d\d)?)?)?$"
_YEAR, _NAMED = r"(?<year>\d{4}|\d\d)$", r"(?<month>[A-Z]{3,9})\.?"
_UNMISTAKABLE = (
    r"^(?<year>\d{4})[-/.](?<month>\d\d?)[-/.](?<day>\d\d?)$",
    r"^(?<day>\d\d?)\.(?<month>\d\d?)\.(?<year>\d{4})$",
    r"^(?<day>\d\d)\.(?<month>\d\d)\.(?<year>\d\d)$",
    rf"^(?<day>\d\d?)(?:ST|ND|RD|TH|\.)?[- ]?{_NAMED},?[- ]?{_YEAR}",
    rf"^{_NAMED} (?<day>\d\d?)(?:ST|ND|RD|TH)?,? {_YEAR}",
)
_IN_ORDER = {
    "day-first": rf"^(?<day>\d\d?)[-/](?<month>\d\d?)[-/]{_YEAR}",
    "month-first": rf"^(?<month>\d\d?)[-/](?<day>\d\d?)[-/]{_YEAR}",
}
_MONTH_NAMES = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"
_MONTHS = {name[:size]: str(month) for month, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
LIKE_A_DATE = (
    r"^(\d{1,4}[-/.]\d\d?[-/.]\d|\d\d?\w{0,2}\.?[- ]?[A-Za-z]{3,9}[-., ]*\d\d|[A-Za-z]{3,9}\.? \d\d?\w*,? \d\d)"
)


@dataclass(frozen=True)
class Notation:
    """How a column was written: as cells of text, with what they stand for; or as 32-bit floats."""

    holds: Literal["text", "integer", "float", "date", "timestamp", "float32"]
    decimal: str | None = None  # None where nothing showed it
    date_order: str | None = None
    is_formatted: bool = False  # beyond plain numbers and ISO dates

    def __post_init__(self) -> None:
        if self.decimal not in (None, *MARKS) or self.date_order not in (None, *DATE_ORDERS, MONTH_FIRST_WITH_DOTS):
            raise ValueError(f"there is no notation {self.decimal or self.date_order!r}")

    @property
    def is_cells(self) -> bool:
        return self.holds != "float32"

    @property
    def is_number(self) -> bool:
        return self.holds in ("integer", "float")

    @property
    def is_date(self) -> bool:
        return self.holds in ("date", "timestamp")

    def read(self, texts: pl.Series) -> pl.Series:
        """From tidy cells."""
        if self.is_date:
            return moments(texts, self.date_order).cast(pl.Date if self.holds == "date" else pl.Datetime("us"))
        if self.holds == "integer" and not self.is_formatted:
            return texts.cast(pl.Int64, strict=False)
        if self.is_number:
            return numbers(texts, self.decimal or "point").cast(pl.Int64 if self.holds == "integer" else pl.Float64)
        return texts


def plain_numbers(texts: pl.Series) -> pl.Series:
    return texts.cast(pl.Float64, strict=False)


def numbers(texts: pl.Series, decimal: str) -> pl.Series:
    """With thousands separators, a currency sign, a percent sign, or an accountant's minus.

    >>> numbers(pl.Series(["1.234,5", "(12)", "7,5 %", "1.5"]), "comma").to_list()
    [1234.5, -12.0, 0.075, None]
    """
    plain = plain_numbers(texts if decimal == "point" else texts.str.replace(".", "x", literal=True))
    if plain.count() == texts.count():
        return plain
    mark, group = (".", ",") if decimal == "point" else (",", ".")
    parts = texts.str.normalize("NFKC").str.replace_many(["\u2212", "\u2019"], ["-", "'"]).str.extract_groups(_DRESSED)
    digits, is_bracketed = pl.col("digits"), pl.col("open").is_not_null()
    is_valid = digits.str.contains(_GROUPED.format(mark=mark, group=f"\\{group}" if group == "." else group))
    size = digits.str.replace_all(f"[{group}' ]", "").str.replace(mark, ".", literal=True)
    is_percent = pl.col("unit").eq_missing("%") & ~size.str.contains("[eE]")
    size = pl.when(is_percent).then(size + "e-2").otherwise(size).cast(pl.Float64, strict=False)
    minuses = pl.sum_horizontal(is_bracketed, *(pl.col(name).eq_missing("-") for name in ("sign", "inner", "close")))
    is_valid &= (minuses < 2) & (is_bracketed == pl.col("close").eq_missing(")"))
    dressed = parts.struct.unnest().select(pl.when(is_valid).then(size * (1 - 2 * minuses.cast(pl.Int8)))).to_series()
    return plain.fill_null(dressed)


def moments(texts: pl.Series, date_order: str | None = None) -> pl.Series:
    """Dates, with or without a time. A time with an offset is taken to UTC. Without an order, 1/2/2024 is not read.

    >>> moments(pl.Series(["31 Jan 2024", "1/2/24 1:30 PM", "2024-02-30"]), "day-first").cast(pl.String).to_list()
    ['2024-01-31 00:00:00.000000', '2024-02-01 13:30:00.000000', None]
    """
    if texts.str.contains(r"^\d{4}-\d\d-\d\d$").all():
        return texts.str.to_date("%Y-%m-%d", strict=False).cast(pl.Datetime("us"))
    if date_order == MONTH_FIRST_WITH_DOTS:
        texts, date_order = texts.str.replace(r"^(\d\d?)\.(\d\d?)\.", "$1/$2/"), "month-first"
    parts = texts.str.to_uppercase().str.extract_groups(_CLOCK).struct.unnest()
    patterns = (*_UNMISTAKABLE, *([_IN_ORDER[date_order]] if date_order else ()))
    day = pl.coalesce(_day(parts["date"].str.extract_groups(pattern).struct.unnest()) for pattern in patterns)
    hour, minute, zone_hours, zone_minutes = (
        pl.col(name).cast(pl.Int64, strict=False).fill_null(0)
        for name in ("hour", "minute", "zone_hours", "zone_minutes")
    )
    micros = (pl.col("second").cast(pl.Float64, strict=False).fill_null(0) * 1e6).round().cast(pl.Int64)
    is_valid = (hour < pl.when(pl.col("half").is_null()).then(24).otherwise(13)) & (minute < 60) & (micros < 61e6)
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "PM"))
    offset = (60 * zone_hours + zone_minutes) * (1 - 2 * pl.col("way").eq_missing("-").cast(pl.Int64))
    time = pl.duration(minutes=60 * hour + minute - offset, microseconds=micros)
    return parts.select(pl.when(is_valid).then(day.cast(pl.Datetime("us")) + time)).to_series().alias("")


def _day(parts: pl.DataFrame) -> pl.Series:
    year = pl.col("year")
    century = (
        pl.when(year.str.len_chars() == 4).then(pl.lit("")).when(year < "69").then(pl.lit("20")).otherwise(pl.lit("19"))
    )
    spelt = pl.concat_str(century + year, pl.col("month").replace(_MONTHS), "day", separator="-")
    return parts.select(spelt.str.to_date("%Y-%m-%d", strict=False)).to_series()
