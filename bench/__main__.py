"""python -m bench DATA [SUITE ...]: time rulelode beside its peers, check the results, and print the ratios."""

import argparse
import compileall
import sys
import warnings
from importlib import import_module
from pathlib import Path

import rulelode
from bench.harness import Bench
from rulelode import Note

SUITES = (
    "class_rules",
    "baskets",
    "segments",
    "changes",
    "classifiers",
    "scoring",
    "accuracy",
    "papers",
    "reading",
    "exports",
    "scale",
    "spark",
    "matrix",
)

parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
parser.add_argument("data", type=Path, help="the folder of public data sets")
parser.add_argument("suites", nargs="*", metavar="suite", help=f"any of {', '.join(SUITES)}; default: all")
parser.add_argument("--quick", action="store_true", help="best of 2, and the peers once, instead of best of 5")
arguments = parser.parse_args()
if not (arguments.data / "census").is_dir():
    parser.error(f"{arguments.data} has no census folder; docs/benchmarks.md lists the files")
if unknown := set(arguments.suites) - set(SUITES):
    parser.error(f"no suite {unknown.pop()!r}; choose from {', '.join(SUITES)}")

compileall.compile_dir(Path(rulelode.__file__).parent, quiet=1)  # as an install does
warnings.simplefilter("ignore", Note)
bench = Bench(arguments.data.resolve(), *((2, 1) if arguments.quick else (5, 5)))
for suite in arguments.suites or SUITES:
    print(f"\n{suite}", flush=True)
    import_module(f"bench.{suite}").run(bench)
sys.exit(f"\nTargets missed: {len(bench.missed)}" if bench.missed else 0)
