"""Whatever happens to a process, earlier runs and the user's files stay whole."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

import rulelode
from rulelode import Note, RulelodeError
from rulelode.engine.store import file, runs

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals, limits and fork")
# A background job inherits deafness to Ctrl-C.
HEARING = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
RULELODE = [sys.executable, "-m", "rulelode"]

# Each child is forked before any library has started a thread, and is killed at its n-th call into the store.
KILLING = """
import os, shutil, signal, sys
for step in range(1, 10_000, int(sys.argv[1])):
    shutil.copytree("before", f"after{step}")
    if (child := os.fork()) == 0:
        os.chdir(f"after{step}")
        import rulelode.api.database
        def watch(frame, event, _):
            global step
            if event == "line" and (step := step - 1) == 0:
                os.kill(os.getpid(), signal.SIGKILL)
            return watch if os.path.dirname(frame.f_code.co_filename).endswith("store") else None
        db = rulelode.connect()
        sys.settrace(watch)
        exec(sys.argv[2])
        os._exit(0)
    if os.waitpid(child, 0)[1] == 0:
        break
"""


def state(db):
    """Every table of the database, without the times at which runs were stored."""
    names = db.sql("select schema_name || '.' || table_name from duckdb_tables() order by 1").to_series()
    with duckdb.connect(db.path, read_only=True) as connection:
        return {
            name: sorted(
                map(str, connection.sql(f"select columns(lambda c: c <> 'created_at') from {name}").fetchall())
            )
            for name in names
        }


@pytest.fixture
def stocked(db, customers):
    db.load(customers[:200], name="t")
    db.train("t", target="churned", model="cba", name="m")
    db.mine("t", target="churned", min_count=30, name="other")
    return db


@pytest.mark.parametrize(
    ("work", "every"),
    [
        ("db.train('t', target='contract', model='caar', name='m', replace=True)", 43),
        ("db.score('m', 't', into='old', output='old.csv', replace=True)", 67),
    ],
    ids=["train", "score"],
)
def test_a_kill_at_any_point_leaves_all_or_nothing(stocked, folder, work, every):
    stocked.sql("create table old as select 1 as one", write=True)
    (folder / "before").mkdir()
    shutil.copy(stocked.path, "before")
    (folder / "before/old.csv").write_text("old")
    subprocess.run(
        [sys.executable, "-W", "ignore", "-c", KILLING, str(every), work],
        check=True,
        env={**os.environ, "TMPDIR": str(folder)},
    )
    places = [folder / "before", *sorted(folder.glob("after*"), key=lambda place: int(place.name[5:]))]
    before, *killed, done = [
        (state(rulelode.connect(place / "rules.duckdb")), (place / "old.csv").read_text()) for place in places
    ]
    assert len(killed) > 6
    assert before[0] != done[0]
    assert all(found[0] in (before[0], done[0]) and found[1] in (before[1], done[1]) for found in killed)


def started(arguments, **options):
    return subprocess.Popen(
        [*RULELODE, *arguments.split()], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def test_a_kill_in_the_middle_of_a_large_write(stocked, folder):
    before = state(stocked)
    pl.DataFrame(np.random.default_rng(0).integers(0, 2, (40, 40))).cast(pl.String).write_parquet("wide.parquet")
    size = stocked.path.stat().st_size
    with started(
        "mine wide.parquet --target column_0 --min-count 1 --min-confidence 0 --max-conditions 4 --name m --replace"
    ) as job:
        while stocked.path.stat().st_size < size + 1_000_000 and job.poll() is None:
            time.sleep(0.002)
        job.kill()
    n_rules, n_stored = stocked.sql(
        "select n_rules, (select count(*) from lode.stored_rules where run = 'm') from lode.runs where run = 'm'"
    ).row(0)
    assert n_rules == n_stored > 1_000_000 or state(stocked) == before


@pytest.mark.parametrize(
    "command",
    [
        "mine wide.parquet --target column_0 --min-count 1 --max-conditions 3 --name m --replace",
        "score m many.parquet --explain --output old.csv --replace",
        "score m many.parquet --explain --output old.xlsx --replace",
        "load many.parquet --name t --replace",
    ],
)
def test_a_full_disk_is_an_error_that_loses_nothing(stocked, folder, customers, command):
    import resource

    pl.DataFrame(np.random.default_rng(0).integers(0, 2, (40, 60))).cast(pl.String).write_parquet("wide.parquet")
    pl.concat([customers] * 15).with_columns(
        noise=pl.Series([os.urandom(80).hex() for _ in range(30_000)])
    ).write_parquet("many.parquet")
    before, room = state(stocked), 300_000
    for name in ("old.csv", "old.xlsx"):
        (folder / name).write_text("old")
    with started(command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))) as job:
        errors = job.communicate()[1]
    assert (job.returncode, "Traceback" in errors, "Error: Cannot" in errors) == (1, False, True), errors
    assert state(stocked) == before
    assert {(folder / name).read_text() for name in ("old.csv", "old.xlsx")} == {"old"}
    assert not list(folder.glob(".rulelode-*"))


def test_running_out_of_memory_while_storing_loses_nothing(cli, stocked, monkeypatch):
    before, register = state(stocked), runs.registered

    def failing(connection, name, frame):
        if "serial" in frame.columns:
            raise MemoryError
        return register(connection, name, frame)

    monkeypatch.setattr(runs, "registered", failing)
    assert "Out of memory" in cli("train t --target contract --model caar --name m --replace", 1).stderr
    assert state(stocked) == before


# None of these would end by itself. How soon Ctrl-C ends them is measured in bench/reading.py.
ENDLESS = {
    "query": "db.sql('select sum(hash(i)) from range(10_000_000_000_000) t(i)')",
    "write": "db.sql('create table u as select sum(hash(i)) from range(10_000_000_000_000) t(i)', write=True)",
    "view": "db.sql('create view v as select sum(hash(i)) s from range(10_000_000_000_000) t(i)', write=True)\n"
    "try: db.load('v', name='u')\nfinally: db.sql('drop view v', write=True)",
    "kernel": "db.mine('dense.dat', itemsets=True, kind='maximal', min_count=40, max_results=10**12, threads=1)",
}


@pytest.mark.parametrize("inside", ENDLESS)
def test_ctrl_c_stops_endless_work(stocked, folder, inside):
    before, rng = state(stocked), np.random.default_rng(0)
    (folder / "dense.dat").write_text(
        "\n".join(" ".join(map(str, np.flatnonzero(row))) for row in rng.random((300, 90)) < 0.93)
    )
    rulelode.mine_itemsets("dense.dat", kind="maximal", min_count=290, engine="bitmap")  # compiles the kernels
    script = f"import rulelode.api.database, numba\ndb = rulelode.connect()\nprint(flush=True)\n{ENDLESS[inside]}"
    with subprocess.Popen(
        [sys.executable, "-c", HEARING + script], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as job:
        job.stdout.readline()
        time.sleep(2)
        job.send_signal(signal.SIGINT)
        try:
            assert "KeyboardInterrupt" in job.communicate(timeout=20)[1]
        finally:
            job.kill()
    assert state(stocked) == before


def test_the_command_ends_on_ctrl_c_even_if_python_never_hears_it():
    script = """
