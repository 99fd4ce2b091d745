"""CSV and its kin. DuckDB parses the rows; a file that it would refuse for no real fault is first copied clean."""

import codecs
import csv
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice
from pathlib import Path

import polars as pl

from rulelode import sql
from rulelode.engine.sources import cells, headers
from rulelode.engine.sources.dialect import current_dialect
from rulelode.engine.sources.relations import file_literal, relation_table
from rulelode.engine.sources.table import Table
from rulelode.engine.sources.text import is_gzipped, not_decoded, opened
from rulelode.engine.store.scratch import scratch
from rulelode.engine.temporary import TemporaryFile
from rulelode.messages import RulelodeError, counted, note

SEPARATORS = "\t;|,"  # a comma comes last, since it may be a decimal mark
_SAMPLED_LINES = 500
_SAMPLED_CHARACTERS = 300_000
_CHUNK = 1 << 24
_COMMA_DECIMALS = re.compile(r"[^,\n]*[^\W\d][^,\n]*(\n+-?\d+(,\d+)?)++")  # one named column of them
_TOTALS = re.compile(r"(grand )?totals?:?|sum:?", re.I)


@dataclass(frozen=True)
class Sample:
    separator: str
    rows: list[list[str]]
    line_ends: list[int]  # lines up to the end of each row

    @classmethod
    def of(cls, path: Path, name: str, separator: str | None = None) -> "Sample":
        """By default, with the separator that gives the most rows one width."""
        lines: list[str] = []
        dialect, size = current_dialect(), 0
        with opened(path, name) as file:
            for line in islice(file, skipped := dialect.skip_lines or 0, skipped + _SAMPLED_LINES):
                lines.append(line if lines else line.removeprefix("\ufeff"))
                if (size := size + len(line)) > _SAMPLED_CHARACTERS and len(lines) > 10:
                    break
            text = "".join(lines)
            if text[:200].count("\0") > 20:
                raise not_decoded(name)
            tried = separator or dialect.separator or [each for each in SEPARATORS if each in text] or ","
            if tried == [","] and _COMMA_DECIMALS.fullmatch(text.replace("\r", "").rstrip()):
                tried = ";"
            samples = [cls._split(lines, each, skipped) for each in tried]
        return max(samples, key=cls._fitness)

    @classmethod
    def _split(cls, lines: list[str], separator: str, skipped: int) -> "Sample":
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = []
        ends = []
        for row in reader:
            rows.append(list(map(str.strip, row)))
            ends.append(skipped + reader.line_num)
        return cls(separator, rows, ends)

    def _fitness(self) -> tuple[bool, int]:
        width, n_rows = headers.usual_width(self.rows)
        return width > 1, n_rows if width > 1 else len(self.rows[0]) if self.rows else 0


def delimited_table(path: Path, name: str) -> Table:
    dialect, kept = current_dialect(), []
    sample = Sample.of(path, name)
    heading = headers.heading(name, sample.rows)
    width = len(heading.names)
    separator = sample.separator
    below = sample.rows[heading.n_rows :]
    n_skipped = sample.line_ends[heading.n_rows - 1] if heading.n_rows else dialect.skip_lines or 0
    is_even = heading.n_rows <= 1 >= n_skipped and separator != " " and all(len(row) in (0, width) for row in below)
    if is_even and (is_gzipped(path) or codecs.lookup(dialect.encoding or "utf-8").name not in ("utf-8", "utf-8-sig")):
        kept.append(plain := TemporaryFile())
        with opened(path, name) as file, plain.writing("w", encoding="utf-8", newline="") as copy:
            shutil.copyfileobj(file, copy, _CHUNK)
    readable = kept[0].path if kept else path
    line_end = _line_end(readable, separator, name) if is_even else None
    has_header = bool(n_skipped)
    header = heading.names if width > 1 and dialect.header is None and has_header else None
    if line_end is None:
        kept = [_clean_copy(path, name, separator, n_skipped, width, header)]
        readable, separator, line_end, has_header = kept[0].path, ",", r"\n", False
    # Columns go by number, since SQL would confuse names that differ only in case.
    sql_names = {column: f"c{number}" for number, column in enumerate(heading.names)}
    columns = ", ".join(f"c{number}: 'VARCHAR'" for number in range(width))
    scan = sql.statement(
        "read_csv",
        file=file_literal(readable),
        columns=columns,
        separator=sql.text(separator),
        header=has_header,
        line_end=sql.text(line_end),
    )
    table = relation_table(name, f"({scan})", lambda: scratch(f"read {name}"), sql_names)

    def stream(names: Sequence[str], size: int | None, _copies: object = kept) -> Iterator[list[pl.Series]]:
        try:
            yield from table.stream(names, size)
        except RulelodeError:
            _clean_copy(path, name, sample.separator, n_skipped, width, header)  # finds the line, and names the fault
            raise

    usual_mark = cache(lambda: cells.mark_in(chain.from_iterable(below), sample.separator))
    usual_order = cache(lambda: cells.order_in(chain.from_iterable(below)))
    typing = cells.Typing(dialect, usual_mark, usual_order)
    return replace(table, column_names=heading.names, stream=stream, typing=typing)


