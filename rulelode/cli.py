"""The command line: parse, call the public API, print. Heavy libraries load only once a command runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

import rulelode
from rulelode.messages import UsageError

if TYPE_CHECKING:
    from rulelode.terminal.views import Views

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

_RULES, _LEARNERS, _BINS, _RUNNING = "Which rules", "For one learner", "Bins", "Running"

Source = Annotated[str, Argument(metavar="SOURCE", help="A file, a glob, or a table or view in the database.")]
Run = Annotated[str, Argument(metavar="RUN", help="The name of a stored run.")]
Db = Annotated[
    str, Option("--db", metavar="FILE", envvar="RULELODE_DB", help="The database.", rich_help_panel=_RUNNING)
]
Json = Annotated[bool, Option("--json", help="Print the summary as one JSON object.", rich_help_panel=_RUNNING)]
Threads = Annotated[int | None, Option(metavar="N", help="Default: all cores.", rich_help_panel=_RUNNING)]
Engine = Annotated[str | None, Option(metavar="NAME", help="auto (default), sql or bitmap.", rich_help_panel=_RUNNING)]
Name = Annotated[str | None, Option(metavar="RUN", help="Store the run under this name. Default: a fresh one.")]
Replace = Annotated[bool, Option("--replace", help="Replace an existing run, table or file.")]
Target = Annotated[str | None, Option(metavar="COL", help="The column to predict.")]
Ignore = Annotated[list[str] | None, Option(metavar="COL", help="Leave a column out. Repeatable.")]
Categorical = Annotated[list[str] | None, Option(metavar="COL", help="Read a column as categories. Repeatable.")]
Task = Annotated[
    str | None, Option(metavar="KIND", help="classification or regression, where the target leaves doubt.")
]
Seed = Annotated[int, Option(metavar="N", help="For samples and folds.", rich_help_panel=_RUNNING)]
Format = Annotated[Literal["table", "csv", "json"], Option("--format", help="How to print the rows.")]
Exact = Annotated[bool, Option("--exact", help="In CSV, do not escape text that a spreadsheet would run.")]
MinSupport = Annotated[
    float | None, Option(metavar="SHARE", help="The least share of rows, from 0 to 1.", rich_help_panel=_RULES)
]
MinCount = Annotated[int | None, Option(metavar="N", help="The least number of rows.", rich_help_panel=_RULES)]
SupportOf = Annotated[
    str | None, Option(metavar="all|class", help="What --min-support is a share of.", rich_help_panel=_RULES)
]
MinConfidence = Annotated[float | None, Option(metavar="SHARE", help="From 0 to 1.", rich_help_panel=_RULES)]
MaxConditions = Annotated[
    int | None, Option(metavar="N", help="The most items in an antecedent.", rich_help_panel=_RULES)
]
Bins = Annotated[str | None, Option(metavar="METHOD", help="mdl, quantile, width or cluster.", rich_help_panel=_BINS)]
NBins = Annotated[int | None, Option(metavar="N", help="For all methods but mdl.", rich_help_panel=_BINS)]
Cuts = Annotated[
    list[str] | None, Option(metavar="COL=A,B", help="Your own cuts: age=30,50. Repeatable.", rich_help_panel=_BINS)
]

DB = "rules.duckdb"


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"rulelode {rulelode.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Mine rules into DuckDB tables, and train readable models from them."""


@app.command()
def load(
    source: Source,
    name: Annotated[str, Option(metavar="TABLE", help="The table to create.")],
    categorical: Categorical = None,
    replace: Replace = False,
    db: Db = DB,
    as_json: Json = False,
) -> None:
    """Copy a file into the database.

    Example: rulelode load customers.csv --name customers
    """
    with _command(locals()) as (database, options, show):
        show.loaded(database.load(**options))


@app.command()
def mine(
    source: Source,
    target: Target = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    name: Name = None,
    replace: Replace = False,
    min_support: MinSupport = None,
    min_count: MinCount = None,
    support_of: SupportOf = None,
    min_confidence: MinConfidence = None,
    max_conditions: MaxConditions = None,
    max_results: Annotated[
        int | None,
        Option(metavar="N", help="Stop with an error past this. Default: 10 million.", rich_help_panel=_RULES),
    ] = None,
    bins: Bins = None,
    n_bins: NBins = None,
    cuts: Cuts = None,
    engine: Engine = None,
    explain_sql: Annotated[
        bool, Option("--explain-sql", help="Use the sql engine, and print its statements.", rich_help_panel=_RUNNING)
    ] = False,
    threads: Threads = None,
    db: Db = DB,
    as_json: Json = False,
) -> None:
    """Find and store every rule that meets the thresholds.

    Defaults: support of all rows, confidence 0.5, any number of conditions.

    Example: rulelode mine customers.csv --target churned --min-support 0.01
    """
    with _command(locals()) as (database, options, show):
        show.stored_run(database.mine(**options))


