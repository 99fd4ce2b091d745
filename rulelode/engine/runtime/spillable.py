"""Arrays that change in place, kept in memory while there is room, and beyond that in temporary files."""

import weakref
from collections.abc import Callable

import numpy as np

from rulelode.engine.runtime.temporary import TemporaryFile

Kept = Callable[[], np.ndarray]  # gives the array; one on disk is mapped, and leaves memory when it is dropped


class SpillableArrays:
    def __init__(self, size: float) -> None:
        self._room = size

    def reserve(self, array: np.ndarray) -> bool:
        """Take up room for as long as it lasts, if there is any. Threads that race here can only add an array each."""
        if array.nbytes > self._room:
            return False
        self._add(-array.nbytes)
        weakref.finalize(array, self._add, array.nbytes)
        return True

    def _add(self, size: int) -> None:
        self._room += size

    def keep(self, array: np.ndarray) -> Kept:
        if not array.size or self.reserve(array):
            return lambda: array
        file, dtype, shape = TemporaryFile(), array.dtype, array.shape
        with file.writing() as opened:
            opened.write(np.ascontiguousarray(array).data)
        return lambda: np.frombuffer(file.mapped(is_shared=True), dtype).reshape(shape)
