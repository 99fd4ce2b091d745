"""Ctrl-C, even while a kernel or a library has the main thread."""

import os
import shutil
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rulelode.engine.temporary import FOLDERS

_GRACE_SECONDS = 1.0
EXIT_CODE = 130
MESSAGE = "Interrupted. Nothing was left half written."


@contextmanager
def ending_on_interrupt() -> Iterator[None]:
    """Python sees a signal only between its own steps. If the work has not wound up in a moment, the process ends.

    That is safe, since every write is all or nothing.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    listening, signalling = socket.socketpair()
    signalling.setblocking(False)

    def watch() -> None:
        with listening:
            while received := listening.recv(16):
                if signal.SIGINT in received:
                    time.sleep(_GRACE_SECONDS)
                    for folder in list(FOLDERS):
                        shutil.rmtree(folder, ignore_errors=True)
                    os.write(2, b"\x1b[?25h\n" * os.isatty(2))  # the spinner hid the cursor
                    os.write(2, f"{MESSAGE}\n".encode())
                    os._exit(EXIT_CODE)

    before = signal.set_wakeup_fd(signalling.fileno())
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(before)
        signalling.close()
