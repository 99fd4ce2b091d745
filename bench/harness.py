"""Timing, checking and printing, shared by every suite."""

import gc
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

RULELODE = [sys.executable, "-m", "rulelode"]


@dataclass
class Bench:
    data: Path
    repeats: int
    peer_repeats: int
    missed: list[str] = field(default_factory=list)

    def ours(self, work: Callable[[], Any]) -> tuple[float, Any]:
        work()  # warm
        return best_of(work, self.repeats)

    def peer(self, work: Callable[[], Any]) -> tuple[float, Any]:
        return best_of(work, self.peer_repeats)

    def ratio(self, name: str, ours: float, peer: str, theirs: float, target: float | None) -> float:
        """How many times faster than the peer we are."""
        ratio = theirs / ours
        self._line(
            name,
            f"{ours:8.3f} s  {peer:>10} {theirs:7.3f} s {ratio:7.2f}x",
            target and f"{target:.3g}x",
            not target or ratio >= target,
        )
        return ratio

    def figure(
        self, name: str, value: float, unit: str, *, least: float | None = None, most: float | None = None
    ) -> None:
        target = f">= {least:g}" if least is not None else f"<= {most:g}" if most is not None else None
        met = (least is None or value >= least) and (most is None or value <= most)
        self._line(name, f"{value:8.3f} {unit}", target, met)

    def _line(self, name: str, measured: str, target: Any, met: bool) -> None:
        verdict = f"target {target}: {'met' if met else 'MISSED'}" if target else ""
        print(f"{name:<46}{measured:<42} {verdict}".rstrip(), flush=True)
        if not met:
            self.missed.append(name)


def best_of(work: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    best, result = float("inf"), None
    for _ in range(repeats):
        result = None
        gc.collect()
        start = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - start)
    return best, result


def require_equal(what: str, ours: Any, theirs: Any) -> None:
    if ours != theirs:
        sys.exit(f"{what}: our result differs from the peer's, so the timing would mean nothing.")


def peer_module(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError:
        sys.exit(f"The peer {name!r} is not installed. docs/benchmarks.md has the commands; this installs nothing.")


# A child's peak starts at its parent's size, so a small process in between does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - start, peak / 1e6)
"""


def command(arguments: Sequence[Any], folder: Path | str, repeats: int = 1, **environment: str) -> tuple[float, float]:
    """The least seconds and the greatest peak memory, in MB, of a command in a new process."""
    measure = [sys.executable, "-c", _MEASURE, *map(str, arguments)]
    runs = []
    for _ in range(repeats):
        done = subprocess.run(measure, cwd=folder, env={**os.environ, **environment}, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        runs.append(tuple(map(float, done.stdout.split())))
    return min(seconds for seconds, _ in runs), max(peak for _, peak in runs)


def table(headings: list[str], rows: list[list[str]]) -> None:
    lines = (f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))
    print("", *lines, "", sep="\n", flush=True)
