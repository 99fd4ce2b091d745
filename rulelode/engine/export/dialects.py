"""How each SQL engine spells what an exported model needs. `{}` stands for a column or a value."""

import math
import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass

from rulelode import sql
from rulelode.messages import RulelodeError

BREAK = "\0"  # stands for a line end until the query is whole, so that indenting cannot reach into a user's text


def indented(text: str) -> str:
    return text.replace(BREAK, BREAK + "    ")


@dataclass(frozen=True)
class Dialect:
    """DuckDB's spelling, from which the others depart."""

    text_type: str = "VARCHAR"
    double_type: str = "DOUBLE"
    number: str = "NULLIF(CAST({} AS DOUBLE), 'NaN')"  # with NaN as missing
    timestamp: str = "epoch_us(CAST({} AS TIMESTAMP))"  # in microseconds
    timestamptz: str = "epoch_us(CAST({} AS TIMESTAMPTZ))"
    contains: str = "list_contains(CAST({list} AS VARCHAR[]), {item})"
    indexed: str = "(CAST('[{numbers}]' AS DOUBLE[]))[{place}]"
    whole_row: str | None = "source"  # as one value, so that it can pass through the steps
    row_columns: str = "{}.*"
    fence: str = ""  # keeps the planner from pasting a step's expressions into each of their uses
    greatest: str = "GREATEST"
    least: str = "LEAST"
    date: str = "DATE {}"
    factor: str = "{}"  # a number that is about to be multiplied
    true_texts: tuple[str, ...] = ("true", "True", "TRUE")
    false_texts: tuple[str, ...] = ("false", "False", "FALSE")

    def identifier(self, name: str) -> str:
        if not name or "\0" in name:
            raise RulelodeError(f"SQL cannot spell the column name {name!r}. Rename it, and train again.")
        return sql.identifier(name)

    def text(self, value: str) -> str:
        return sql.text(value)

    def double(self, value: float) -> str:
        return (
            sql.double(value) if math.isfinite(value) else f"CAST('{'-' * (value < 0)}Infinity' AS {self.double_type})"
        )

    def cut(self, value: float) -> str:
        """A double that must be exact to its last bit."""
        return self.double(value)

    def element(self, numbers: list[float], place: str) -> str:
        """Places count from 1."""
        return self.indexed.format(numbers=",".join(map(repr, numbers)), place=place)

    def table(self, name: str) -> str:
        """A dot parts a schema from a table, unless it is in double quotes."""
        parts = re.findall(r'"((?:[^"]|"")+)"(?=\.|$)|([^.]+)', name)
        if not parts:
            raise RulelodeError("--table needs a name.")
        return ".".join(self.identifier(quoted.replace('""', '"') or plain) for quoted, plain in parts)


class Postgres(Dialect):
    def identifier(self, name: str) -> str:
        if len(name.encode()) > 63:
            raise RulelodeError(f"PostgreSQL would cut the name {name!r} to 63 bytes. Shorten it, and train again.")
        return super().identifier(name)

    def text(self, value: str) -> str:
        if "\0" in value:
            raise RulelodeError(f"PostgreSQL cannot hold the NUL character in {value!r}. Remove it, and train again.")
        return "E" + sql.text(value.replace("\\", "\\\\")) if "\\" in value else sql.text(value)


class SQLite(Dialect):
    def text(self, value: str) -> str:
        return sql.text(value).replace("' || chr(0) || '", "' || char(0) || '") if "\0" in value else sql.text(value)

    def double(self, value: float) -> str:
        return sql.double(value) if math.isfinite(value) else f"{'-' * (value < 0)}9e999"

    def element(self, numbers: list[float], place: str) -> str:
        padded = "".join(f"{number!r:24}" for number in numbers)
        return f"CAST(substr(CAST('{padded}' AS BLOB), 24 * {place} - 23, 24) AS REAL)"

    def cut(self, value: float) -> str:
        """SQLite reads a few decimals as a neighbouring double, which at a bin's edge changes the answer."""
        with closing(sqlite3.connect(":memory:")) as connection:
            if connection.execute(f"SELECT {self.double(value)}").fetchone()[0] == value:
                return self.double(value)
        numerator, denominator = value.as_integer_ratio()
        shift = (numerator & -numerator).bit_length() - 1
        return f"({numerator >> shift} * POWER(2, {shift - denominator.bit_length() + 1}))"


