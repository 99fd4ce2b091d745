"""A model as a JSON file of plain data: its stored tables, without the SQL. Everything in it is checked on loading."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from rulelode.engine.export.model_format import FORMAT, ROWS, VERSION, CoefficientRow, ModelFile, RunRow, check
from rulelode.engine.model import restoring, tables
from rulelode.engine.model.model import Model
from rulelode.messages import RulelodeError


def model_json(facts: Mapping[str, Any], model: Model) -> str:
    """One line for each row of each table."""
    frames = tables.model_tables(model)
    run = {name: facts.get(name) for name in RunRow.__struct_fields__} | {"combiner": model.combiner}
    run["read_plan"] = asdict(facts["read_plan"])
    run["settings"] = {name: value for name, value in facts["settings"].items() if name != "where"}
    parts = {"format": json.dumps(FORMAT), "version": str(VERSION), "run": tables.as_json(run)}
    for name, kind in ROWS.items():
        frame = frames.get(name, pl.DataFrame())
        rows = frame.select(column for column in kind.__struct_fields__ if column in frame.columns).to_dicts()
        parts[name] = _lines(
            [
                {key: value for key, value in row.items() if value is not None or key in ("lower", "upper")}
                for row in rows
            ]
        )
    details = (f'"{name}": {_lines(frame.to_dicts())}' for name, frame in model.all_details.items() if frame.height)
    parts["details"] = "{" + ",\n".join(details) + "}"
    return "{\n" + ",\n".join(f'"{name}": {text}' for name, text in parts.items()) + "\n}\n"


def read_model(path: Path) -> tuple[dict[str, Any], Model]:
    try:
        data = msgspec.json.decode(path.read_text(encoding="utf-8-sig"))
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise RulelodeError(f"{path} is not a rulelode model file. Make one with export and --format=json.")
        if isinstance(data.get("version"), int) and data["version"] > VERSION:
            raise RulelodeError(
                f"{path} is a model file of version {data['version']}, and this rulelode reads up to {VERSION}. "
                "Upgrade rulelode."
            )
        file = msgspec.convert(data, ModelFile)
        check(file)
        facts = {**msgspec.structs.asdict(file.run), "kind": "model"}
        facts["read_plan"] = restoring.plan_of(file.run.read_plan, file.run.settings)
        model = restoring.model_of(facts, lambda name: _frame(getattr(file, name), ROWS[name]))
        return facts, replace(model, details={name: _frame(rows) for name, rows in file.details.items()})
    except OSError as error:
        raise RulelodeError(f"Cannot read {path}: {error.strerror}.") from None
    except RulelodeError:
        raise
    except (ArithmeticError, ValueError, TypeError, RecursionError, pl.exceptions.PolarsError) as error:
        raise RulelodeError(f"The model file {path} is damaged: {error}. Export it again.") from None


def _lines(rows: list[dict[str, Any]]) -> str:
    return "[" + ",".join(f"\n  {json.dumps(row, ensure_ascii=False, allow_nan=False)}" for row in rows) + "\n]"


def _frame(rows: list[Any], kind: Any = None) -> pl.DataFrame:
    if kind is None:
        return pl.DataFrame(rows, infer_schema_length=None)
    frame = pl.DataFrame({name: [getattr(row, name) for row in rows] for name in kind.__struct_fields__})
    return frame.cast(
        {pl.Null: pl.Int64 if kind is CoefficientRow else pl.Float64, pl.List(pl.Null): pl.List(pl.Int64)}
    )
