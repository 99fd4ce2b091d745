"""JSON Lines, or a JSON array of records."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import polars as pl

from rulelode import sql
from rulelode.engine.sources import hive, notations
from rulelode.engine.sources.cells import Typing
from rulelode.engine.sources.notations import DATE_ORDERS
from rulelode.engine.sources.precedent import mark_for
from rulelode.engine.sources.relations import file_literal, relation_table
from rulelode.engine.sources.table import Table
from rulelode.engine.sources.text import SourceFile
from rulelode.engine.store.scratch import execute, fetch, heeding, scratch
from rulelode.messages import RulelodeError, folded

_SAMPLED_RECORDS = 500
_AS_CELLS = ("JSON", "DATE", "TIMESTAMP")  # DuckDB would take 15-01-24 for a day in the year 15


def json_table(name: str, files: Sequence[SourceFile]) -> Table:
    """Types come from every record. A field of several types, or of dates, is read as CSV cells are."""
    scan = f"read_json([{', '.join(file_literal(file.path) for file in files)}], hive_partitioning = false"
    scan += ", dateformat = 'iso', timestampformat = 'iso'"
    found = _found_types(name, files, scan)
    as_text = {key: "VARCHAR" if kind in _AS_CELLS else kind.replace("JSON", "VARCHAR") for key, kind in found.items()}
    as_text |= dict.fromkeys(_wide_integers(name, scan, found), "VARCHAR")
    plan, precedent = files[0].plan, files[0].precedent
    with_commas = [key for key, kind in found.items() if kind == "JSON" and mark_for(key, plan, precedent) == "comma"]
    as_text |= dict.fromkeys(with_commas, "JSON")
    columns = ", ".join(f"{sql.text(key)}: {sql.text(kind)}" for key, kind in as_text.items())
    relation = f"{scan}, columns = {{{columns}}}, records = {sql.text(str(list(found) != ['json']).lower())})"
    keys = set(map(folded, found))
    partitions = hive.partitions_of(name, [file.path for file in files], precedent, lambda key: folded(key) in keys)
    if with_commas or partitions:
        own = f"* REPLACE ({', '.join(map(_with_decimal_comma, with_commas))})" if with_commas else "*"
        relation = f"(SELECT {', '.join([own, *hive.in_sql(partitions)])} FROM {relation})"
        found |= dict.fromkeys(partitions, "JSON")
    table = relation_table(name, relation, lambda: scratch(f"read {name}"), {key: key for key in found})
    _check_keys(table)
    with scratch(f"read {name}") as connection:
        sample = fetch(connection, f"FROM {relation} LIMIT {_SAMPLED_RECORDS}")
    typed = {
        key for key, own in zip(found, sample, strict=True) if found[key] not in _AS_CELLS and not _holds_dates(own)
    }
    return replace(table, typing=Typing(plan) if len(typed) < len(found) else None, typed=typed, plan=plan)


def _with_decimal_comma(key: str) -> str:
    """A field's text, with its real numbers written as its other values are."""
    field = sql.identifier(key)
    return f"replace({field} ->> '$', '.', if(json_type({field}) = 'DOUBLE', ',', '.')) AS {field}"


def _found_types(name: str, files: Sequence[SourceFile], scan: str) -> dict[str, str]:
    query = f"FROM {scan}, sample_size = -1, union_by_name = true, map_inference_threshold = -1)"
    try:
        with scratch(f"read {name}") as connection:
            found = heeding(connection, lambda: connection.sql(query))
            types = dict(zip(found.columns, map(str, found.types), strict=True))
        if types == {"json": "JSON"}:
            raise RulelodeError(f"{name} has values that are not records, or not all alike. Remove the odd ones.")
    except RulelodeError:
        for file in files:  # DuckDB's own line number is too high
            _check_lines(file)
        raise
    return types


def _wide_integers(name: str, scan: str, types: dict[str, str]) -> list[str]:
    """The fields with ids of 19 digits or more. DuckDB would round them, or give a type that Polars lacks."""
    keys = [key for key, kind in types.items() if kind == "DOUBLE"]
    is_wide: Sequence[bool] = ()
    if keys:
        columns = ", ".join(f"{sql.text(key)}: 'VARCHAR'" for key in keys)
        tests = ", ".join(f"bool_and(regexp_full_match({sql.identifier(key)}, '-?[0-9]+'))" for key in keys)
        with scratch(f"read {name}") as connection:
            is_wide = execute(connection, f"SELECT {tests} FROM {scan}, columns = {{{columns}}}, records = 'true')")[0]
    return [*compress(keys, is_wide), *(key for key, kind in types.items() if kind == "HUGEINT")]


def _check_lines(file: SourceFile) -> None:
    with file.opened() as opened:
        for number, line in enumerate(map(str.strip, opened), 1):
            if number == 1 and (line.startswith("[") or line == "{"):  # not a record on each line
                return
            try:
                is_record = isinstance(json.loads(line or "{}"), dict)
            except ValueError:
                is_record = False
            if not is_record:
                raise RulelodeError(
                    f"Line {number} of {file.name} is not a JSON record: {line[:80]!r}. Correct the line."
                )


def _check_keys(table: Table) -> None:
    """DuckDB gives a second spelling of a key a number, and then finds no values under that name."""
    for column in table.column_names:
        key, _, number = column.rpartition("_")
        is_numbered = number.isdecimal() and key not in table.column_names and table.has(key)
        if is_numbered and not any(table.map([column], lambda batch: next(iter(batch.values())).count())):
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
