"""Sets up `.venv` beside this file if need be, then runs the example or the tests. Needs only Python 3.11 or newer.

python run.py example
python run.py test [pytest options]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TASKS = {"example": ["examples/main_job.py"], "test": ["-m", "pytest", "-n", "auto", "--dist", "loadgroup"]}


def set_up() -> None:
    wanted, installed = (ROOT / "pyproject.toml").read_bytes(), ENVIRONMENT / "installed.toml"
    if installed.exists() and installed.read_bytes() == wanted:
        return
    print(f"Installing rulelode and its dependencies in {ENVIRONMENT}", flush=True)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "--editable", ".[test]"], cwd=ROOT):
        sys.exit("The install failed; pip's message is above.")
    installed.write_bytes(wanted)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("rulelode needs Python 3.11 or newer.")
    set_up()
    sys.exit(subprocess.call([PYTHON, *TASKS[sys.argv[1]], *sys.argv[2:]], cwd=ROOT))
