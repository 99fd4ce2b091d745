"""JSON Lines, or a JSON array of records."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from rulelode import sql
from rulelode.engine.sources import notations
from rulelode.engine.sources.cells import Typing
from rulelode.engine.sources.dialect import DATE_ORDERS, current_dialect
from rulelode.engine.sources.relations import file_literal, relation_table
from rulelode.engine.sources.table import Table
from rulelode.engine.sources.text import opened
from rulelode.engine.store.scratch import fetch, heeding, scratch
from rulelode.messages import RulelodeError

_SAMPLED_RECORDS = 500
_AS_CELLS = ("JSON", "DATE", "TIMESTAMP")  # DuckDB would take 15-01-24 for a day in the year 15


def json_table(name: str, paths: Sequence[Path]) -> Table:
    """Types come from every record. A field of several types, or of dates, is read as CSV cells are."""
    scan = f"read_json([{', '.join(map(file_literal, paths))}], hive_partitioning = false"
    scan += ", dateformat = 'iso', timestampformat = 'iso'"
    found = _found_types(name, paths, scan)
    as_text = {key: "VARCHAR" if kind in _AS_CELLS else kind.replace("JSON", "VARCHAR") for key, kind in found.items()}
    columns = ", ".join(f"{sql.text(key)}: {sql.text(kind)}" for key, kind in as_text.items())
    relation = f"{scan}, columns = {{{columns}}}, records = {sql.text(str(list(found) != ['json']).lower())})"
    table = relation_table(name, relation, lambda: scratch(f"read {name}"), {key: key for key in found})
    _check_keys(table)
    with scratch(f"read {name}") as connection:
        sample = fetch(connection, f"FROM {relation} LIMIT {_SAMPLED_RECORDS}")
    typed = {
        key for key, own in zip(found, sample, strict=True) if found[key] not in _AS_CELLS and not _holds_dates(own)
    }
    return replace(table, typing=Typing(current_dialect()) if len(typed) < len(found) else None, typed=typed)


def _found_types(name: str, paths: Sequence[Path], scan: str) -> dict[str, str]:
    query = f"FROM {scan}, sample_size = -1, union_by_name = true, map_inference_threshold = -1)"
    try:
        with scratch(f"read {name}") as connection:
            found = heeding(connection, lambda: connection.sql(query))
            types = dict(zip(found.columns, map(str, found.types), strict=True))
        if types == {"json": "JSON"}:
            raise RulelodeError(f"{name} has values that are not records, or not all alike. Remove the odd ones.")
    except RulelodeError:
        for path in paths:  # DuckDB's own line number is too high
            _check_lines(path, name if len(paths) == 1 else str(path))
        raise
    return types


def _check_lines(path: Path, name: str) -> None:
    with opened(path, name) as file:
        for number, line in enumerate(map(str.strip, file), 1):
            if number == 1 and (line.startswith("[") or line == "{"):  # not a record on each line
                return
            try:
                is_record = isinstance(json.loads(line or "{}"), dict)
            except ValueError:
                is_record = False
            if not is_record:
                raise RulelodeError(f"Line {number} of {name} is not a JSON record: {line[:80]!r}. Correct the line.")


def _check_keys(table: Table) -> None:
    """DuckDB gives a second spelling of a key a number, and then finds no values under that name."""
    for column in table.column_names:
        key, _, number = column.rpartition("_")
        is_numbered = number.isdecimal() and key not in table.column_names and table.has(key)
        if is_numbered and not any(table.ask([column], lambda batch: next(iter(batch.values())).count())):
            raise RulelodeError(
                f"{table.name} has the keys {table.find(key)!r} and {key!r}. Spell them alike, or rename one."
            )


def _holds_dates(column: pl.Series) -> bool:
    """Mostly, so that a stray is named. JSON has said that it is text, so 10.11.12 is more likely a version."""
    if column.dtype != pl.String:
        return False
    texts = column.alias("").drop_nulls().str.strip_chars()
    dated = texts.filter(texts.str.contains(notations.LIKE_A_DATE) & texts.str.contains(r"\b\d{4}|/"))
    return any(2 * notations.moments(dated, order).count() > (texts != "").sum() for order in DATE_ORDERS)
