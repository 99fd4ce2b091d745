"""A run as SQL, a model file or a table of rules."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from rulelode.api.stored_runs import Run
from rulelode.engine.store import outputs
from rulelode.engine.store.outputs import Output
from rulelode.messages import RulelodeError, UsageError, flag, note
from rulelode.options.commands import Export
from rulelode.options.declaring import declared

_FORMATS = declared(Export)["format"].choices
_FOR_ONE_FORMAT = {"dialect", "table", "keep", "where", "order_by"}
_OPTIONS = {"sql": ("dialect", "table", "keep"), "json": ()}


def export(run: Run, arguments: Export, output: Output | None) -> str | None:
    """The text, if there is no output to write it to."""
    suffix = output.path.suffix.lower().lstrip(".") if output else None
    if (kind := arguments.format or suffix) not in _FORMATS:
        raise UsageError(f"Say what to export with --format: {', '.join(_FORMATS)}.")
    if output and suffix in _FORMATS and suffix != kind:
        raise UsageError(f"--format is {kind}, but the name {output.path} says {suffix}. Change one of them.")
    for name in sorted(arguments.given & _FOR_ONE_FORMAT - {*_OPTIONS.get(str(kind), ("where", "order_by"))}):
        raise UsageError(f"{flag(name)} does not go with --format={kind}.")
    if kind in _OPTIONS:
        if run.facts["kind"] != "model" and (run.facts["kind"], kind) != ("segments", "sql"):
            raise RulelodeError(
                f"Run {run.name!r} is not a model, so it has no {kind} form. Use --format=csv or --format=parquet."
            )
        text = as_sql(run, arguments.table, arguments.dialect, arguments.keep) if kind == "sql" else as_json(run)
        if output is None:
            return text
        output.write_text(text)
    elif output is not None:
        batches = run.rule_batches(arguments.where, arguments.order_by)
        output.write_frames(map(_for_excel, batches) if kind == "xlsx" else batches, arguments.exact, f".{kind}")
    elif kind == "csv":
        return "".join(outputs.as_text(run.rule_batches(arguments.where, arguments.order_by), ".csv", arguments.exact))
    else:
        raise UsageError(f"--format={kind} needs --output=FILE.")
    return None


def _for_excel(rules: pl.DataFrame) -> pl.DataFrame:
    """A default's predicate names every other rule, which can be more than a cell holds."""
    from rulelode.engine.store.workbook import CHARACTERS

    if "antecedent" not in rules.columns:
        return rules
    is_too_long = (rules["antecedent"].list.len() == 0) & (rules["predicate"].str.len_chars() > CHARACTERS)
    if is_too_long.any():
        note("The default's predicate is too long for an Excel cell, and was left out. CSV and Parquet have it.")
    return rules.with_columns(rules["predicate"].set(is_too_long, None))


def as_sql(run: Run, table: str | None, dialect: str | None, keep: Sequence[str] | None) -> str:
    from rulelode.engine.export.select import model_sql

    source = run.facts["source"]
    if table is None:
        is_table = run.home is not None and run.home.relation_named(source) is not None
        table = source if is_table else Path(source).name.partition(".")[0].replace("the data", "data") or "data"
        note(f"The query reads the table {table!r}. --table names another.")
    return model_sql(run.model, run.plan, table, dialect or "duckdb", keep)


def as_json(run: Run) -> str:
    from rulelode.engine.export.model_file import model_json

    return model_json(run.facts, run.with_details())
