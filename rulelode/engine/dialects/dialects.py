"""How each SQL engine spells what an exported model needs. `{}` stands for a column or a value."""

import math
import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass

from rulelode import sql
from rulelode.engine.sources.notations import ISO_MOMENT
from rulelode.messages import RulelodeError

BREAK = "\0"  # stands for a line end until the query is whole, so that indenting cannot reach into a user's text


def indented(text: str) -> str:
    return text.replace(BREAK, BREAK + "    ")


def block(lines: list[str], end: str = "") -> str:
    return indented(BREAK + (end + BREAK).join(lines)) + BREAK


def case(subject: str, whens: list[str], otherwise: str = "") -> str:
    return f"CASE{subject and ' ' + subject}{block([*whens, *([f'ELSE {otherwise}'] if otherwise else [])])}END"


@dataclass(frozen=True)
class Dialect:
    """DuckDB's spelling, from which the others depart."""

    name: str = "DuckDB"
    text_type: str = "VARCHAR"
    double_type: str = "DOUBLE"
    # A query cannot know its table's types, so it asks. `{0}` is a column, and `{text}` its text.
    is_number: str = "NOT regexp_matches(typeof({0}), '^(VARCHAR|ENUM)')"
    is_instant: str = "regexp_matches(typeof({0}), '^TIMESTAMP.*(ZONE|TZ)')"
    is_clock_time: str = "regexp_matches(typeof({0}), '^(DATE|TIMESTAMP)')"  # a date or a timestamp with no zone
    exact: str = '{} COLLATE "binary"'  # text that is compared byte by byte, whatever its column's collation
    typed_number: str = "CAST({0} AS DOUBLE)"
    printed_number: str = "TRY_CAST({text} AS DOUBLE)"  # for which a 32-bit 0.1 is 0.1
    parsed_number: str = "CAST({text} AS DOUBLE)"  # or an error
    without_nan: str = "NULLIF({}, 'NaN')"
    instant: str = (
        "COALESCE(epoch_us(CAST({0} AS TIMESTAMPTZ)), TRY_CAST(CAST({0} AS VARCHAR) AS DOUBLE))"  # or infinity
    )
    clock_time: str = "COALESCE(epoch_us(CAST({0} AS TIMESTAMP)), TRY_CAST(CAST({0} AS VARCHAR) AS DOUBLE))"
    with_seconds: str = "{}"  # ISO text with an offset, for an engine that needs seconds before that
    matches: str = "regexp_matches({text}, {pattern})"
    failure: str = "error({})"
    trim: str = "TRIM({text}, {characters})"
    trim_end: str = "RTRIM({text}, {characters})"
    contains: str = (
        """list_contains(list_transform({list}, lambda item: CAST(item AS VARCHAR) COLLATE "binary"), {item})"""
    )
    most_columns: int = 1_000_000
    ignores_case: bool = True  # of names
    indexed: str = "(CAST('[{numbers}]' AS DOUBLE[]))[{place}]"
    whole_row: str | None = "source"  # as one value, so that it can pass through the steps
    row_columns: str = "{}.*"
    fence: str = ""  # keeps the planner from pasting a step's expressions into each of their uses
    greatest: str = "GREATEST"
    least: str = "LEAST"
    date: str = "DATE {}"
    month: str = "EXTRACT(MONTH FROM DATE '1970-01-01' + CAST({days} AS INTEGER))"  # of so many days since 1970
    factor: str = "{}"  # a number that is about to be multiplied

    def identifier(self, name: str) -> str:
        if not name or "\0" in name:
            raise RulelodeError(f"SQL cannot spell the column name {name!r}. Rename it, and train again.")
        return sql.identifier(name)

    def text(self, value: str) -> str:
        return sql.text(value)

    def characters(self, value: str) -> str:
        """Text of characters that cannot be seen, spelt by their numbers."""
        escaped = "".join(f"\\x{octet:02X}" for octet in value.encode())
        return f"decode('{escaped}')"

    def moment(self, column: str, text: str, otherwise: str) -> str:
        """Microseconds since 1970, in any session zone. Text must be ISO: engines each read the rest their own way."""
        is_iso, has_offset = (
            self.matches.format(text=text, pattern=self.text(pattern.replace(r"\d", "[0-9]")))
            for pattern in (ISO_MOMENT, "[ T].*[-+ZU]")
        )
        whens = [
            f"WHEN {self.is_instant.format(column)} THEN {self.instant.format(column)}",
            f"WHEN {self.is_clock_time.format(column)} THEN {self.clock_time.format(column)}",
            f"WHEN NOT {is_iso} THEN {otherwise}",
            f"WHEN {has_offset} THEN {self.instant.format(self.with_seconds.format(text))}",
        ]
        return case("", whens, self.clock_time.format(text))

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

    def characters(self, value: str) -> str:
        return f"E'{_by_numbers(value)}'"


