"""How kernels are compiled. Importing this module loads numba, so only the jobs that need a kernel do."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import njit
from numba.core import event

# For what only kernels call, often, and allocates nothing: without numba's reference counts, which are atomic.
inner_kernel = njit(_nrt=False, error_model="numpy", no_cpython_wrapper=True)
inlined_kernel = njit(_nrt=False, forceinline=True, no_cpython_wrapper=True)


def kernel(function: Callable[..., Any]) -> Any:
    """Serial, and free of the GIL. Where neither the install nor the home folder can be written, it is not cached."""
    try:
        return njit(nogil=True, cache=True, error_model="numpy")(function)
    except RuntimeError:
        return njit(nogil=True, error_model="numpy")(function)


@cache
def _announce() -> None:
    logging.getLogger("rulelode").warning("Compiling kernels. That takes a few seconds, once after an install.")


class _Announcer(event.Listener):
    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith("rulelode."):
            _announce()

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
