"""The command line: parse, call the public API, print. Heavy libraries load only once a command runs."""

from typing import Annotated

import typer
from typer import Option

import rulelode
from rulelode.messages import UsageError
from rulelode.terminal import options as opt
from rulelode.terminal.commands import Call, Program, command

app = typer.Typer(cls=Program, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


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


@command(app, reads=True)
def load(
    call: Call,
    source: opt.Source,
    name: opt.TableName,
    layout: opt.FileLayout = None,
    categorical: opt.Categorical = None,
    replace: opt.Replace = False,
) -> None:
    """Copy a file into the database.

    Example: rulelode load customers.csv --name customers
    """
    call.show.loaded(call.db.load(**call.options))


@command(app, reads=True)
def mine(
    call: Call,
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
    item_separator: opt.ItemSeparator = None,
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
    master: opt.Master = None,
    explain_sql: opt.ExplainSql = False,
) -> None:
    """Find and store association rules, class rules or itemsets.

    Defaults: the top 1,000 by support of all rows, confidence 0.5, any length.

    Example: rulelode mine orders.csv --basket order --item sku --min-support 0.01
    """
    call.show.stored_run(call.db.mine(**call.options))


@command(app, reads=True)
def train(
    call: Call,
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
    master: opt.Master = None,
    seed: opt.Seed = 0,
) -> None:
    """Train and store a model.

    The default model is additive rules, with as many as cross-validation favours.

    Example: rulelode train customers.csv --target churned --name churn
    """
    call.show.stored_run(call.db.train(**call.options))


@command(app, reads=True)
def score(
    call: Call,
    run: opt.Run,
    source: opt.Source,
    output: opt.Output = None,
    into: opt.Into = None,
    keep: opt.Keep = None,
    explain: opt.Explain = False,
    engine: opt.SparkEngine = None,
    master: opt.Master = None,
    exact: opt.Exact = False,
    replace: opt.Replace = False,
) -> None:
    """Give each row a prediction, and the rule behind it.

    Example: rulelode score churn new.csv --keep id --output scores.csv
    """
    with call.show.delivering("score", run, output, into, exact) as on_rows:
        call.db.score(**call.options, on_rows=on_rows)


@command(app, reads=True)
def evaluate(
    call: Call,
    run: opt.Run,
    source: opt.Source,
    weight: opt.Weight = None,
    positive: opt.Positive = None,
    basket: opt.Basket = None,
    item: opt.Item = None,
    item_separator: opt.ItemSeparator = None,
    layout: opt.Layout = None,
    output: opt.Output = None,
    into: opt.Into = None,
    exact: opt.Exact = False,
    replace: opt.Replace = False,
    engine: opt.SparkEngine = None,
    master: opt.Master = None,
) -> None:
    """Measure a model, or recount mined rules, on new data.

    Example: rulelode evaluate churn holdout.csv
    """
    call.show.evaluation(call.db.evaluate(**call.options))


@command(app, reads=True)
def recommend(
    call: Call,
    run: opt.Run,
    source: opt.Source,
    top: opt.Top = 5,
    where: opt.Where = None,
    order_by: opt.OrderBy = None,
    basket: opt.Basket = None,
    item: opt.Item = None,
    item_separator: opt.ItemSeparator = None,
    layout: opt.Layout = None,
    output: opt.Output = None,
    into: opt.Into = None,
    exact: opt.Exact = False,
    replace: opt.Replace = False,
) -> None:
    """Give each basket the best items that it lacks.

    Example: rulelode recommend shop carts.csv --top 3 --output offers.csv
    """
    with call.show.delivering("recommendation", run, output, into, exact) as on_rows:
        call.db.recommend(**call.options, on_rows=on_rows)


@command(app, reads=True)
def compare(
    call: Call,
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
) -> None:
    """Cross-validate models, and test their differences.

    Example: rulelode compare customers.csv --target churned --model cba --model caar
    """
    call.show.comparison(call.db.compare(**call.options))


@command(app)
def rules(
    call: Call,
    run: opt.Run,
    where: opt.Where = None,
    order_by: opt.OrderBy = None,
    limit: opt.Limit = None,
    header: opt.Header = False,
    tree: opt.Tree = False,
    shown_as: opt.Format = "table",
    exact: opt.Exact = False,
) -> None:
    """Show a run's rules or itemsets.

    Example: rulelode rules churn --where "lift > 2" --order-by "count desc"
    """
    if (header or tree) and (where or order_by or (header and tree)):
        raise UsageError("--header and --tree each go alone, without --where or --order-by.")
    if header or tree:
        call.show.structure(run, "header" if header else "tree", limit, shown_as, exact)
    else:
        call.show.rules(run, where, order_by, limit, shown_as, exact)


@command(app)
def export(
    call: Call,
    run: opt.Run,
    format: opt.ExportFormat = None,
    output: opt.ExportOutput = None,
    dialect: opt.Dialect = None,
    table: opt.QueriedTable = None,
    keep: opt.QueriedKeep = None,
    where: opt.Where = None,
    order_by: opt.OrderBy = None,
    exact: opt.Exact = False,
    replace: opt.Replace = False,
) -> None:
    """Write a model as SQL or a model file, or a run's rules as a table.

    Example: rulelode export churn --format sql --dialect postgres --table customers
    """
    call.show.exported(run, call.db.export(**call.options), output)


@command(app, reads=True)
def report(
    call: Call,
    run: opt.Run,
    output: opt.Page = None,
    data: opt.Data = None,
    positive: opt.Positive = None,
    replace: opt.Replace = False,
) -> None:
    """Draw a run on one HTML page that works offline.

    Example: rulelode report churn --data holdout.csv --output churn.html
    """
    call.show.reported(call.db.report(**call.options))


@command(app)
def sql(
    call: Call,
    query: opt.Query,
    write: opt.Write = False,
    shown_as: opt.Format = "table",
    exact: opt.Exact = False,
) -> None:
    """Run SQL on the database.

    Example: rulelode sql "select antecedent, lift from lode.rules limit 10"
    """
    result = call.db.sql(query, write=write)
    if call.show.as_json or result.height or not write:  # DuckDB answers a CREATE with an empty table
        call.show.rows(result, shown_as, exact)


@command(app)
def runs(
    call: Call,
) -> None:
    """List the stored runs."""
    call.show.runs(call.db.runs())


@command(app)
def drop(call: Call, run: opt.Run) -> None:
    """Remove a stored run."""
    call.show.dropped(call.db.drop(run))
