"""The arguments of each command, which are also the keywords of its function or `Database` method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

from rulelode.messages import UsageError, require_whole
from rulelode.options import groups
from rulelode.options.changes import ChangeOptions
from rulelode.options.declaring import About, option_class
from rulelode.options.groups import (
    FOR_SQL,
    RULES,
    RUNNING,
    Aims,
    BasketLayout,
    ClusterReadOptions,
    Delivering,
    FilePath,
    InputOptions,
    ReadOptions,
    Storing,
    TaskChoice,
)
from rulelode.options.learners import DEFAULT_MODEL, LEARNERS, AnyLearnerOptions
from rulelode.options.mining import ItemsetOptions, MiningOptions, RuleOptions
from rulelode.options.segments import SegmentOptions

Source = Annotated[Any, About("A file, glob or folder, a table or view, - for a pipe, or in Python a frame.", "SOURCE")]
Run = Annotated[FilePath, About("The name of a stored run, or a model file.", "RUN")]
OnSpark = Annotated[
    Literal["auto", "sql", "bitmap", "spark"] | None, About("spark, to work on a cluster.", "NAME", RUNNING)
]
OnRows = Annotated[
    Callable[[Any], None] | None, About("Is handed the rows a batch at a time, in place of returning them.", flags="")
]


class Command:
    given: frozenset[str] = frozenset()  # the options that the caller set


@dataclass(eq=False, repr=False)
class OfSource(Command):
    source: Source


@dataclass(eq=False, repr=False)
class OfRun(Command):
    run: Run


@dataclass(eq=False, repr=False)
class OfRunAndSource(OfRun):
    source: Source


@option_class
class Load(ReadOptions, OfSource):
    name: Annotated[str, About("The table to create.", "TABLE")]
    layout: Annotated[Literal["table", "baskets"] | None, About("table or baskets. Default: as it looks.", "KIND")] = (
        None
    )
    categorical: Annotated[Sequence[str], groups.CATEGORICAL] = ()
    replace: groups.Replace = False


@option_class
class MineItemsets(ClusterReadOptions, ItemsetOptions, OfSource):
    pass


@option_class
class MineRules(ClusterReadOptions, RuleOptions, OfSource):
    measures: Annotated[
        Sequence[str], About('Further measures by name, or "all". lode.rules has them all.', flags="")
    ] = ()
    predicate: Annotated[bool, About("Add each antecedent as a SQL condition, as lode.rules does.", flags="")] = False


@option_class
class Mine(MineRules, MiningOptions, Storing):
    explain_sql: Annotated[bool, About("Use the sql engine, and show its statements.", "", RUNNING)] = False


@option_class
class FindSegments(ReadOptions, SegmentOptions, OfSource):
    pass


@option_class
class Segments(FindSegments, Storing):
    pass


@dataclass(eq=False, repr=False)
class OfTwoSources(Command):
    before: Annotated[Any, About("The earlier rows, or with --split all of them.", "BEFORE")]
    after: Annotated[Any, About("The later rows.", "AFTER")] = None


@option_class
class ExplainChange(ReadOptions, ChangeOptions, OfTwoSources):
    def _check(self) -> None:
        if (self.after is None) == (self.split is None):
            raise UsageError("Give two sources, or one and --split=CONDITION.")


@option_class
class Diff(ExplainChange, Storing):
    pass


@dataclass(eq=False, repr=False)
class OfOptionalSource(Command):
    source: Annotated[Any, About("As for mine. With --from-run, by default that run's.", "SOURCE")] = None


@option_class
class Train(ClusterReadOptions, AnyLearnerOptions, Aims, Storing, InputOptions, OfOptionalSource):  # type: ignore[misc]
    target: groups.Target = None
    model: Annotated[str | None, About(f"{', '.join(LEARNERS)}. Default: {DEFAULT_MODEL}.", "NAME")] = None
    task: TaskChoice = None
    sample: Annotated[
        float | None, About("Train on a fraction, or a number, of the rows.", "SIZE", check=groups.check_sample)
    ] = None
    from_run: Annotated[str | None, About("Build CBA from this run's stored rules.", "RUN", RULES)] = None
    where: groups.Where = None


@dataclass(eq=False, repr=False)
class OfSources(Command):
    source: Annotated[Any, About("One source, or several for one ranking.", "SOURCE...", repeats=True)]


@option_class
class Compare(ReadOptions, InputOptions, OfSources):
    target: groups.Target = None
    models: Annotated[
        Any,
        About(
            "Names, which may carry settings: cba:max_conditions=2. Repeatable. Default: all.",
            "NAME",
            flags="--model",
            repeats=True,
        ),
    ] = None
    model: Annotated[Any, About("Another name for models.", flags="")] = None
    run: Annotated[
        Any, About("A stored model or model file, to measure as it is. Repeatable.", "RUN", repeats=True)
    ] = None
    runs: Annotated[Any, About("Another name for run.", flags="")] = None
    task: TaskChoice = None
    class_weight: groups.ClassWeight = None
    positive: groups.Positive = None
    metric: Annotated[str | None, About("What decides a win, such as roc_auc. Default: accuracy or rmse.", "NAME")] = (
        None
    )
    folds: Annotated[int, About("Stratified for classes.", "N", check=partial(require_whole, least=2))] = 10
    repeats: Annotated[int, About("Shuffles of the folds.", "N", check=require_whole)] = 1
    group: Annotated[str | None, About("Keep rows that share a value in one fold.", "COL")] = None
    time: Annotated[str | None, About("Train on earlier rows, and test on later ones.", "COL")] = None
    test: Annotated[Any, About("Measure on these rows, not on folds.", "SOURCE")] = None
    sample: Annotated[
        float | Sequence[float] | None,
        About("A fraction or number of training rows. Several give a curve.", "SIZE", repeats=True),
    ] = None
    seed: groups.Seed = 0


@option_class
class CompareAndStore(Compare, Storing):
    pass


@option_class
class Score(ClusterReadOptions, Delivering, OfRunAndSource):
    keep: Annotated[Sequence[str], About("Copy a source column. Repeatable.", "COL")] = ()
    explain: Annotated[bool, About("Add the rules behind each row, and how.")] = False
    engine: OnSpark = None
    on_rows: OnRows = None


@option_class
class Evaluate(ClusterReadOptions, Delivering, BasketLayout, OfRunAndSource):
    weight: groups.Weight = None
    positive: groups.Positive = None
    engine: OnSpark = None


@option_class
class Monitor(ReadOptions, Delivering, OfRunAndSource):
    by: Annotated[
        str | None, About("Check each value on its own, or a date's day, week, month, quarter or year.", "COL[:UNIT]")
    ] = None
    ignore: Annotated[Sequence[str], About("Do not check this input. Repeatable.", "COL")] = ()
    fail_on_alarm: Annotated[bool, About("Exit with code 3 if there is an alarm. Python raises an error.")] = False
    positive: groups.Positive = None


@option_class
class Recommend(ReadOptions, Delivering, BasketLayout, OfRunAndSource):
    top: Annotated[int, About("Items for each basket.", "N", check=require_whole)] = 5
    where: groups.Where = None
    order_by: groups.OrderBy = None
    on_rows: OnRows = None


@option_class
class ListRules(OfRun):
    where: groups.Where = None
    order_by: groups.OrderBy = None
    limit: Annotated[
        int | None,
        About("The most rules. Default: 50 in a table, otherwise all.", "N", check=partial(require_whole, least=0)),
    ] = None


@option_class
class Export(OfRun):
    format: Annotated[
        Literal["sql", "json", "csv", "parquet", "xlsx"] | None,
        About("sql, json, csv, parquet or xlsx. Default: by --output.", "KIND"),
    ] = None
    output: Annotated[FilePath | None, About("The file to write. Without one, the text is given.", "FILE")] = None
    dialect: Annotated[
        Literal["duckdb", "postgres", "sqlite", "spark"] | None,
        About("duckdb (default), postgres, sqlite or spark.", "NAME", FOR_SQL),
    ] = None
    table: Annotated[str | None, About("The table to score. Default: the run's source.", "NAME", FOR_SQL)] = None
    keep: Annotated[Sequence[str] | None, About("Return only these of its columns. Repeatable.", "COL", FOR_SQL)] = None
    where: groups.Where = None
    order_by: groups.OrderBy = None
    exact: groups.Exact = False
    replace: groups.Replace = False


@option_class
class Charts(ReadOptions, OfRun):
    data: Annotated[Any, About("Rows with the target, to measure a model on.", "SOURCE")] = None
    positive: groups.Positive = None


@option_class
class WriteReport(Charts):
    output: Annotated[FilePath | None, About("The page to write. Default: RUN.html.", "FILE")] = None
    replace: groups.Replace = False


def has_own_default(command: type, name: str) -> bool:
    """A learner's option has none in `train`, where its default depends on the learner."""
    return not (issubclass(command, AnyLearnerOptions) and hasattr(AnyLearnerOptions, name)) or hasattr(Aims, name)
