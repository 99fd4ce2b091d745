"""Temporary files that last as long as something refers to them."""

import mmap
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from rulelode.messages import RulelodeError

_FOLDERS: set[Path] = set()
_shared: Callable[[], "Folder | None"] = lambda: None  # noqa: E731  # a weak reference, once there is a folder


class Folder:
    """By default among the system's temporary files."""

    def __init__(self, parent: Path | None = None, prefix: str = "rulelode-") -> None:
        self.path = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
        _FOLDERS.add(self.path)
        self._remove = weakref.finalize(self, _remove, self.path, os.getpid())

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_exception: object) -> None:
        self._remove()


class TemporaryFile:
    def __init__(self, suffix: str = "") -> None:
        self._folder = _shared_folder()
        with (
            reporting_a_full_disk(),
            tempfile.NamedTemporaryFile(suffix=suffix, dir=self._folder.path, delete=False) as file,
        ):
            self.path = Path(file.name)
        weakref.finalize(self, _remove, self.path, os.getpid())

    @contextmanager
    def writing(self, mode: str = "wb", **options: Any) -> Iterator[IO[Any]]:
        with reporting_a_full_disk(), self.path.open(mode, **options) as file:
            yield file

    def mapped(self, is_shared: bool = False) -> mmap.mmap:
        """Only what is touched is read, and it leaves memory with the map. Changes last only if it `is_shared`."""
        descriptor = os.open(self.path, os.O_RDWR)
        try:
            return mmap.mmap(descriptor, 0, access=mmap.ACCESS_WRITE if is_shared else mmap.ACCESS_COPY)
        finally:
            os.close(descriptor)


@contextmanager
def reporting_a_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno is None:  # not the disk's fault, but that of what is being copied
            raise
        raise RulelodeError(
            f"Cannot write a temporary file: {error.strerror}. Free some space, or set TMPDIR to a larger disk."
        ) from None


def _shared_folder() -> Folder:
    """It goes with its last file, so a process that is ended between jobs leaves nothing."""
    global _shared
    if (folder := _shared()) is None:
        with reporting_a_full_disk():
            folder = Folder()
        _shared = weakref.ref(folder)
    return folder


def remove_all() -> None:
    """For a process that must end at once."""
    for path in list(_FOLDERS):
        _remove(path, os.getpid())


def _remove(path: Path, maker: int) -> None:
    if maker != os.getpid():  # a forked process leaves its parent's files alone
        return
    if path in _FOLDERS:
        shutil.rmtree(path, ignore_errors=True)
        _FOLDERS.discard(path)
    else:
        with suppress(OSError):  # whatever is left goes with the folder
            path.unlink()
