"""The command line: parse, call the public API, print. Heavy libraries load only once a command runs."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import typer
from typer import Option

import rulelode
from rulelode.messages import UsageError
from rulelode.options import commands
from rulelode.options.declaring import About, option_class
from rulelode.options.groups import Delivering, Exact
from rulelode.terminal.commands import Call, Program, command

ALARM = 3  # an exit code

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


@option_class
class Printing:
    format: Annotated[Literal["table", "csv", "json"], About("table, csv or json.", "KIND")] = "table"
    exact: Exact = False


@option_class
class Structure:
    header: Annotated[bool, About("Show a model's header table.")] = False
    tree: Annotated[bool, About("Show a model's tree.")] = False


@dataclass
class Query:
    query: Annotated[str, About("DuckDB SQL. Runs are in the schema lode.", "QUERY")]
    write: Annotated[bool, About("Allow statements that change something.")] = field(default=False, kw_only=True)


@command(app, commands.Load)
def load(call: Call) -> None:
    """Copy a file into the database.

    Example: rulelode load customers.csv --name customers
    """
    call.show.loaded(call.db.load(**call.options))


@command(app, commands.Segments)
def segments(call: Call) -> None:
    """Find where a rate or a number stands out.

    Each segment is the best among the rows that earlier ones left, and is confirmed on held-out rows.

    Example: rulelode segments customers.csv --target churned
    """
    call.show.stored_segments(call.db.segments(**call.options))


@command(app, commands.Diff)
def diff(call: Call) -> None:
    """Explain why a number moved between two sets of rows.

    With no target: the kinds of row, or the items and rules, that became commoner or rarer.

    Example: rulelode diff june.csv july.csv --target revenue --measure sum
    """
    call.show.stored_changes(call.db.diff(**call.options))


@command(app, commands.Mine)
def mine(call: Call) -> None:
    """Find and store association rules, class rules or itemsets.

    With no support or --top-k: the 1,000 rules of highest leverage that improve on their sub-rules.

    Example: rulelode mine orders.csv --basket order --item sku --min-support 0.01
    """
    call.show.stored_run(call.db.mine(**call.options))


@command(app, commands.Train)
def train(call: Call) -> None:
    """Train and store a model.

    The default model is additive rules, with as many as cross-validation favours.

    Example: rulelode train customers.csv --target churned --name churn
    """
    call.show.stored_run(call.db.train(**call.options))


@command(app, commands.Score)
def score(call: Call) -> None:
    """Give each row a prediction and the rule behind it, or its segment.

    Example: rulelode score churn new.csv --keep id --output scores.csv
    """
    with call.show.delivering("score", call.options["run"], call.part(Delivering)) as on_rows:
        call.db.score(**call.options, on_rows=on_rows)


@command(app, commands.Evaluate)
def evaluate(call: Call) -> None:
    """Measure a model, segments or mined rules on new data.

    Example: rulelode evaluate churn holdout.csv
    """
    call.show.evaluation(call.db.evaluate(**call.options))


@command(app, commands.Monitor)
def monitor(call: Call) -> None:
    """Check a model's score and inputs against training, with no labels needed.

    Example: rulelode monitor churn new.csv --by signed_up:month --fail-on-alarm
    """
    summary = call.db.monitor(**{**call.options, "fail_on_alarm": False})
    call.show.monitoring(summary)
    if summary["alarms"] and call.options.get("fail_on_alarm"):
        call.exit_with(ALARM)


@command(app, commands.Recommend)
def recommend(call: Call) -> None:
    """Give each basket the best items that it lacks.

    Example: rulelode recommend shop carts.csv --top 3 --output offers.csv
    """
    with call.show.delivering("recommendation", call.options["run"], call.part(Delivering)) as on_rows:
        call.db.recommend(**call.options, on_rows=on_rows)


@command(app, commands.CompareAndStore)
def compare(call: Call) -> None:
    """Cross-validate models, or measure trained ones, and test their differences.

    Example: rulelode compare customers.csv --target churned --model cba --model caar
    """
    call.show.comparison(call.db.compare(**call.options))


@command(app, commands.ListRules, Structure, Printing)
def rules(call: Call) -> None:
    """Show a run's rules, itemsets, segments or changes.

    Example: rulelode rules churn --where "lift > 2" --order-by "count desc"
    """
    chosen, part, printing = call.part(commands.ListRules), call.part(Structure), call.part(Printing)
    run, limit = str(chosen.run), chosen.limit
    if (part.header or part.tree) and (chosen.where or chosen.order_by or (part.header and part.tree)):
        raise UsageError("--header and --tree each go alone, without --where or --order-by.")
    if part.header or part.tree:
        call.show.structure(run, "header" if part.header else "tree", limit, printing.format, printing.exact)
    else:
        call.show.rules(run, chosen.where, chosen.order_by, limit, printing.format, printing.exact)


@command(app, commands.Export)
def export(call: Call) -> None:
    """Write a model as SQL or a model file, or a run's rules as a table.

    Example: rulelode export churn --format sql --dialect postgres --table customers
    """
    call.show.exported(call.options["run"], call.db.export(**call.options), call.options.get("output"))


@command(app, commands.WriteReport)
def report(call: Call) -> None:
    """Draw a run on one HTML page that works offline.

    Example: rulelode report churn --data holdout.csv --output churn.html
    """
    call.show.reported(call.db.report(**call.options))


@command(app, Query, Printing)
def sql(call: Call) -> None:
    """Run SQL on the database.

    Example: rulelode sql "select antecedent, lift from lode.rules limit 10"
    """
    query, printing = call.part(Query), call.part(Printing)
    result = call.db.sql(query.query, write=query.write)
    if call.show.as_json or result.height or not query.write:  # DuckDB answers a CREATE with an empty table
        call.show.rows(result, printing.format, printing.exact)


@command(app)
def runs(call: Call) -> None:
    """List the stored runs."""
    call.show.runs(call.db.runs())


@command(app, commands.OfRun)
def drop(call: Call) -> None:
    """Remove a stored run."""
    call.show.dropped(call.db.drop(**call.options))