class SQLite(Dialect):
    def text(self, value: str) -> str:
        return sql.text(value).replace("' || chr(0) || '", "' || char(0) || '") if "\0" in value else sql.text(value)

    def characters(self, value: str) -> str:
        return f"char({', '.join(str(ord(character)) for character in value)})"

    def moment(self, column: str, text: str, otherwise: str) -> str:
        """Its own functions know the ISO forms, and round to milliseconds."""
        seconds = f"strftime('%s', substr({text}, 1, 19) || ltrim(substr({text}, 20), '.0123456789'))"
        fraction = f"CASE substr({text}, 20, 1) WHEN '.' THEN round(substr({text}, 20) * 1e6) ELSE 0 END"
        read = f"CASE WHEN {text} GLOB '[0-9][0-9][0-9][0-9]-*' THEN {seconds} * 1000000 + {fraction} END"
        return f"COALESCE({read}, CASE WHEN {text} IS NOT NULL THEN {otherwise} END)"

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

    def characters(self, value: str) -> str:
        return f"'{_by_numbers(value)}'"


def _by_numbers(value: str) -> str:
    return "".join(f"\\u{ord(character):04x}" for character in value)


_POSTGRES_TYPE = "pg_typeof(COALESCE({0}, NULL))"  # which sees through a domain
DIALECTS = {
    "duckdb": Dialect(),
    "postgres": Postgres(
        name="PostgreSQL",
        text_type="TEXT",
        double_type="DOUBLE PRECISION",
        is_number=_POSTGRES_TYPE + " = ANY(CAST('{{int2,int4,int8,numeric,float4,float8}}' AS REGTYPE[]))",
        is_instant=_POSTGRES_TYPE + " = CAST('timestamptz' AS REGTYPE)",
        is_clock_time=_POSTGRES_TYPE + " = ANY(CAST('{{date,timestamp}}' AS REGTYPE[]))",
        exact='{} COLLATE "C"',
        # Every client shows a REAL's 0.1 as 0.1, so that is what the model was trained on.
        typed_number=f"CASE WHEN {_POSTGRES_TYPE} = CAST('float4' AS REGTYPE) "
        "THEN CAST({text} AS DOUBLE PRECISION) ELSE CAST({0} AS DOUBLE PRECISION) END",
        printed_number="CAST({text} AS DOUBLE PRECISION)",
        parsed_number="CAST({text} AS DOUBLE PRECISION)",
        instant="EXTRACT(EPOCH FROM CAST({0} AS TIMESTAMPTZ)) * 1000000",
        clock_time="EXTRACT(EPOCH FROM CAST({0} AS TIMESTAMP)) * 1000000",
        matches="{text} ~ {pattern}",
        failure="CAST({} AS INTEGER)",
        trim="BTRIM({text}, {characters})",
        contains='{item} = ANY(CAST({list} AS TEXT[]) COLLATE "C")',
        most_columns=1_664,
        ignores_case=False,
        indexed="(CAST('{{{numbers}}}' AS DOUBLE PRECISION[]))[{place}]",
        whole_row="COALESCE(source.*)",
        row_columns="({}).*",
        fence=" OFFSET 0",
        factor="CASE WHEN ABS({0}) < 1e-140 THEN 0 ELSE {0} END",  # here an underflow is an error
    ),
    "sqlite": SQLite(
        name="SQLite",
        text_type="TEXT",
        double_type="REAL",
        is_number="typeof({0}) IN ('integer', 'real')",
        exact="{} COLLATE BINARY",
        typed_number="CAST({0} AS REAL)",
        printed_number="CAST({0} AS REAL)",
        # A cast takes whatever digits it finds. A comparison converts the text only if all of it is a number.
        parsed_number="CASE WHEN CAST({text} AS REAL) = {text} THEN CAST({text} AS REAL) "
        "WHEN {text} IS NOT NULL THEN {failure} END",
        without_nan="{}",
        failure="json_extract('0', {})",
        contains="EXISTS (SELECT 1 FROM json_each({list}) WHERE CAST(value AS TEXT) = {item})",
        most_columns=2_000,
        whole_row=None,
        fence=" LIMIT -1 OFFSET 0",
        greatest="MAX",
        least="MIN",
        date="{}",
        month="CAST(strftime('%m', {days} * 86400, 'unixepoch') AS INTEGER)",
    ),
    "spark": Spark(
        name="Spark",
        text_type="STRING",
        is_number="typeof({0}) NOT RLIKE 'string|char|time'",
        is_instant="typeof({0}) = 'timestamp'",
        is_clock_time="typeof({0}) IN ('date', 'timestamp_ntz')",
        exact="{} COLLATE UTF8_BINARY",
        parsed_number="CASE WHEN {text} IS NOT NULL THEN COALESCE(TRY_CAST({text} AS DOUBLE), {failure}) END",
        without_nan="NANVL({}, NULL)",
        instant="UNIX_MICROS(CAST({0} AS TIMESTAMP))",
        clock_time="TIMESTAMPDIFF(MICROSECOND, TIMESTAMP_NTZ '1970-01-01 00:00:00', CAST({0} AS TIMESTAMP_NTZ))",
        with_seconds="REGEXP_REPLACE({}, '^(.{{16}}) ?([-+ZU])', '$1:00$2')",
        matches="{text} RLIKE {pattern}",
        failure="RAISE_ERROR({})",
        trim="BTRIM({text}, {characters})",
        trim_end="TRIM(TRAILING {characters} FROM {text})",
        contains="ARRAY_CONTAINS(CAST({list} AS ARRAY<STRING COLLATE UTF8_BINARY>), {item})",
        indexed="ELEMENT_AT(CAST(SPLIT('{numbers}', ',') AS ARRAY<DOUBLE>), {place})",
        whole_row="STRUCT(source.*)",
    ),
}
