"""Closing a database without unlocking it for the other connections of this process.

DuckDB takes POSIX locks, and closing any descriptor of a file drops all that the process has on it. A writer could then
get in under a connection that is still reading. Only readers are at risk: DuckDB lets no other connection open a file
that this process is writing.
"""

import os
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_CLOSING = threading.RLock()

if sys.platform == "win32":  # where each handle has its own lock

    @contextmanager
    def keeping_locks(path: Path) -> Iterator[None]:
        yield

else:
    import fcntl

    @contextmanager
    def keeping_locks(path: Path) -> Iterator[None]:
        """Around a close. The readers that remain get their lock back, and a second kind of lock covers the gap."""
        with _CLOSING:
            for descriptor in _readers(path):
                _lock_descriptor(descriptor, fcntl.F_RDLCK)
            try:
                yield
            finally:
                for descriptor in _readers(path):
                    with suppress(OSError):
                        fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    _lock_descriptor(descriptor, fcntl.F_UNLCK)

    def _lock_descriptor(descriptor: int, kind: int) -> None:
        """A lock on the whole file that belongs to the descriptor, not to the process. Only Linux has these."""
        if sys.platform == "linux":
            with suppress(OSError):
                fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", kind, os.SEEK_SET, 0, 0, 0))

    def _readers(path: Path) -> Iterator[int]:
        """The descriptors by which this process has the file open to read."""
        with suppress(OSError):
            file = path.stat()
            for descriptor in (int(entry.name) for entry in list(Path("/dev/fd").iterdir())):
                with suppress(OSError):  # it has been closed since
                    mode = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
                    if mode == os.O_RDONLY and os.path.samestat(os.fstat(descriptor), file):
                        yield descriptor
