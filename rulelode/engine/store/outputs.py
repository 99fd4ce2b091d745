"""Rows as files that appear whole or not at all."""

import os
import tempfile
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from rulelode.engine.parts import peeked
from rulelode.engine.store.plain import for_csv, for_json
from rulelode.engine.temporary import FOLDERS
from rulelode.messages import RulelodeError, UsageError

FORMATS = (".parquet", ".csv", ".tsv", ".json", ".jsonl", ".xlsx")


def check_output(
    output: str | os.PathLike[str], replace: bool, protected: Iterable[Path], formats: Collection[str] | None = FORMATS
) -> Path:
    path = Path(output).expanduser()
    kept = (own for other in protected for own in (other, other.with_name(f"{other.name}.wal")))
    if any(path.samefile(own) if path.exists() and own.exists() else path.resolve() == own for own in kept):
        raise RulelodeError(f"{path} is the input or the database, and is never overwritten. Choose another --output.")
    if formats is not None and path.suffix.lower() not in formats:
        raise UsageError(f"Cannot tell the format of {path}. End its name with one of {', '.join(formats)}.")
    if not path.parent.is_dir():
        raise RulelodeError(f"There is no folder {path.parent}. Create it, or choose another --output.")
    if path.exists() and not path.is_file():
        raise RulelodeError(f"{path} is a folder or a device. Name a file with --output.")
    if path.exists() and not replace:
        raise RulelodeError(f"{path} already exists. Add --replace, or choose another --output.")
    return path


@contextmanager
def beside(path: Path) -> Iterator[Path]:
    """A place on the same disk as `path`, which is cleared away afterwards."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".rulelode-") as folder:
        FOLDERS.add(folder)
        try:
            yield Path(folder, path.name)
        finally:
            FOLDERS.discard(folder)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A place to write, which becomes `path` only if the block ends well."""
    try:
        with beside(path.resolve()) as draft:
            yield draft
            with draft.open("ab") as file:
                os.fsync(file.fileno())
            draft.replace(path.resolve())
    except (OSError, pl.exceptions.ComputeError) as error:
        raise RulelodeError(f"Cannot write {path}: {getattr(error, 'strerror', None) or error}.") from None


def write_text(text: str, path: Path) -> None:
    with drafting(path) as draft:
        draft.write_bytes(text.encode())


def write_frames(frames: Iterable[pl.DataFrame], path: Path, exact: bool = False, suffix: str | None = None) -> None:
    """At least one frame, all with the same columns."""
    frames, suffix = iter(frames), suffix or path.suffix.lower()
    with drafting(path) as draft:
        if suffix == ".xlsx":
            from rulelode.engine.store.workbook import write_workbook

            write_workbook(frames, draft)
        elif suffix == ".parquet":
            _write_parquet(frames, draft)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.writelines(as_text(frames, suffix, exact))


def as_text(frames: Iterable[pl.DataFrame], suffix: str, exact: bool) -> Iterator[str]:
    separator = "["
    for number, frame in enumerate(frames):
        if suffix == ".jsonl":
            yield for_json(frame).write_ndjson()
        elif suffix != ".json":
            yield for_csv(frame, exact).write_csv(
                include_header=not number, separator="\t" if suffix == ".tsv" else ","
            )
        elif frame.height:
            yield separator + for_json(frame).write_json()[1:-1]
            separator = ","
    if suffix == ".json":
        yield "[]\n" if separator == "[" else "]\n"


def _write_parquet(frames: Iterator[pl.DataFrame], path: Path) -> None:
    only, frames = peeked(frames)
    if only is not None:
        only.write_parquet(path)
        return
    from pyarrow import parquet

    rows = next(frames).to_arrow()
    with parquet.ParquetWriter(path, rows.schema, compression="zstd") as writer:
        writer.write_table(rows)
        del rows
        deque(map(writer.write_table, map(pl.DataFrame.to_arrow, frames)), maxlen=0)