class Spark(Dialect):
    def identifier(self, name: str) -> str:
        if "${" in super().identifier(name):
            raise RulelodeError(f"Spark SQL would take part of the name {name!r} for a variable. Rename the column.")
        return "`" + name.replace("`", "``") + "`"

    def text(self, value: str) -> str:
        escaped = value.replace("\\", "\\\\").replace("'", "\\'").replace("${", "$\\u007b")
        return "'" + re.sub(r"[\x00-\x1f]", lambda control: f"\\u{ord(control[0]):04x}", escaped) + "'"


_SQLITE_MOMENT = (
    "COALESCE(strftime('%s', substr({0}, 1, 19) || ltrim(substr({0}, 20), '.0123456789')) * 1000000"
    " + CASE substr({0}, 20, 1) WHEN '.' THEN CAST(round(substr({0}, 20) * 1e6) AS INTEGER) ELSE 0 END,"
    " CASE WHEN {0} <> '' THEN json_extract('0', 'write dates as 2024-01-31, not ' || {0}) END)"  # raises an error
)
DIALECTS = {
    "duckdb": Dialect(),
    "postgres": Postgres(
        text_type="TEXT",
        double_type="DOUBLE PRECISION",
        number="NULLIF(CAST({} AS DOUBLE PRECISION), 'NaN')",
        timestamp="EXTRACT(EPOCH FROM CAST({} AS TIMESTAMP)) * 1000000",
        timestamptz="EXTRACT(EPOCH FROM CAST({} AS TIMESTAMPTZ)) * 1000000",
        contains="{item} = ANY(CAST({list} AS TEXT[]))",
        indexed="(CAST('{{{numbers}}}' AS DOUBLE PRECISION[]))[{place}]",
        whole_row="COALESCE(source.*)",
        row_columns="({}).*",
        fence=" OFFSET 0",
        factor="CASE WHEN ABS({0}) < 1e-140 THEN 0 ELSE {0} END",  # here an underflow is an error
    ),
    "sqlite": SQLite(
        text_type="TEXT",
        double_type="REAL",
        number="CASE WHEN typeof({0}) IN ('real', 'integer') OR {0} GLOB '*[0-9]*' THEN CAST({0} AS REAL) END",
        timestamp=_SQLITE_MOMENT,
        timestamptz=_SQLITE_MOMENT,
        contains="EXISTS (SELECT 1 FROM json_each({list}) WHERE CAST(value AS TEXT) = {item})",
        whole_row=None,
        fence=" LIMIT -1 OFFSET 0",
        greatest="MAX",
        least="MIN",
        date="{}",
        true_texts=(*Dialect.true_texts, "1"),
        false_texts=(*Dialect.false_texts, "0"),
    ),
    "spark": Spark(
        text_type="STRING",
        number="NANVL(CAST({} AS DOUBLE), NULL)",
        timestamp="TIMESTAMPDIFF(MICROSECOND, TIMESTAMP_NTZ '1970-01-01 00:00:00', CAST({} AS TIMESTAMP_NTZ))",
        timestamptz="UNIX_MICROS(CAST({} AS TIMESTAMP))",
        contains="ARRAY_CONTAINS(CAST({list} AS ARRAY<STRING>), {item})",
        indexed="ELEMENT_AT(CAST(SPLIT('{numbers}', ',') AS ARRAY<DOUBLE>), {place})",
        whole_row="STRUCT(source.*)",
    ),
}
