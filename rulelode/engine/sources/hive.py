"""Columns that are kept in the names of folders, as in loans/term=36/part-0.parquet."""

from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import unquote

from rulelode import sql
from rulelode.engine.sources.precedent import Precedent
from rulelode.messages import RulelodeError, listing

Partitions = dict[str, list[str | None]]  # each such column, with its value for each file
_MISSING = ("__HIVE_DEFAULT_PARTITION__", "NULL", "")


def partitions_of(
    source: str, paths: Sequence[Path], precedent: Precedent | None, is_stored: Callable[[str], bool] = lambda _: False
) -> Partitions:
    """A folder that the source spells out is only where the data lies, unless an earlier run had it as a column."""
    spelt_out = set(Path(source).expanduser().parts)

    def is_column(folder: str) -> bool:
        is_known = precedent is not None and precedent.of(key_and_value(folder)[0]) is not None
        return "=" in folder[1:] and (is_known or folder not in spelt_out)

    found = [dict(map(key_and_value, filter(is_column, path.parent.parts))) for path in paths]
    for path, own in zip(paths, found, strict=True):
        if differing := own.keys() ^ found[0].keys():
            raise RulelodeError(
                f"{path} and {paths[0]} differ in the partition columns {listing(sorted(differing))}. Narrow the glob."
            )
    return {key: [own[key] for own in found] for key in found[0] if not is_stored(key)}


def in_sql(partitions: Partitions) -> list[str]:
    """As columns of text, to select from one of DuckDB's scans of the files."""
    return [
        f"CAST([{', '.join('NULL' if value is None else sql.text(value) for value in values)}] AS VARCHAR[])"
        f"[CAST(file_index AS BIGINT) + 1] AS {sql.identifier(key)}"
        for key, values in partitions.items()
    ]


def key_and_value(folder: str) -> tuple[str, str | None]:
    key, _, value = folder.partition("=")
    return unquote(key), None if value in _MISSING else unquote(value)
