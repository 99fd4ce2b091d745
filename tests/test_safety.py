"""Nothing is lost to a race, a signal or another connection, and nothing hangs."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pytest

import rulelode
from rulelode import RulelodeError

import exported

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals, locks and fork")

RULELODE = [sys.executable, "-m", "rulelode"]
HEARING = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"


@pytest.fixture
def stocked(db, customers):
    db.load(customers[:200], name="t")
    db.train("t", target="churned", model="cba", name="m")
    return db


def python(script, **options):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120, **options)


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_result(stocked, folder):
    with pytest.raises(RulelodeError, match=r"o.csv appeared.*o-1.csv"):
        stocked.score("m", "t", output="o.csv", on_rows=lambda _: (folder / "o.csv").write_text("mine"))
    assert (folder / "o.csv").read_text() == "mine"
    assert len((folder / "o-1.csv").read_text().splitlines()) == 201


@pytest.mark.parametrize(
    "command", ["score m t --output o.csv", "export m --output o.json", "report m --output o.html"]
)
def test_a_replaced_file_keeps_its_mode(cli, stocked, folder, command):
    (path := folder / command.split()[-1]).touch(0o600)
    cli(f"{command} --replace")
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_size > 0) == (0o600, True)


def test_standard_input_is_never_overwritten(stocked, folder):
    before = (folder / "customers.csv").read_bytes()
    with (folder / "customers.csv").open() as file:
        command = [*RULELODE, "score", "m", "-", "--output", "customers.csv", "--replace"]
        assert "is the input" in subprocess.run(command, stdin=file, capture_output=True, text=True).stderr
    assert (folder / "customers.csv").read_bytes() == before


def can_write():
    return python("import duckdb; duckdb.connect('rules.duckdb')").returncode == 0


def test_a_held_connection_keeps_its_lock(stocked, monkeypatch):
    monkeypatch.setattr("rulelode.engine.store.file.BUSY_SECONDS", 0.05)
    with duckdb.connect("rules.duckdb", read_only=True):
        stocked.runs()
        assert not can_write()
        with pytest.raises(RulelodeError, match="in use"):
            stocked.drop("m")
        assert not can_write()
    assert can_write()


def test_a_long_read_keeps_its_lock_while_another_ends(stocked):
    with stocked._store.reading("read"):
        stocked.runs()
        assert not can_write()
    assert can_write()


def test_a_script_is_all_or_nothing(cli, stocked):
    cli("""sql --write "delete from t; select error('x')" """, 1)
    assert "never ends it" in cli("sql --write 'begin; delete from t'", 2).stderr
    assert "never ends it" in cli("sql --write '/* é */ begin; delete from t'", 2).stderr
    both = """sql --write "attach 'other.duckdb'; delete from t; create table other.u as select 1" """
    assert "BEGIN and COMMIT" in cli(both, 1).stderr
    cli("sql --write 'begin; delete from t; rollback'")
    assert stocked.sql("from t").height == 200
    cli("sql --write 'delete from t where rowid < 50; -- some\ndelete from t where rowid < 150; -- done\ncheckpoint'")
    assert stocked.sql("from t").height == 50


def test_a_forked_worker_is_told_to_spawn(customers):
    script = """
import multiprocessing, rulelode
model = rulelode.CBAClassifier().fit("customers.csv", "churned")
def attempt(work):
    try:
        eval(work)
    except rulelode.RulelodeError as error:
        return "spawn" in str(error)
works = ["model.predict('customers.csv')", "model.rules_", "rulelode.mine_rules([[1, 2]])", "rulelode.connect().runs()"]
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map_async(attempt, works).get(60))
"""
    assert python(script).stdout.strip() == str([True] * 4)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, importing Polars is taken as using it")
def test_a_worker_forked_before_any_work_answers_and_leaves_nothing(folder):
    (folder / "tmp").mkdir()
    script = """
