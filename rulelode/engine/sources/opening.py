"""From whatever the user names as a source to a `Table`."""

import os
from pathlib import Path
from typing import Any

from rulelode.engine.sources.files import file_table, matching_files, relation_table
from rulelode.engine.sources.frames import frame_table
from rulelode.engine.sources.table import Table
from rulelode.engine.store.file import Store
from rulelode.messages import RulelodeError, progress, suggestion


def open_source(source: Any, store: Store | None = None, ragged: bool | None = False) -> Table:
    """A file or glob, else a table or view in the store, else data in memory. For `ragged`, see `file_table`."""
    if not isinstance(source, str | os.PathLike):
        return frame_table(source)
    name = os.fspath(source)
    progress(f"Reading {name}")
    if paths := matching_files(name):
        return file_table(name, paths, ragged)
    relations = store.relations() if store else {}
    known = next((known for known in relations if known.lower() == name.lower()), None)
    if store and known:
        return relation_table(known, relations[known], lambda: store.reading(f"read {known}"))

    path = Path(name).expanduser()
    if path.is_dir():
        raise RulelodeError(f"{name} is a folder. Name a file, or a glob such as '{path / '*.parquet'}'.")
    neighbours = {entry.name: str(entry) for entry in path.parent.iterdir()} if path.parent.is_dir() else {}
    hint = suggestion(name, relations) or suggestion(path.name, neighbours, "Check the name and the folder.")
    raise RulelodeError(f"No file {'or table ' if store else ''}{name!r}. {hint}")
