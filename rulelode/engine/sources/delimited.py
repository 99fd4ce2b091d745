"""CSV and its kin. DuckDB parses the rows; a file that it would refuse for no real fault is first copied clean."""

import codecs
import csv
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from rulelode import sql
from rulelode.engine.runtime.temporary import TemporaryFile
from rulelode.engine.sources import cells, headers
from rulelode.engine.sources.plan import ReadPlan
from rulelode.engine.sources.precedent import Precedent
from rulelode.engine.sources.relations import file_literal, relation_table
from rulelode.engine.sources.table import Table
from rulelode.engine.sources.text import SourceFile
from rulelode.engine.store.scratch import scratch
from rulelode.messages import RulelodeError, counted, note

SEPARATORS = "\t;|,"  # a comma comes last, since it may be a decimal mark
_SAMPLED_ROWS = 500
_SAMPLED_CHARACTERS = 300_000
_CHUNK = 1 << 24
_COMMA_DECIMALS = re.compile(r"[^,\n]*[^\W\d][^,\n]*(\n+-?\d+(,\d+)?)++")  # one named column of them
MAX_ROW_BYTES = 2_000_000
_WIDE = 500  # columns, past which DuckDB's vector for each takes more memory than the rows do


@dataclass(frozen=True)
class Opening:
    """A file's first rows, each of them whole."""

    separator: str
    rows: list[list[str]]
    line_ends: list[int]  # lines up to the end of each row

    @classmethod
    def of(cls, file: SourceFile, separator: str | None = None) -> "Opening":
        """By default, with the separator that gives the most rows one width."""
        skipped, size = file.plan.skip_lines or 0, 0
        lines: list[str] = []
        with file.opened() as opened:
            n_quotes = n_rows = 0
            for line in islice(opened, skipped, None):
                lines.append(line if lines else line.removeprefix("\ufeff"))
                size, n_quotes = size + len(line), n_quotes + line.count('"')
                n_rows += (is_whole := n_quotes % 2 == 0)
                is_enough = n_rows >= _SAMPLED_ROWS or (size > _SAMPLED_CHARACTERS and n_rows > 10)
                if (is_whole and is_enough) or (size > MAX_ROW_BYTES and len(lines) > 10):
                    break
            text = "".join(lines)
            if text[:200].count("\0") > 20:
                raise file.not_decoded()
            tried = separator or file.plan.separator or [each for each in SEPARATORS if each in text]
            tried = tried or (file.precedent and file.precedent.plan.separator) or ","
            if tried == [","] and _COMMA_DECIMALS.fullmatch(text.replace("\r", "").rstrip()):
                tried = ";"
            samples = [cls._split(lines, each, skipped) for each in tried]
        return max(samples, key=cls._fitness)

    @classmethod
    def _split(cls, lines: list[str], separator: str, skipped: int) -> "Opening":
        reader = csv.reader(_unindented(lines, separator), delimiter=separator, skipinitialspace=True)
        rows = []
        ends = []
        for row in reader:
            rows.append(list(map(str.strip, row)))
            ends.append(skipped + reader.line_num)
        return cls(separator, rows, ends)

    @property
    def first(self) -> list[str]:
        return next(filter(any, self.rows), [])

    def _fitness(self) -> tuple[bool, int]:
        width, n_rows = headers.usual_width(self.rows)
        return width > 1, n_rows if width > 1 else len(self.rows[0]) if self.rows else 0