import multiprocessing, polars, rulelode
def work(_):
    return rulelode.mine_rules([[1, 2]], min_count=1, engine="sql").height
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map_async(work, [0]).get(60))
"""
    assert python(script, env={**os.environ, "TMPDIR": str(folder / "tmp")}).stdout.strip() == "[2]"
    assert not list((folder / "tmp").iterdir())


# The signal comes at the n-th line that the main thread runs while it stores the run.
SIGNALLING = """
import os, sys
from rulelode.cli import app
from rulelode.engine.store import runs
step, save_run = int(sys.argv.pop()), runs.save_run
def watch(frame, event, _):
    global step
    if event == "line" and (step := step - 1) == 0:
        os.kill(os.getpid(), signal.SIGINT)
    return watch if "rulelode" in frame.f_code.co_filename else None
def saving(*arguments):
    sys.settrace(watch)
    name = save_run(*arguments)
    sys.settrace(None)
    if step > 0:  # waiting for a thread takes more steps in one run than in another
        signal.raise_signal(signal.SIGINT)
    print(-step)
    return name
runs.save_run = saving
app()
"""


def test_ctrl_c_while_storing_says_truly_what_was_kept(stocked):
    def train(step):
        command = ["train", "t", "--target", "churned", "--model", "caar", "--name", f"r{step}", str(step)]
        return subprocess.run([sys.executable, "-c", HEARING + SIGNALLING, *command], capture_output=True, text=True)

    n_steps, outcomes = int(train(0).stdout.split()[0]), set()
    for step in [*range(1, n_steps, n_steps // 5), *range(n_steps - 100, n_steps - 20, 16), 10**9]:
        job, is_stored = train(step), f"r{step}" in stocked.runs()["run"]
        said = (
            f"Stored run 'r{step}', and then stopped." if is_stored else "Interrupted. Nothing was stored or changed."
        )
        assert (job.returncode, job.stderr.splitlines()[-1]) == (130, said)
        outcomes.add(is_stored)
    assert outcomes == {False, True}


@pytest.mark.parametrize("number", [signal.SIGTERM, getattr(signal, "SIGHUP", None)])
def test_a_request_to_end_clears_temporary_files(stocked, folder, number):
    (temporary := folder / "tmp").mkdir()
    command = [*RULELODE, "score", "m", "-", "--output", "o.csv"]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, "TMPDIR": str(temporary)},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as job:
        job.stdin.write(b"contract\nmonthly\n")
        job.stdin.flush()
        while job.poll() is None and not any(files for _, _, files in os.walk(temporary)):
            time.sleep(0.02)
        job.send_signal(number)
        assert (job.wait(timeout=60), b"Nothing was stored" in job.stderr.read()) == (128 + number, True)
    assert not [*temporary.iterdir(), *folder.glob(".rulelode-*"), *folder.glob("o.csv")]


def test_an_edited_helper_is_compiled_again(folder):
    package = shutil.copytree(
        Path(rulelode.__file__).parent, folder / "rulelode", ignore=shutil.ignore_patterns("*.nb?")
    )
    (package / "probe.py").write_text(
        "from rulelode.engine.runtime.compiling import kernel\n"
        "from rulelode.engine.runtime.intrinsics import popcount\n"
        "@kernel\ndef ones(word):\n    return popcount(word)\n"
    )
    script = "import numpy; from rulelode.probe import ones; print(ones(numpy.uint64(7)), len(ones.stats.cache_hits))"
    assert [python(script).stdout.split() for _ in range(2)] == [["3", "0"], ["3", "1"]]
    helpers = package / "engine/runtime/intrinsics.py"
    helpers.write_text(helpers.read_text().replace("builder.ctpop(arguments[0])", "arguments[0]"))
    assert python(script).stdout.split() == ["7", "0"]


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("terms", 1, "minimum"), 1e308),
        (("terms", 1, "minimum"), 1e99),
        (("coefficients", -1, "value"), 1e308),
        (("items", -1, "maximum"), -1e9),
        (("run", "read_plan", "missing_value"), 7),
        (("run", "read_plan", "notations"), {"order": {"holds": "date", "date_order": "any"}}),
        (("details", "rule_errors", 0, "rmse"), "x"),
    ],
    ids=str,
)
def test_a_model_file_with_an_impossible_value_is_refused_on_loading(folder, path, value):
    exported.case("additive-numbers")[0].save("m.json")
    holder = content = json.loads((folder / "m.json").read_text(encoding="utf-8"))
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    (folder / "m.json").write_text(json.dumps(content))
    with pytest.raises(RulelodeError, match="damaged"):
        rulelode.load_model("m.json")
