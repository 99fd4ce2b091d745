"""Temporary files that last as long as something refers to them."""

import atexit
import mmap
import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

from rulelode.messages import RulelodeError

FOLDERS: set[str] = set()  # to clear away if the process must end at once


class TemporaryFile:
    def __init__(self, suffix: str = "") -> None:
        with _reporting_a_full_disk(), tempfile.NamedTemporaryFile(suffix=suffix, dir=folder(), delete=False) as file:
            self.path = Path(file.name)
        weakref.finalize(self, _remove, self.path)

    @contextmanager
    def writing(self, mode: str = "wb", **options: Any) -> Iterator[IO[Any]]:
        with _reporting_a_full_disk(), self.path.open(mode, **options) as file:
            yield file

    def mapped(self, is_shared: bool = False) -> mmap.mmap:
        """Only what is touched is read, and it leaves memory with the map. Changes last only if it `is_shared`."""
        descriptor = os.open(self.path, os.O_RDWR)
        try:
            return mmap.mmap(descriptor, 0, access=mmap.ACCESS_WRITE if is_shared else mmap.ACCESS_COPY)
        finally:
            os.close(descriptor)


@contextmanager
def _reporting_a_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno is None:  # not the disk's fault, but that of what is being copied
            raise
        raise RulelodeError(
            f"Cannot write a temporary file: {error.strerror}. Free some space, or set TMPDIR to a larger disk."
        ) from None


def _remove(path: Path) -> None:
    with suppress(OSError):  # whatever is left goes with the folder
        path.unlink()


def folder() -> str:
    return _folder().name


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    with _reporting_a_full_disk():
        made = tempfile.TemporaryDirectory(prefix="rulelode-", ignore_cleanup_errors=True)
    FOLDERS.add(made.name)
    atexit.register(made.cleanup)
    return made