def delimited_table(file: SourceFile) -> Table:
    name, kept = file.name, []
    plan = _laid_out_as_before(file, file.precedent) if file.precedent else file.plan
    sample = Opening.of(file, plan.separator)
    heading = headers.heading(name, sample.rows, plan)
    width = len(heading.names)
    separator = sample.separator
    below = sample.rows[heading.n_rows :]
    n_skipped = sample.line_ends[heading.n_rows - 1] if heading.n_rows else plan.skip_lines or 0
    is_even = heading.n_rows <= 1 >= n_skipped and separator != " " and all(len(row) in (0, width) for row in below)
    readable = file
    if is_even and (file.is_gzipped or codecs.lookup(plan.encoding or "utf-8").name not in ("utf-8", "utf-8-sig")):
        kept.append(plain := TemporaryFile())
        with file.opened() as opened, plain.writing("w", encoding="utf-8", newline="") as copy:
            shutil.copyfileobj(opened, copy, _CHUNK)
        readable = SourceFile(plain.path, name, ReadPlan())
    path, line_end = readable.path, _line_end(readable, separator) if is_even else None
    has_header = bool(n_skipped)
    header = heading.names if width > 1 and file.plan.header is None and has_header else None
    if line_end is None:
        kept = [_clean_copy(file, separator, n_skipped, width, header)]
        path, separator, line_end, has_header = kept[0].path, ",", r"\n", False
    # Columns go by number, since SQL would confuse names that differ only in case.
    sql_names = {column: f"c{number}" for number, column in enumerate(heading.names)}
    columns = ", ".join(f"c{number}: 'VARCHAR'" for number in range(width))
    scan = sql.statement(
        "read_csv",
        file=file_literal(path),
        columns=columns,
        separator=sql.text(separator),
        header=has_header,
        line_end=sql.text(line_end),
        # Threads find their first row by trying line ends, which fails where cells hold many.
        parallel=not sample.line_ends or sample.line_ends[-1] - sample.line_ends[0] < 2 * len(sample.rows),
    )
    table = relation_table(name, f"({scan})", lambda: scratch(f"read {name}"), sql_names)
    if width > _WIDE:
        table = replace(table, stream=partial(_wide_batches, path, separator, has_header, sql_names))

    def stream(names: Sequence[str], size: int | None, _copies: object = kept) -> Iterator[list[pl.Series]]:
        try:
            yield from table.stream(names, size)
        except RulelodeError:
            _clean_copy(file, sample.separator, n_skipped, width, header)  # finds the line, and names the fault
            raise

    usual_mark = cache(lambda: cells.mark_in(chain.from_iterable(below), sample.separator))
    usual_order = cache(lambda: cells.order_in(chain.from_iterable(below)))
    names = plan.columns if heading.has_header else heading.names
    plan = replace(file.plan, separator=sample.separator, header=heading.has_header, columns=names)
    typing = cells.Typing(plan, usual_mark, usual_order)
    return replace(table, column_names=heading.names, stream=stream, typing=typing, plan=plan)


def _wide_batches(
    path: Path, separator: str, has_header: bool, keys: Mapping[str, str], names: Sequence[str], size: int | None
) -> Iterator[list[pl.Series]]:
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    block = int(np.clip(2 * (size or _CHUNK) * len(keys), 2 * MAX_ROW_BYTES, _CHUNK))
    wanted = [keys[name] for name in names]
    types = dict.fromkeys(wanted, pa.string())
    try:
        with path.open("rb") as file:
            batches = arrow_csv.open_csv(
                file,
                arrow_csv.ReadOptions(
                    column_names=[*keys.values()], skip_rows_after_names=has_header, block_size=block
                ),
                arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True),
                arrow_csv.ConvertOptions(
                    column_types=types, include_columns=wanted, null_values=[""], strings_can_be_null=True
                ),
            )
            for batch in chain(batches, [batches.schema.empty_table()]):
                yield pl.DataFrame(batch).get_columns()
    except pa.ArrowInvalid as error:
        raise RulelodeError(f"Cannot read the rows: {error}") from None