@app.command()
def train(
    source: Annotated[str | None, Argument(metavar="SOURCE", help="A file, a glob, or a table or view.")] = None,
    target: Target = None,
    model: Annotated[str | None, Option(metavar="NAME", help="cba, caar, causal-tree or crqar.")] = None,
    task: Task = None,
    sample: Annotated[
        float | None, Option(metavar="SIZE", help="Train on a fraction, or a number, of the rows.")
    ] = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    name: Name = None,
    replace: Replace = False,
    from_run: Annotated[
        str | None, Option(metavar="RUN", help="Build CBA from stored rules.", rich_help_panel=_RULES)
    ] = None,
    where: Annotated[
        str | None, Option(metavar="SQL", help="Choose among them: 'lift > 2'.", rich_help_panel=_RULES)
    ] = None,
    min_support: MinSupport = None,
    min_count: MinCount = None,
    support_of: SupportOf = None,
    min_confidence: MinConfidence = None,
    max_conditions: MaxConditions = None,
    k: Annotated[
        float | None,
        Option(
            "--k",
            metavar="SHARE",
            help="caar: how near a round's best confidence a rule must be.",
            rich_help_panel=_LEARNERS,
        ),
    ] = None,
    dynamic_support: Annotated[
        bool | None,
        Option(
            "--dynamic-support/--fixed-support",
            help="caar: support is of the remaining rows (default), or of all.",
            rich_help_panel=_LEARNERS,
        ),
    ] = None,
    alpha: Annotated[
        float | None,
        Option(metavar="SHARE", help="causal-tree: 1 is factor analysis. Default: search.", rich_help_panel=_LEARNERS),
    ] = None,
    consequent: Annotated[
        str | None,
        Option(metavar="KIND", help="crqar: a line for each rule (default), or category.", rich_help_panel=_LEARNERS),
    ] = None,
    bins: Bins = None,
    n_bins: NBins = None,
    cuts: Cuts = None,
    engine: Engine = None,
    seed: Seed = 0,
    threads: Threads = None,
    db: Db = DB,
    as_json: Json = False,
) -> None:
    """Train and store a model.

    The default model is cba for classes, and crqar for numbers.

    Example: rulelode train customers.csv --target churned --name churn
    """
    with _command(locals()) as (database, options, show):
        show.stored_run(database.train(**options))


@app.command()
def score(
    run: Run,
    source: Source,
    output: Annotated[
        str | None, Option(metavar="FILE", help=".parquet, .csv, .tsv, .json or .jsonl. Default: print CSV.")
    ] = None,
    into: Annotated[str | None, Option(metavar="TABLE", help="Keep the scores in the database.")] = None,
    keep: Annotated[list[str] | None, Option(metavar="COL", help="Copy a source column. Repeatable.")] = None,
    explain: Annotated[bool, Option("--explain", help="Add the rule that decided each row.")] = False,
    exact: Exact = False,
    replace: Replace = False,
    threads: Threads = None,
    db: Db = DB,
    as_json: Json = False,
) -> None:
    """Give each row a prediction, and the rule behind it.

    Example: rulelode score churn new.csv --keep id --output scores.csv
    """
    with _command(locals()) as (database, options, show):
        if as_json and output is None and into is None:
            raise UsageError("With --json, say where the scores go: --output FILE or --into TABLE.")
        show.scores(database.score(**options), run, output, into, exact)


@app.command()
def evaluate(run: Run, source: Source, threads: Threads = None, db: Db = DB, as_json: Json = False) -> None:
    """Measure a model on rows whose target is known.

    Example: rulelode evaluate churn holdout.csv
    """
    with _command(locals()) as (database, options, show):
        show.evaluation(database.evaluate(**options))


