"""Rows as files that appear whole or not at all."""

import os
import shutil
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

import polars as pl

from rulelode.engine.runtime import commits
from rulelode.engine.runtime.partitions import peeked
from rulelode.engine.runtime.temporary import Folder, TemporaryFile
from rulelode.engine.store.plain import for_csv, for_json
from rulelode.messages import RulelodeError, UsageError

FORMATS = (".parquet", ".csv", ".tsv", ".json", ".jsonl", ".xlsx")


@dataclass(frozen=True)
class Output:
    """A file to write, and whether it may take the place of one that is there."""

    path: Path
    replace: bool

    @classmethod
    def checked(
        cls,
        output: str | os.PathLike[str],
        replace: bool,
        protected: Iterable[Path],
        formats: Collection[str] | None = FORMATS,
    ) -> "Output":
        """Before the work, so that a wrong name costs no time."""
        path = Path(output).expanduser()
        kept = (own for other in protected for own in (other, other.with_name(f"{other.name}.wal")))
        if any(path.samefile(own) if path.exists() and own.exists() else path.resolve() == own for own in kept):
            raise RulelodeError(f"{path} is the input or the database, and is never overwritten. Choose another file.")
        if formats is not None and path.suffix.lower() not in formats:
            raise UsageError(f"Cannot tell the format of {path}. End its name with one of {', '.join(formats)}.")
        if not path.parent.is_dir():
            raise RulelodeError(f"There is no folder {path.parent}. Create it, or choose another.")
        if path.exists() and not path.is_file():
            raise RulelodeError(f"{path} is a folder or a device. Name a file.")
        if path.exists() and not replace:
            raise RulelodeError(f"{path} already exists. Add --replace=True, or choose another file.")
        return cls(path, replace)

    def write_text(self, text: str) -> None:
        with self._drafting() as draft:
            draft.write_bytes(text.encode())

    def write_frames(self, frames: Iterable[pl.DataFrame], exact: bool = False, suffix: str | None = None) -> None:
        """At least one frame, all with the same columns."""
        frames, suffix = iter(frames), suffix or self.path.suffix.lower()
        with self._drafting() as draft:
            if suffix == ".xlsx":
                from rulelode.engine.store.workbook import write_workbook

                write_workbook(frames, draft)
            elif suffix == ".parquet":
                _write_parquet(frames, draft)
            else:
                with draft.open("w", encoding="utf-8", newline="") as file:
                    file.writelines(as_text(frames, suffix, exact))

    @contextmanager
    def _drafting(self) -> Iterator[Path]:
        """A place to write, which becomes the file only if the block ends well."""
        path = self.path.resolve()
        with _reporting_errors(str(self.path)), beside(path) as draft:
            yield draft
            with draft.open("ab") as file:
                os.fsync(file.fileno())
            written = commits.commit(lambda: (_replace if self.replace else _add)(draft, path).name)
        if written != path.name:
            raise RulelodeError(
                f"{self.path} appeared while the job ran, and was kept. The result is beside it, in {written}."
            )


@contextmanager
def beside(path: Path) -> Iterator[Path]:
    """A place on the same disk as `path`, which is cleared away afterwards."""
    with Folder(path.parent, ".rulelode-") as folder:
        yield folder / path.name


def staged(frames: Iterable[pl.DataFrame]) -> TemporaryFile:
    """The rows in a temporary Parquet file."""
    file = TemporaryFile(".parquet")
    with _reporting_errors("a temporary file"):
        _write_parquet(iter(frames), file.path)
    return file


@contextmanager
def _reporting_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.ComputeError) as error:
        raise RulelodeError(f"Cannot write {name}: {getattr(error, 'strerror', None) or error}.") from None


def _replace(draft: Path, path: Path) -> Path:
    """Whoever could not read the old file cannot read the new one."""
    with suppress(FileNotFoundError):
        old = path.stat()
        if hasattr(os, "chown"):
            for owner in (old.st_uid, -1):  # only the superuser can give a file away
                with suppress(PermissionError):
                    os.chown(draft, owner, old.st_gid)
        shutil.copymode(path, draft)
    return draft.replace(path)


def _add(draft: Path, path: Path) -> Path:
    """Under the first free name of o.csv, o-1.csv, o-2.csv, ... A link, unlike a rename, fails on a name in use."""
    names = chain([path], (path.with_stem(f"{path.stem}-{number}") for number in count(1)))
    while True:
        name = next(names)
        try:
            os.link(draft, name)
            return name
        except OSError:
            if not os.path.lexists(name):  # this disk has no links
                return draft.rename(name)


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