def _line_end(path: Path, separator: str, name: str) -> str | None:
    """As DuckDB spells it. None if the file mixes kinds, pads quotes, repeats its first line, or has a hollow row."""
    padded = [each.encode() for each in (f'{separator} "', f"{separator}  ", f'" {separator}', '" \n', '" \r', '"  ')]
    ends, tail = set(), b"\n"
    with opened(path, name), path.open("rb") as file:
        first_line = re.escape(file.readline(65_536).removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n") or b" ")
        hollow = re.compile(rb'\n(?:[ \t"' + re.escape(separator.encode()) + rb"]+|" + first_line + rb")\r?(\n|$)")
        file.seek(0)
        while chunk := file.read(_CHUNK) + file.readline():
            if not chunk.isascii():
                chunk.decode()  # DuckDB checks only the columns that are asked for
            n_returns, n_feeds = (
                (chunk.count(b"\r"), chunk.count(b"\n")) if b"\r" in chunk else (0, int(b"\n" in chunk))
            )
            ends |= {bool(n_returns)} if n_feeds else set()
            if (n_returns and not n_returns == n_feeds == chunk.count(b"\r\n")) or len(ends) > 1:
                return None
            if (
                hollow.search(chunk)
                or (file.tell() > len(chunk) and hollow.match(b"\n" + chunk[:65_536]))
                or (b'"' in chunk and any(each in chunk for each in padded))
            ):
                return None
            tail = chunk[-65_536:]
    _note_totals(name, tail.rstrip().rpartition(b"\n")[2].decode(errors="replace").split(separator))
    return r"\r\n" if True in ends else r"\n"


def _clean_copy(
    path: Path, name: str, separator: str, n_skipped: int, width: int, header: list[str] | None
) -> TemporaryFile:
    """The rows of data as plain CSV. A malformed row is an error with its line."""
    clean, n_hollow, last = TemporaryFile(), 0, [""]
    with opened(path, name) as file, clean.writing("w", encoding="utf-8", newline="") as copy:
        lines = _without_padding(islice(file, n_skipped, None), separator)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        write = csv.writer(copy, lineterminator="\n", quoting=csv.QUOTE_ALL).writerow
        line = n_skipped + 1
        try:
            for row in reader:
                if not "".join(row).strip(" \t\x1a"):
                    n_hollow += len(row) > 1
                elif len(row) < width or "".join(row[width:]).strip():
                    raise RulelodeError(
                        f"Line {line} of {name} has {counted(len(row), 'cell')}, but the table has {width:,} columns: "
                        f"{separator.join(row)[:80]!r}. Correct the line, and put quotes around any cell with "
                        f"{separator!r}."
                    )
                elif row == header:
                    raise RulelodeError(
                        f"Line {line} of {name} repeats the header. Remove it, or read the parts with a glob. "
                        "If it is data, add --header."
                    )
                else:
                    write(last := row[:width])
                line = n_skipped + reader.line_num + 1
        except csv.Error:
            raise RulelodeError(f"Line {line} of {name} has a quote that is not closed, or text after one.") from None
    if n_hollow:
        note(f"Skipped {counted(n_hollow, 'row')} of {name} with nothing but separators.")
    _note_totals(name, last)
    return clean


def _without_padding(lines: Iterable[str], separator: str) -> Iterator[str]:
    """Spaces after a closing quote, which a strict reader takes for stray text."""
    quoted = re.compile(rf'("(?:[^"]|"")*+")(?: +(?={re.escape(separator)}|\r?$))?')
    is_inside = False
    for line in lines:
        is_whole = not is_inside and line.count('"') % 2 == 0
        yield quoted.sub(r"\1", line) if is_whole and '" ' in line else line
        is_inside = not is_whole and is_inside == (line.count('"') % 2 == 0)


def _note_totals(name: str, last_row: Sequence[str]) -> None:
    if _TOTALS.fullmatch(label := last_row[0].strip(' "')):
        note(f"The last row of {name} starts with {label!r}, and was read as data. If it holds totals, remove it.")
