"""Ctrl-C and requests to end, even while a kernel or a library has the main thread."""

import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from rulelode.engine.runtime import commits, temporary

_GRACE_SECONDS = 1.0
_ENDING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@dataclass
class Interruption:
    stored: list[str]
    signal: int | None = None

    @property
    def message(self) -> str:
        return commits.outcome(self.stored)

    @property
    def exit_code(self) -> int:
        return 128 + (self.signal or signal.SIGINT)


@contextmanager
def ending_on_interrupt() -> Iterator[Interruption]:
    """Python sees a signal only between its own steps. If the work has not wound up in a moment, the process ends.

    That is safe, since every write is all or nothing.
    """
    with ExitStack() as stack:
        interruption = Interruption(stack.enter_context(commits.recording()))

        def interrupt(number: int, _frame: object) -> None:
            interruption.signal = number
            raise KeyboardInterrupt

        if threading.current_thread() is threading.main_thread():
            for number in _ENDING:
                if signal.getsignal(number) == signal.SIG_DFL:  # not Ctrl-C, or one that nohup has turned off
                    stack.callback(signal.signal, number, signal.signal(number, interrupt))
            listening, signalling = socket.socketpair()
            stack.enter_context(signalling).setblocking(False)
            stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(signalling.fileno()))
            threading.Thread(target=_watch, args=[listening, interruption], daemon=True).start()
        yield interruption


def _watch(listening: socket.socket, interruption: Interruption) -> None:
    with listening:
        while received := listening.recv(1):
            if received[0] in _ENDING:
                interruption.signal = received[0]
                time.sleep(_GRACE_SECONDS)
                commits.UNDER_WAY.acquire()
                try:
                    temporary.remove_all()
                    os.write(2, b"\x1b[?25h\n" * os.isatty(2))  # the spinner hid the cursor
                    os.write(2, f"{interruption.message}\n".encode())
                finally:
                    os._exit(interruption.exit_code)