@app.command()
def compare(
    source: Annotated[list[str], Argument(metavar="SOURCE...", help="Several sources give one ranking.")],
    target: Target = None,
    models: Annotated[
        list[str] | None,
        Option(
            "--model", metavar="NAME", help="Repeatable, and may carry settings: cba:max_conditions=2. Default: all."
        ),
    ] = None,
    task: Task = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    folds: Annotated[int, Option(metavar="N", help="Stratified for classes.")] = 10,
    repeats: Annotated[int, Option(metavar="N", help="Shuffles of the folds.")] = 1,
    group: Annotated[str | None, Option(metavar="COL", help="Keep rows that share a value in one fold.")] = None,
    test: Annotated[str | None, Option(metavar="SOURCE", help="Measure on these rows, not on folds.")] = None,
    sample: Annotated[
        list[float] | None,
        Option(metavar="SIZE", help="A fraction or number of training rows. Repeat for a learning curve."),
    ] = None,
    name: Name = None,
    replace: Replace = False,
    seed: Seed = 0,
    threads: Threads = None,
    db: Db = DB,
    as_json: Json = False,
) -> None:
    """Cross-validate models, and test their differences.

    Example: rulelode compare customers.csv --target churned --model cba --model caar
    """
    with _command(locals()) as (database, options, show):
        show.comparison(database.compare(**options))


@app.command()
def rules(
    run: Run,
    where: Annotated[str | None, Option(metavar="SQL", help="A condition on lode.rules: 'lift > 2'.")] = None,
    order_by: Annotated[str | None, Option(metavar="SQL", help="Such as 'lift desc'. Default: rule order.")] = None,
    limit: Annotated[int | None, Option(metavar="N", min=0, help="Default: 50 in a table, otherwise all.")] = None,
    header: Annotated[bool, Option("--header", help="Show a model's header table.")] = False,
    tree: Annotated[bool, Option("--tree", help="Show a model's tree.")] = False,
    layout: Format = "table",
    exact: Exact = False,
    db: Db = DB,
    as_json: Json = False,
) -> None:
    """Show a run's rules.

    Example: rulelode rules churn --where "lift > 2" --order-by "count desc"
    """
    with _command(locals()) as (_, _, show):
        if (header or tree) and (where or order_by or (header and tree)):
            raise UsageError("--header and --tree each go alone, without --where or --order-by.")
        if header or tree:
            show.structure(run, "header" if header else "tree", limit, layout, exact)
        else:
            show.rules(run, where, order_by, limit, layout, exact)


@app.command()
def sql(
    query: Annotated[str, Argument(metavar="QUERY", help="DuckDB SQL. Runs are in the schema lode.")],
    write: Annotated[bool, Option("--write", help="Allow statements that change something.")] = False,
    layout: Format = "table",
    exact: Exact = False,
    db: Db = DB,
    as_json: Json = False,
) -> None:
    """Run SQL on the database.

    Example: rulelode sql "select antecedent, lift from lode.rules limit 10"
    """
    with _command(locals()) as (database, _, show):
        show.rows(database.sql(query, write=write), layout, exact)


@app.command()
def runs(db: Db = DB, as_json: Json = False) -> None:
    """List the stored runs."""
    with _command(locals()) as (database, _, show):
        show.runs(database.runs())


@app.command()
def drop(run: Run, db: Db = DB, as_json: Json = False) -> None:
    """Remove a stored run."""
    with _command(locals()) as (database, _, show):
        show.dropped(database.drop(run))


@contextmanager
def _command(arguments: dict[str, Any]) -> Iterator[tuple["rulelode.Database", dict[str, Any], "Views"]]:
    """The database, the arguments as the API's keywords, and the printer. Errors become one line and an exit code."""
    import os

    options = dict(arguments)
    if (options.get("threads") or 0) > 0:  # Polars sizes its pool once, on import
        os.environ["POLARS_MAX_THREADS"] = str(options["threads"])
    from rulelode.terminal.reporting import reporting
    from rulelode.terminal.views import Views

    with reporting() as reporter:
        database = rulelode.connect(options.pop("db"))
        views = Views(database, reporter, options.pop("as_json"))
        if options.get("cuts"):
            options["cuts"] = dict(map(_parsed_cuts, options["cuts"]))
        yield database, options, views


def _parsed_cuts(option: str) -> tuple[str, list[str]]:
    name, _, cuts = option.rpartition("=")
    if not name or not cuts:
        raise UsageError(f"--cuts takes a column and its cuts, such as age=30,50, not {option!r}.")
    return name, cuts.split(",")