from rulelode.terminal.interrupts import ending_on_interrupt
import hashlib
with ending_on_interrupt():
    print(flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)
"""
    with subprocess.Popen([sys.executable, "-c", HEARING + script], stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        time.sleep(0.3)
        job.send_signal(signal.SIGINT)
        assert job.wait(timeout=20) == 130


def test_two_first_trainings_at_once_are_both_stored(db, customers):
    jobs = [started("train customers.csv --target churned --model cba") for _ in range(3)]
    assert [(job.communicate() and job.returncode) for job in jobs] == [0] * 3
    assert sorted(db.runs()["run"]) == ["cba_1", "cba_2", "cba_3"]


class Reader:
    """Another process that has the database open, read-only."""

    def __enter__(self):
        script = "import duckdb; held = duckdb.connect('rules.duckdb', read_only=True); print(flush=True); input()"
        self.process = subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.process.stdout.readline()
        return self

    def __exit__(self, *_):
        self.process.communicate(b"\n")


def test_readers_share_the_file_and_a_writer_is_told_at_the_start(cli, stocked, monkeypatch):
    monkeypatch.setattr(file, "BUSY_SECONDS", 0.1)
    with Reader():
        for command in ("score m t", "evaluate m t", "rules m", "export m --format sql", "report m", "runs"):
            cli(command)
        assert "in use" in cli("train nowhere.csv --target y", 1).stderr


def test_a_result_outlives_a_file_that_is_busy_at_the_end(stocked, monkeypatch):
    monkeypatch.setattr(file, "BUSY_SECONDS", 0.1)
    monkeypatch.setattr(runs, "check_run_name", lambda *_: None)
    with Reader(), pytest.raises(RulelodeError, match=r"Nothing is lost.*rules-rescued-1.duckdb"):
        stocked.train("t", target="churned", model="cba", name="late")
    assert rulelode.connect("rules-rescued-1.duckdb").rules("late").equals(stocked.rules("m"))
    with pytest.warns(Note, match="took the name"):
        assert stocked.train("t", target="churned", model="caar", name="m")["run"] == "m_1"


def test_scores_never_replace_the_table_behind_their_input(stocked):
    stocked.sql("create view recent as from t where tenure_months < 9", write=True)
    for source in ("T", "recent"):
        with pytest.raises(RulelodeError, match="is the input"):
            stocked.score("m", source, into="t", replace=True)


def test_an_install_and_a_home_that_cannot_be_written(folder, customers):
    """A file stands where each cache folder would go, which stops the superuser too."""
    package = shutil.copytree(
        Path(rulelode.__file__).parent, folder / "site/rulelode", ignore=shutil.ignore_patterns("__pycache__")
    )
    for place in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (place / "__pycache__").touch()
    (folder / "home").touch()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "XDG"))}
    environment |= {"HOME": str(folder / "home"), "PYTHONPATH": str(folder / "site")}
    with started("train customers.csv --target churned --model cba --engine bitmap", env=environment) as job:
        output, errors = job.communicate()
    assert ("Stored" in output, "Compiling" in errors) == (True, True), errors
