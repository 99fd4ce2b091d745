"""The command line: parse, call the public API, print. Heavy libraries load only once a command runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import rulelode
from rulelode.messages import UsageError
from rulelode.terminal import options as opt

if TYPE_CHECKING:
    from rulelode.terminal.views import Views

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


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
    source: opt.Source,
    name: opt.TableName,
    layout: opt.FileLayout = None,
    categorical: opt.Categorical = None,
    replace: opt.Replace = False,
    db: opt.Db = opt.DB,
    as_json: opt.Json = False,
) -> None:
    """Copy a file into the database.

    Example: rulelode load customers.csv --name customers
    """
    with _command(locals()) as (database, options, show):
        show.loaded(database.load(**options))


@app.command()
def mine(
    source: opt.Source,
    target: opt.Target = None,
    itemsets: opt.Itemsets = False,
    weight: opt.Weight = None,
    class_weight: opt.ClassWeight = None,
    ignore: opt.Ignore = None,
    categorical: opt.Categorical = None,
    name: opt.Name = None,
    replace: opt.Replace = False,
    basket: opt.Basket = None,
    item: opt.Item = None,
    layout: opt.Layout = None,
    group_by: opt.GroupBy = None,
    min_support: opt.MinSupport = None,
    min_count: opt.MinCount = None,
    top_k: opt.TopK = None,
    support_of: opt.SupportOf = None,
    min_confidence: opt.MinConfidence = None,
    kind: opt.Kind = None,
    max_conditions: opt.MaxConditions = None,
    max_consequents: opt.MaxConsequents = None,
    max_length: opt.MaxLength = None,
    min_improvement: opt.MinImprovement = None,
    max_p_value: opt.MaxPValue = None,
    correction: opt.Correction = None,
    max_results: opt.MaxResults = None,
    require: opt.Require = None,
    allow: opt.Allow = None,
    bar: opt.Bar = None,
    require_antecedent: opt.Require = None,
    allow_antecedent: opt.Allow = None,
    bar_antecedent: opt.Bar = None,
    require_consequent: opt.Require = None,
    allow_consequent: opt.Allow = None,
    bar_consequent: opt.Bar = None,
    bins: opt.Bins = None,
    n_bins: opt.NBins = None,
    cuts: opt.Cuts = None,
    engine: opt.Engine = None,
    explain_sql: opt.ExplainSql = False,
    threads: opt.Threads = None,
    memory_limit: opt.MemoryLimit = None,
    db: opt.Db = opt.DB,
    as_json: opt.Json = False,
) -> None:
    """Find and store association rules, class rules or itemsets.

    Defaults: the top 1,000 by support of all rows, confidence 0.5, any length.

    Example: rulelode mine orders.csv --basket order --item sku --min-support 0.01
    """
    with _command(locals()) as (database, options, show):
        show.stored_run(database.mine(**options))


@app.command()
def train(
    source: opt.OptionalSource = None,
    target: opt.Target = None,
    model: opt.Model = None,
    task: opt.Task = None,
    sample: opt.Sample = None,
    ignore: opt.Ignore = None,
    categorical: opt.Categorical = None,
    name: opt.Name = None,
    replace: opt.Replace = False,
    weight: opt.Weight = None,
    class_weight: opt.ClassWeight = None,
    positive: opt.Positive = None,
    threshold: opt.Threshold = None,
    alert_rate: opt.AlertRate = None,
    min_precision: opt.MinPrecision = None,
    holdout: opt.Holdout = None,
    max_rules: opt.MaxRules = None,
    from_run: opt.FromRun = None,
    where: opt.Where = None,
    min_support: opt.MinSupport = None,
    min_count: opt.MinCount = None,
    support_of: opt.SupportOf = None,
    min_confidence: opt.MinConfidence = None,
    max_conditions: opt.MaxConditions = None,
    k: opt.K = None,
    dynamic_support: opt.DynamicSupport = None,
    alpha: opt.Alpha = None,
    consequent: opt.Consequent = None,
    bins: opt.Bins = None,
    n_bins: opt.NBins = None,
    cuts: opt.Cuts = None,
    engine: opt.Engine = None,
    seed: opt.Seed = 0,
    threads: opt.Threads = None,
    memory_limit: opt.MemoryLimit = None,
    db: opt.Db = opt.DB,
    as_json: opt.Json = False,
) -> None:
    """Train and store a model.

    The default model is additive rules, with as many as cross-validation favours.

    Example: rulelode train customers.csv --target churned --name churn
    """
    with _command(locals()) as (database, options, show):
        show.stored_run(database.train(**options))


@app.command()
def score(
    run: opt.Run,
    source: opt.Source,
    output: opt.Output = None,
    into: opt.Into = None,
    keep: opt.Keep = None,
    explain: opt.Explain = False,
    exact: opt.Exact = False,
    replace: opt.Replace = False,
    threads: opt.Threads = None,
    memory_limit: opt.MemoryLimit = None,
    db: opt.Db = opt.DB,
    as_json: opt.Json = False,
) -> None:
    """Give each row a prediction, and the rule behind it.

    Example: rulelode score churn new.csv --keep id --output scores.csv
    """
    with _command(locals()) as (database, options, show):
        show.check_destination(output, into)
        show.delivered(database.score(**options), "score", run, output, into, exact)


@app.command()
def evaluate(
    run: opt.Run,
    source: opt.Source,
    weight: opt.Weight = None,
    positive: opt.Positive = None,
    basket: opt.Basket = None,
    item: opt.Item = None,
    layout: opt.Layout = None,
    output: opt.Output = None,
    into: opt.Into = None,
    exact: opt.Exact = False,
    replace: opt.Replace = False,
    threads: opt.Threads = None,
    memory_limit: opt.MemoryLimit = None,
    db: opt.Db = opt.DB,
    as_json: opt.Json = False,
) -> None:
    """Measure a model, or recount mined rules, on new data.

    Example: rulelode evaluate churn holdout.csv
    """
    with _command(locals()) as (database, options, show):
        show.evaluation(database.evaluate(**options))


@app.command()
def recommend(
    run: opt.Run,
    source: opt.Source,
    top: opt.Top = 5,
    where: opt.Where = None,
    order_by: opt.OrderBy = None,
    basket: opt.Basket = None,
    item: opt.Item = None,
    layout: opt.Layout = None,
    output: opt.Output = None,
    into: opt.Into = None,
    exact: opt.Exact = False,
    replace: opt.Replace = False,
    threads: opt.Threads = None,
    memory_limit: opt.MemoryLimit = None,
    db: opt.Db = opt.DB,
    as_json: opt.Json = False,
) -> None:
    """Give each basket the best items that it lacks.

    Example: rulelode recommend shop carts.csv --top 3 --output offers.csv
    """
    with _command(locals()) as (database, options, show):
        show.check_destination(output, into)
        show.delivered(database.recommend(**options), "recommendation", run, output, into, exact)


@app.command()
def compare(
    source: opt.Sources,
    target: opt.Target = None,
    models: opt.Models = None,
    task: opt.Task = None,
    ignore: opt.Ignore = None,
    categorical: opt.Categorical = None,
    weight: opt.Weight = None,
    class_weight: opt.ClassWeight = None,
    positive: opt.Positive = None,
    metric: opt.Metric = None,
    folds: opt.Folds = 10,
    repeats: opt.Repeats = 1,
    group: opt.Group = None,
    test: opt.Test = None,
    sample: opt.Samples = None,
    name: opt.Name = None,
    replace: opt.Replace = False,
    seed: opt.Seed = 0,
    threads: opt.Threads = None,
    memory_limit: opt.MemoryLimit = None,
    db: opt.Db = opt.DB,
    as_json: opt.Json = False,
) -> None:
    """Cross-validate models, and test their differences.

    Example: rulelode compare customers.csv --target churned --model cba --model caar
    """
    with _command(locals()) as (database, options, show):
        show.comparison(database.compare(**options))


@app.command()
def rules(
    run: opt.Run,
    where: opt.Where = None,
    order_by: opt.OrderBy = None,
    limit: opt.Limit = None,
    header: opt.Header = False,
    tree: opt.Tree = False,
    shown_as: opt.Format = "table",
    exact: opt.Exact = False,
    db: opt.Db = opt.DB,
    as_json: opt.Json = False,
) -> None:
    """Show a run's rules or itemsets.

    Example: rulelode rules churn --where "lift > 2" --order-by "count desc"
    """
    with _command(locals()) as (_, _, show):
        if (header or tree) and (where or order_by or (header and tree)):
            raise UsageError("--header and --tree each go alone, without --where or --order-by.")
        if header or tree:
            show.structure(run, "header" if header else "tree", limit, shown_as, exact)
        else:
            show.rules(run, where, order_by, limit, shown_as, exact)


@app.command()
def sql(
    query: opt.Query,
    write: opt.Write = False,
    shown_as: opt.Format = "table",
    exact: opt.Exact = False,
    db: opt.Db = opt.DB,
    as_json: opt.Json = False,
) -> None:
    """Run SQL on the database.

    Example: rulelode sql "select antecedent, lift from lode.rules limit 10"
    """
    with _command(locals()) as (database, _, show):
        result = database.sql(query, write=write)
        if as_json or result.height or not write:  # DuckDB answers a CREATE with an empty table
            show.rows(result, shown_as, exact)


@app.command()
def runs(db: opt.Db = opt.DB, as_json: opt.Json = False) -> None:
    """List the stored runs."""
    with _command(locals()) as (database, _, show):
        show.runs(database.runs())


@app.command()
def drop(run: opt.Run, db: opt.Db = opt.DB, as_json: opt.Json = False) -> None:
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
