"""The options that several commands and learners share."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Annotated, Any, Literal

from rulelode.messages import UsageError, flag, require_fraction, require_whole
from rulelode.options.declaring import About, option_class

MAX_BINS = 10_000

# The panels of --help.
FILE = "How the file is written (usually worked out)"
BASKETS = "Where the items are"
RULES = "Which rules"
ITEMS = "Which items (each repeatable; in a table, columns too)"
ONE_LEARNER = "For one learner"
FOR_SQL = "For SQL"
RARE = "Weights and rare classes"
BINS = "Bins"
RUNNING = "Running"
PANELS = (None, BASKETS, RULES, ITEMS, RARE, BINS, ONE_LEARNER, FOR_SQL, FILE, RUNNING)

FilePath = str | os.PathLike[str]
Task = Literal["classification", "regression"]
BinMethod = Literal["mdl", "quantile", "width", "cluster", "fine", "round"]
share = partial(require_fraction, zero=True)


def check_seed(name: str, seed: object) -> None:
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**31):
        raise UsageError(f"{flag(name)} must be a whole number from 0 to {2**31 - 1}, not {seed!r}.")


def check_sample(name: str, size: object) -> None:
    if not (isinstance(size, Real) and (0 < float(size) <= 1 or (float(size) > 1 and float(size).is_integer()))):
        raise UsageError(f"{flag(name)} must be a fraction up to 1, or a whole number of rows, not {size!r}.")


def _check_n_bins(name: str, n_bins: Any) -> None:
    require_whole(name, n_bins, least=2)
    if n_bins > MAX_BINS:
        raise UsageError(f"{flag(name)} can be at most {MAX_BINS:,}, not {n_bins:,}.")


def _check_cuts(name: str, cuts: object) -> None:
    if not isinstance(cuts, Mapping):
        raise UsageError(f"{flag(name)} must map column names to lists of cuts, such as {{'age': [30, 50]}}.")


def _parse_cuts(texts: list[str]) -> dict[str, list[str]]:
    """A column that is named twice gets the cuts of both."""
    parsed: dict[str, list[str]] = {}
    for text in texts:
        name, _, cuts = text.rpartition("=")
        if not name or not cuts:
            raise UsageError(f"--cuts takes a column and its cuts, such as age=30,50, not {text!r}.")
        parsed.setdefault(name, []).extend(cuts.split(","))
    return parsed


# Those that stand in several groups, or whose type or default differs between them.
BINS_METHOD = About("mdl, quantile, width, cluster, fine or round.", "METHOD", BINS)
N_BINS = About("How many, for all methods but mdl.", "N", BINS, _check_n_bins)
MIN_SUPPORT = About(
    "The least share of rows, from 0 to 1.",
    "SHARE",
    RULES,
    partial(require_fraction, remedy="For a number of rows, use --min-count."),
)
SupportOf = Annotated[Literal["all", "class"], About("What --min-support is a share of.", "all|class", RULES)]
MinConfidence = Annotated[float, About("The least confidence, from 0 to 1.", "SHARE", RULES, share)]
MAX_CONDITIONS = About("The most items in an antecedent.", "N", RULES, require_whole)
Engine = Annotated[Literal["auto", "sql", "bitmap", "spark"], About("auto, sql, bitmap or spark.", "NAME", RUNNING)]
Seed = Annotated[int, About("For samples and folds.", "N", RUNNING, check_seed)]
Threads = Annotated[int | None, About("Default: all cores, memory allowing.", "N", RUNNING, require_whole)]
MemoryLimit = Annotated[str | int | None, About("Such as 2GB. Default: 80% of the machine's.", "SIZE", RUNNING)]
Numeric = Annotated[Sequence[str] | None, About("Read a column of text as numbers. Repeatable.", "COL", FILE)]
CATEGORICAL = About("Read a column as categories. Repeatable.", "COL")
Target = Annotated[str | None, About("The column to predict.", "COL")]
Weight = Annotated[str | None, About("Weigh the rows. Whole numbers count as copies.", "COL", RARE)]
ClassWeight = Annotated[
    Literal["balanced"] | Mapping[Any, float] | None,
    About("balanced gives every class the same weight.", "KIND", RARE),
]
Positive = Annotated[Any, About("The class of interest. Of two, by default the rarer.", "LABEL", RARE)]
Cuts = Annotated[
    Mapping[str, Sequence[object]] | None,
    About("Your own cuts for a column: age=30,50. Repeatable.", "COL=A,B", BINS, _check_cuts, None, True, _parse_cuts),
]
TaskChoice = Annotated[Task | None, About("classification or regression, where the target leaves doubt.", "KIND")]
Replace = Annotated[bool, About("Replace an existing run, table or file.")]
Exact = Annotated[bool, About("In CSV, do not escape text that a spreadsheet would run.")]
Where = Annotated[str | None, About("A SQL condition that chooses among the rules: 'lift > 2'.", "SQL")]
OrderBy = Annotated[str | None, About("Such as 'lift desc'. Default: rule order.", "SQL")]


@option_class
class ReadOptions:
    """For every call that reads a source: how its files are written, and what the call may use."""

    encoding: Annotated[str | None, About("Such as cp1252 or utf-16. Default: UTF-8.", "NAME", FILE)] = None
    separator: Annotated[str | None, About("Between cells, or tab.", "CHAR", FILE)] = None
    skip_lines: Annotated[int | None, About("Lines above the table.", "N", FILE)] = None
    header: Annotated[
        bool | None, About("Whether the first row has the names.", "", FILE, flags="--header/--no-header")
    ] = None
    no_header: Annotated[bool, About("The same as header=False.", flags="")] = False
    columns: Annotated[Sequence[str] | None, About("Names for the columns.", "A,B,C", FILE)] = None
    sheet: Annotated[str | int | None, About("Of a workbook. Default: the first.", "NAME", FILE)] = None
    decimal: Annotated[Literal["point", "comma", ".", ","] | None, About("point or comma.", "MARK", FILE)] = None
    date_order: Annotated[
        Literal["day-first", "month-first"] | None, About("day-first or month-first.", "ORDER", FILE)
    ] = None
    missing_value: Annotated[Sequence[str] | None, About("A value that means unknown. Repeatable.", "TEXT", FILE)] = (
        None
    )
    merge_case: Annotated[bool, About("Merge values that differ only in case.", "", FILE)] = False
    numeric: Numeric = None
    threads: Threads = None
    memory_limit: MemoryLimit = None

    def _check(self) -> None:
        if self.header and self.no_header:
            raise UsageError("Give --header=True or --no-header=True, not both.")


@option_class
class ClusterReadOptions(ReadOptions):
    """For the calls that can also work on Spark."""

    master: Annotated[
        str | None, About("The Spark cluster, or sc://HOST. Default: Spark's own setting.", "URL", RUNNING)
    ] = None


@option_class
class InputOptions:
    ignore: Annotated[Sequence[str], About("Leave a column out. Repeatable.", "COL")] = ()
    categorical: Annotated[Sequence[str], CATEGORICAL] = ()
    weight: Weight = None


@option_class
class BasketLayout:
    basket: Annotated[Sequence[str], About("Identifies a basket. Repeat for a key of several.", "COL", BASKETS)] = ()
    item: Annotated[str | None, About("A column of items, or of lists of items.", "COL", BASKETS)] = None
    item_separator: Annotated[str | None, About("Between the items in one cell.", "TEXT", BASKETS)] = None
    layout: Annotated[
        Literal["long", "baskets", "wide", "one-hot", "table"] | None,
        About("long, baskets, wide, one-hot or table. Default: as it looks.", "KIND", BASKETS),
    ] = None


@option_class
class Binning:
    bins: Annotated[BinMethod, BINS_METHOD] = "mdl"
    n_bins: Annotated[int, N_BINS] = 5
    cuts: Cuts = None


@option_class
class Support:
    min_support: Annotated[float, MIN_SUPPORT] = 0.01
    min_count: Annotated[
        int | None, About("The least number of rows, in place of a share.", "N", RULES, require_whole)
    ] = None


@option_class
class SearchOptions(Support):
    """Which class rules to look for."""

    support_of: SupportOf = "all"
    min_confidence: MinConfidence = 0.5
    max_conditions: Annotated[int | None, MAX_CONDITIONS] = None
    engine: Engine = "auto"


@option_class
class Aims:
    """What any classifier can be trained for."""

    class_weight: ClassWeight = None
    positive: Positive = None
    threshold: Annotated[
        float | None, About("Predict the positive class from this probability up.", "P", RARE, require_fraction)
    ] = None
    alert_rate: Annotated[
        float | None, About("Choose a threshold that alerts on at most this share.", "SHARE", RARE, require_fraction)
    ] = None
    min_precision: Annotated[
        float | None, About("Choose a threshold with at least this precision.", "SHARE", RARE, require_fraction)
    ] = None
    holdout: Annotated[
        float, About("The share of the rows to choose the threshold on.", "SHARE", RARE, require_fraction)
    ] = 0.25
    seed: Seed = 0

    def _check(self) -> None:
        aims = [flag(name) for name in ("threshold", "alert_rate", "min_precision") if getattr(self, name) is not None]
        if len(aims) > 1:
            raise UsageError(f"Give only one of {' and '.join(aims)}: each sets the threshold.")
        if self.holdout != Aims.holdout and self.alert_rate is None and self.min_precision is None:
            raise UsageError("--holdout is for choosing a threshold. Add --alert-rate or --min-precision.")
        if self.holdout == 1:
            raise UsageError("--holdout=1 would leave no row to train on. Give a smaller share.")


@option_class
class Storing:
    name: Annotated[str | None, About("Store the run under this name. Default: a fresh one.", "RUN")] = None
    replace: Replace = False


@option_class
class Delivering:
    """Where a command's rows go."""

    output: Annotated[
        FilePath | None, About("Write the rows to .parquet, .csv, .tsv, .xlsx, .json or .jsonl.", "FILE")
    ] = None
    into: Annotated[str | None, About("Keep the rows in this table of the database.", "TABLE")] = None
    exact: Exact = False
    replace: Replace = False
