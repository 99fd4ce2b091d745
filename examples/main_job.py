"""The main job on the synthetic customers.csv, command by command, in a temporary folder."""

import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

COMMANDS = [
    "mine customers.csv --target churned --min-support 0.01 --max-conditions 3 --name all_rules",
    "sql 'select antecedent, class, confidence, lift from lode.rules order by lift desc limit 3'",
    "train customers.csv --target churned --model cba --name churn",
    "evaluate churn customers.csv",
    "score churn customers.csv --keep customer_id --output scores.parquet",
    "sql \"from 'scores.parquet' limit 3\"",
]

with tempfile.TemporaryDirectory() as folder:
    shutil.copy(Path(__file__).with_name("customers.csv"), folder)
    for command in COMMANDS:
        print(f"\n$ rulelode {command}", flush=True)
        arguments = [*shlex.split(command), "--db", "rules.duckdb"]
        subprocess.run([sys.executable, "-m", "rulelode", *arguments], cwd=folder, check=True)