def _laid_out_as_before(file: SourceFile, precedent: Precedent) -> ReadPlan:
    """Spares the guesses, which a file of a few rows would mislead.

    A first row with the run's columns is the header. A first row without them is data, if the run's source had no
    header either and was as wide.
    """
    plan, before = file.plan, precedent.plan
    if plan.columns or plan.header is False or not precedent.columns:
        return plan
    separators = plan.separator or dict.fromkeys((before.separator or "") + SEPARATORS)
    samples = [Opening.of(file, separator) for separator in separators]

    def fitness(sample: Opening) -> tuple[int, int]:
        width = len(sample.first)
        return sum(map(bool, map(precedent.of, sample.first))), sum(len(row) == width for row in sample.rows)

    best = max(samples, key=fitness)
    if 2 * fitness(best)[0] > min(len(best.first), len(precedent.columns)):
        return replace(plan, separator=best.separator, header=True, skip_lines=plan.skip_lines or 0)
    if before.header is False and plan.header is None and len(samples[0].first) == len(before.columns):
        skipped = plan.skip_lines or 0
        values = {value for expected in precedent.columns.values() for value in expected.categories}
        if any(precedent.of(cell) and cell not in values for cell in samples[0].first):
            return replace(plan, separator=samples[0].separator, header=True, skip_lines=skipped)
        return replace(plan, separator=samples[0].separator, header=False, columns=before.columns, skip_lines=skipped)
    return plan


def _line_end(source: SourceFile, separator: str) -> str | None:
    """As DuckDB spells it. None if the file mixes kinds, pads quotes, repeats its first line, or has a hollow row."""
    padded = [each.encode() for each in (f'{separator} "', f"{separator}  ", f'" {separator}', '" \n', '" \r', '"  ')]
    ends, tail = set(), b"\n"
    with source.opened(), source.path.open("rb") as file:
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
    headers.note_totals(source.name, tail.rstrip().rpartition(b"\n")[2].decode(errors="replace").split(separator))
    return r"\r\n" if True in ends else r"\n"


def _clean_copy(
    source: SourceFile, separator: str, n_skipped: int, width: int, header: list[str] | None
) -> TemporaryFile:
    """The rows of data as plain CSV. A malformed row is an error with its line."""
    name, clean, n_hollow, last = source.name, TemporaryFile(), 0, [""]
    with source.opened() as file, clean.writing("w", encoding="utf-8", newline="") as copy:
        lines = _without_padding(_unindented(islice(file, n_skipped, None), separator), separator)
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
                elif sum(map(len, row)) > MAX_ROW_BYTES // 4 and len(",".join(row).encode()) > MAX_ROW_BYTES:
                    raise RulelodeError(
                        f"Line {line} of {name} starts a row of over {MAX_ROW_BYTES / 1e6:g} MB, which is the limit. "
                        "Shorten its cells, or save the table as Parquet."
                    )
                elif row == header:
                    raise RulelodeError(
                        f"Line {line} of {name} repeats the header. Remove it, or read the parts with a glob. "
                        "If it is data, add --header=True."
                    )
                else:
                    write(last := row[:width])
                line = n_skipped + reader.line_num + 1
        except csv.Error:
            raise RulelodeError(f"Line {line} of {name} has a quote that is not closed, or text after one.") from None
    if n_hollow:
        note(f"Skipped {counted(n_hollow, 'row')} of {name} with nothing but separators.")
    headers.note_totals(name, last)
    return clean


def _without_padding(lines: Iterable[str], separator: str) -> Iterator[str]:
    """Spaces after a closing quote, which a strict reader takes for stray text."""
    quoted = re.compile(rf'("(?:[^"]|"")*+")(?: +(?={re.escape(separator)}|\r?$))?')
    is_inside = False
    for line in lines:
        is_whole = not is_inside and line.count('"') % 2 == 0
        yield quoted.sub(r"\1", line) if is_whole and '" ' in line else line
        is_inside = not is_whole and is_inside == (line.count('"') % 2 == 0)


def _unindented(lines: Iterable[str], separator: str) -> Iterable[str]:
    """Where spaces part the cells, those at the end of a line would make one more."""
    return (line.strip(" \r\n") + "\n" for line in lines) if separator == " " else lines
