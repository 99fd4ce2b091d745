"""Columns that are kept in the names of folders, as in loans/term=36/part-0.parquet."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from rulelode.messages import RulelodeError, listing

_MISSING = ("__HIVE_DEFAULT_PARTITION__", "NULL", "")


def partition_values(paths: Sequence[Path]) -> dict[str, list[str | None]]:
    """Each such column, with its value for each file. Only the path as the user wrote it counts."""
    found = [dict(map(_key_and_value, filter(lambda part: "=" in part[1:], path.parent.parts))) for path in paths]
    for path, own in zip(paths, found, strict=True):
        if differing := own.keys() ^ found[0].keys():
            raise RulelodeError(
                f"{path} and {paths[0]} differ in the partition columns {listing(sorted(differing))}. Narrow the glob."
            )
    return {key: [own[key] for own in found] for key in found[0]}


def _key_and_value(folder: str) -> tuple[str, str | None]:
    key, _, value = folder.partition("=")
    return unquote(key), None if value in _MISSING else unquote(value)
