"""Frames in the plain types that text formats and the terminal can show."""

import polars as pl

# A spreadsheet runs a cell that starts with = or @, or with a sign that leads to more than a number.
_FORMULA = r"(?s)^(\s*[=@].*|\s*[+-].*[^\d\s.,%eE+-].*|[\t\r].*)$"


def with_infinite_dates_as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """DuckDB has the dates 'infinity' and '-infinity', which neither Polars nor Python can print."""
    for position, column in enumerate(frame):
        if column.dtype.base_type() in (pl.Date, pl.Datetime):
            ticks = column.alias("").to_physical()
            is_infinite = (ticks.abs() == ticks.upper_bound()[0]).fill_null(False)
            if is_infinite.any():
                text = column.alias("").set(is_infinite, None).cast(pl.String)
                text = text.set(is_infinite & (ticks > 0), "infinity").set(is_infinite & (ticks < 0), "-infinity")
                frame.replace_column(position, text.alias(column.name))
    return frame


def for_json(frame: pl.DataFrame) -> pl.DataFrame:
    """Decimals become numbers and bytes become hex. Polars' writer spells dates, and makes NaN and infinity null."""
    return without_decimals(frame).with_columns(pl.selectors.binary().bin.encode("hex"))


def without_decimals(frame: pl.DataFrame) -> pl.DataFrame:
    """Whole numbers stay exact."""
    decimals = {dtype for dtype in frame.dtypes if isinstance(dtype, pl.Decimal)}
    return frame.cast({dtype: pl.Float64 if dtype.scale else pl.Int128 for dtype in decimals}) if decimals else frame


def for_csv(frame: pl.DataFrame, exact: bool = False) -> pl.DataFrame:
    """Lists become JSON text. Unless `exact`, text that a spreadsheet would run gets a leading apostrophe."""

    def defuse(texts: pl.Series) -> pl.Series:
        return texts if exact else texts.str.replace(_FORMULA, "'${1}")

    def flatten(column: pl.Series) -> pl.Series:
        if column.dtype.is_nested():
            encoded = column.to_frame("v").to_struct().struct.json_encode()
            return encoded.str.strip_prefix('{"v":').str.strip_suffix("}").set(column.is_null(), None)
        if column.dtype == pl.Duration:
            return column.dt.to_string()
        if column.dtype == pl.Binary:
            return column.bin.encode("hex")
        return (
            defuse(column.cast(pl.String))
            if column.dtype.base_type() in (pl.String, pl.Categorical, pl.Enum)
            else column
        )

    names = defuse(pl.Series(frame.columns, dtype=pl.String))
    return pl.DataFrame([flatten(column.alias("")).alias(name) for column, name in zip(frame, names, strict=True)])
