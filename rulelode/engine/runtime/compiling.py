"""How kernels are compiled. Importing this module loads numba, so only the jobs that need a kernel do."""

import logging
import re
import sys
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event

_IMPORTED = re.compile(rb"^from (rulelode[\w.]*) import", re.M)

# For what only kernels call, often, and allocates nothing: without numba's reference counts, which are atomic.
inner_kernel = njit(_nrt=False, error_model="numpy", no_cpython_wrapper=True)
inlined_kernel = njit(_nrt=False, forceinline=True, no_cpython_wrapper=True)


def kernel(function: Callable[..., Any]) -> Any:
    """Serial, and free of the GIL. Where neither the install nor the home folder can be written, it is not cached."""
    # numba names a cache file after the function, and checks only the function's own file for changes.
    function.__qualname__ += f"_{_fingerprint(function.__module__)}"
    try:
        return njit(nogil=True, cache=True, error_model="numpy")(function)
    except RuntimeError:
        return njit(nogil=True, error_model="numpy")(function)


@cache
def _fingerprint(module: str) -> str:
    """Of a module's source, and that of all that it imports from this package, and so on."""
    source = Path(str(sys.modules[module].__file__)).read_bytes()
    imported = (_fingerprint(name.decode()).encode() for name in _IMPORTED.findall(source))
    return sha256(b"".join([source, *imported])).hexdigest()[:12]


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
