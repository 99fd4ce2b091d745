"""Seeded CSV files as people save them, with the SQL types that an import might give each column."""

import csv
import random
import unicodedata
from dataclasses import dataclass, field
from datetime import datetime, timedelta

N_ROWS = 150
TEXT = {
    "duckdb": ["varchar", "varchar collate nocase", "varchar collate noaccent"],
    "sqlite": ["text", "", "text collate nocase", "text collate rtrim"],
    "postgres": ["text", "varchar(60)", "char(60)"],
}
TYPED = {  # for each sort of value, in the order of `TEXT`
    "float": (["double", "decimal(12, 3)"], ["real", "numeric"], ["float8", "numeric"]),
    "integer": (["bigint", "double", "hugeint"], ["integer", "real"], ["int", "real", "numeric(12, 2)"]),
    "boolean": (["boolean"], [], ["boolean"]),
    "day": (["date", "timestamp"], [], ["date", "timestamp"]),
    "instant": (["timestamptz"], [], ["timestamptz"]),
    "clock": (["time"], [], ["time"]),
}


@dataclass
class Column:
    cells: list
    levels: list  # 0, 1 or 2 for each row, on which the target depends
    typed: str | None = None  # what an engine could import the cells as
    options: dict = field(default_factory=dict)
    may_fail: bool = False  # as text, it is in a form that the query need not read

    def sql_type(self, dialect, rng):
        typed = TYPED[self.typed][list(TEXT).index(dialect)] if self.typed else []
        return rng.choice(typed if typed and rng.random() < 0.6 else TEXT[dialect])


def gaps(rng, column, words):
    """Some cells become empty or a word for missing. A word keeps an engine from giving the column a type."""
    word = rng.choice([None, None, *words])
    for row in rng.sample(range(N_ROWS), 20):
        column.cells[row], column.levels[row] = word, 2
    if word not in (None, "-999", "9999-12-31"):
        column.typed = None
    if word not in (None, "?", " ? ", "NA", "null"):
        column.options["missing_value"] = [word]
    return column


def numbers(rng, levels, decimal):
    values = [round((level + rng.random()) * 900 - 300, 2) for level in levels]
    forms = ["{}", " {} ", "{:.0f}", "{:,.2f}", "${:,.2f}", "{:.1f}%", "{:.2e}", "accounts"]
    form = rng.choice(forms)
    cells = [(f"({-x:,})" if x < 0 else f"{x:,}") if form == "accounts" else form.format(x) for x in values]
    if decimal == "comma":
        cells = [cell.translate(str.maketrans(",.", ".,")) for cell in cells]
    typed = "integer" if form == "{:.0f}" else "float" if form == "{}" and decimal == "point" else None
    return gaps(rng, Column(cells, levels, typed), ["?", " ? ", "NA", "null", "-999", "unknown"])


def grades(rng, levels, _):
    spellings = rng.choice([["1", "2", "3"], ["1.0", "2.0", "3.0"], ["007", "010", "020"], ["1", "2", "many"]])
    typed = {"1": "integer", "1.0": "float"}.get(spellings[0]) if spellings[2] != "many" else None
    column = Column([spellings[level] for level in levels], levels, typed)
    column.options = {"categorical": True} if rng.random() < 0.5 or spellings[2] == "many" else {}
    return gaps(rng, column, ["?", "-999"])


def words(rng, levels, _):
    names = rng.choice([["red", "dark blue", "Red"], ["Köln", "Straße", "ΟΔΟΣ"], ["Жёлтый", "Белый", "it's"]])
    merges = "Red" not in names and rng.random() < 0.5
    changes = [str, " {}".format, "{}\t".format, "\u00a0{}\u2003".format, lambda text: text.replace(" ", "\u00a0")]
    changes += [lambda text: unicodedata.normalize("NFD", text), *([str.upper, str.lower] if merges else [])]
    column = Column([rng.choice(changes)(names[level]) for level in levels], levels)
    column.options = {"merge_case": True} if merges else {}
    return gaps(rng, column, ["?", " ? ", "n/a"])


def flags(rng, levels, _):
    pair = rng.choice([("no", "yes"), ("f", "t"), ("False", "True"), ("FALSE", "TRUE")])
    return gaps(rng, Column([pair[level > 0] for level in levels], [min(own, 1) for own in levels], "boolean"), ["?"])


def moments(rng, levels, _):
    as_categories = rng.random() < 0.4
    step = rng.choice([timedelta(hours=2, milliseconds=250), timedelta(days=40)])
    times = [datetime(2024, 3, 13) + step * (level + (not as_categories) * rng.randrange(8) / 8) for level in levels]
    forms = {"%Y-%m-%dT%H:%M:%S.%fZ": "instant", "%Y-%m-%d %H:%M:%S+02:00": "instant", "%Y-%m-%d %H:%M:%S": "day"}
    forms |= {"%Y-%m-%dT%H:%M-05:00": "instant", "%d/%m/%Y %H:%M": None, "%Y-%m-%d %I:%M %p": None}
    form = rng.choice(list(forms))
    column = Column([time.strftime(form) for time in times], levels, forms[form], may_fail=forms[form] is None)
    column.typed = None if column.typed == "day" and (step.seconds or not as_categories) else column.typed
    column.options = {"categorical": True} if as_categories else {}
    return gaps(rng, column, ["?"] if as_categories else ["?", "NA", "9999-12-31"] if column.typed == "day" else ["NA"])


def clocks(rng, levels, _):
    spellings = rng.choice([["09:30", "10:00", "23:15"], ["09:30:00.500", "09:30:00.250", "09:30:00.000"]])
    return gaps(rng, Column([spellings[level] for level in levels], levels, "clock"), ["?"])


def write(path, seed):
    """Writes the file. Returns its input columns by name, and the options that read it."""
    rng = random.Random(seed)
    decimal = rng.choice(["point", "point", "comma"])
    makers = [numbers, *rng.sample([numbers, grades, words, words, flags, moments, moments, clocks], 2)]
    columns = {
        f"c{place}": make(rng, [rng.randrange(3) for _ in range(N_ROWS)], decimal) for place, make in enumerate(makers)
    }
    sums = [sum(levels) for levels in zip(*(column.levels for column in columns.values()), strict=True)]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=";" if decimal == "comma" else ",")
        writer.writerow([*columns, "label", "amount"])
        cells = (column.cells for column in columns.values())
        writer.writerows(
            zip(*cells, ("abc"[total % 3 if seed % 2 else total // 3] for total in sums), sums, strict=True)
        )
    options = {
        "categorical": [name for name, column in columns.items() if column.options.get("categorical")],
        "missing_value": [word for column in columns.values() for word in column.options.get("missing_value", ())],
        "merge_case": any(column.options.get("merge_case") for column in columns.values()),
    }
    return columns, options
