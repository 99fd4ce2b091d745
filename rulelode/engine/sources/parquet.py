"""Parquet files, and folders of them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from rulelode.engine.sources import hive
from rulelode.engine.sources.cells import Typing
from rulelode.engine.sources.relations import file_literal, relation_table
from rulelode.engine.sources.table import Table, require_same_columns
from rulelode.engine.sources.text import SourceFile, format_of
from rulelode.engine.store.scratch import scratch
from rulelode.messages import RulelodeError

SUFFIXES = (".parquet", ".pq")
_LOGS = {"_delta_log": "a Delta Lake", "metadata/version-hint.text": "an Iceberg", ".hoodie": "a Hudi"}


def files_in(folder: Path) -> list[Path]:
    """At any depth, but for the writers' own, whose names start with _ or a dot."""
    for log, kind in _LOGS.items():
        if (folder / log).exists():
            raise RulelodeError(
                f"{folder} is {kind} table, whose files may hold deleted rows. Export it to plain Parquet first."
            )
    return sorted(
        path
        for path in folder.rglob("*")
        if format_of(path) in SUFFIXES
        and path.is_file()
        and not any(part[0] in "_." and "=" not in part for part in path.relative_to(folder).parts)
    )


def parquet_table(name: str, files: Sequence[SourceFile]) -> Table:
    """Folders such as term=36 give a column too, which is typed as a text file's is."""
    listed = ", ".join(file_literal(file.path) for file in files)
    scan = f"read_parquet([{listed}], union_by_name = true, hive_partitioning = false)"
    table = relation_table(name, scan, lambda: scratch(f"read {name}"))
    if len(files) > 1:
        require_same_columns({file.name: column_names(file.path) for file in files})
    plan = files[0].plan
    partitions = hive.partitions_of(name, [file.path for file in files], files[0].precedent, table.has)
    if not (added := hive.in_sql(partitions)):
        return replace(table, plan=plan)
    whole = relation_table(name, f"(SELECT *, {', '.join(added)} FROM {scan})", lambda: scratch(f"read {name}"))
    return replace(whole, plan=plan, typing=Typing(plan), typed=set(table.column_names))


def column_names(path: Path) -> list[str]:
    with path.open("rb") as file:
        return list(pl.read_parquet_schema(file))
