"""The command line's arguments and options, each described once. Imports nothing heavy."""

from typing import Annotated, Any, Literal

from typer import Argument, Option

_SOURCE, _RULES, _ITEMS = "Where the items are", "Which rules", "Which items (each repeatable; in a table, columns too)"
_LEARNERS, _BINS, _RUNNING = "For one learner", "Bins", "Running"

_RARE = "Weights and rare classes"
_FILE, _SQL = "How the file is written (usually worked out)", "For SQL"
DB = "rules.duckdb"


def _value(metavar: str, text: str, panel: str | None = None, *names: str, **more: Any) -> Any:
    return Option(*names, metavar=metavar, help=text, rich_help_panel=panel, **more)


def _switch(name: str, text: str, panel: str | None = None) -> Any:
    return Option(name, help=text, rich_help_panel=panel)


Source = Annotated[str, Argument(metavar="SOURCE", help="A file, glob or folder, a table or view, or - for a pipe.")]
OptionalSource = Annotated[str | None, Argument(metavar="SOURCE", help="A file, a glob, or a table or view.")]
Sources = Annotated[list[str], Argument(metavar="SOURCE...", help="Several sources give one ranking.")]
Run = Annotated[str, Argument(metavar="RUN", help="The name of a stored run, or a model file.")]
Query = Annotated[str, Argument(metavar="QUERY", help="DuckDB SQL. Runs are in the schema lode.")]

Db = Annotated[str, _value("FILE", "The database.", _RUNNING, "--db", envvar="RULELODE_DB")]
Json = Annotated[bool, _switch("--json", "Print the summary as one JSON object.", _RUNNING)]
Threads = Annotated[int | None, _value("N", "Default: all cores, memory allowing.", _RUNNING)]
MemoryLimit = Annotated[str | None, _value("SIZE", "Such as 2GB. Default: 80% of the machine's.", _RUNNING)]
Seed = Annotated[int, _value("N", "For samples and folds.", _RUNNING)]
Engine = Annotated[str | None, _value("NAME", "auto (default), sql, bitmap or spark.", _RUNNING)]
SparkEngine = Annotated[str | None, _value("NAME", "spark, to work on a cluster.", _RUNNING)]
Master = Annotated[str | None, _value("URL", "The Spark cluster. Default: Spark's own setting.", _RUNNING)]
ExplainSql = Annotated[bool, _switch("--explain-sql", "Use the sql engine, and print its statements.", _RUNNING)]

Name = Annotated[str | None, _value("RUN", "Store the run under this name. Default: a fresh one.")]
TableName = Annotated[str, _value("TABLE", "The table to create.")]
Replace = Annotated[bool, _switch("--replace", "Replace an existing run, table or file.")]
Output = Annotated[str | None, _value("FILE", "Write the rows to .parquet, .csv, .tsv, .xlsx, .json or .jsonl.")]
Into = Annotated[str | None, _value("TABLE", "Keep the rows in the database.")]
Format = Annotated[Literal["table", "csv", "json"], Option("--format", metavar="KIND", help="table, csv or json.")]
Exact = Annotated[bool, _switch("--exact", "In CSV, do not escape text that a spreadsheet would run.")]
Write = Annotated[bool, _switch("--write", "Allow statements that change something.")]

Target = Annotated[str | None, _value("COL", "The column to predict.")]
Task = Annotated[str | None, _value("KIND", "classification or regression, where the target leaves doubt.")]
Ignore = Annotated[list[str] | None, _value("COL", "Leave a column out. Repeatable.")]
Categorical = Annotated[list[str] | None, _value("COL", "Read a column as categories. Repeatable.")]
Weight = Annotated[str | None, _value("COL", "Weigh the rows. Whole numbers count as copies.", _RARE)]
ClassWeight = Annotated[str | None, _value("KIND", "balanced gives every class the same weight.", _RARE)]
Positive = Annotated[str | None, _value("LABEL", "The class of interest. Of two, by default the rarer.", _RARE)]
Threshold = Annotated[float | None, _value("P", "Predict it from this probability up.", _RARE)]
AlertRate = Annotated[float | None, _value("SHARE", "Choose a threshold that alerts on at most this share.", _RARE)]
MinPrecision = Annotated[float | None, _value("SHARE", "Choose a threshold with at least this precision.", _RARE)]
Holdout = Annotated[float | None, _value("SHARE", "Of the rows, to choose the threshold on. Default: 0.25.", _RARE)]

Basket = Annotated[list[str] | None, _value("COL", "Identifies a basket. Repeat for a key of several.", _SOURCE)]
Item = Annotated[str | None, _value("COL", "A column of items, or of lists of items.", _SOURCE)]
ItemSeparator = Annotated[str | None, _value("TEXT", "Between the items in one cell.", _SOURCE)]
Layout = Annotated[str | None, _value("KIND", "long, baskets, wide, one-hot or table. Default: as it looks.", _SOURCE)]
FileLayout = Annotated[str | None, _value("KIND", "table or baskets. Default: as it looks.")]
GroupBy = Annotated[str | None, _value("COL", "Mine each value's baskets on their own.", _SOURCE)]

Itemsets = Annotated[bool, _switch("--itemsets", "Find itemsets, not rules.")]
Kind = Annotated[str | None, _value("KIND", "frequent (default), closed or maximal itemsets.", _RULES)]
MinSupport = Annotated[float | None, _value("SHARE", "The least share of rows, from 0 to 1.", _RULES)]
MinCount = Annotated[int | None, _value("N", "The least number of rows.", _RULES)]
TopK = Annotated[int | None, _value("N", "Only the N most frequent.", _RULES)]
SupportOf = Annotated[str | None, _value("all|class", "What --min-support is a share of.", _RULES)]
MinConfidence = Annotated[float | None, _value("SHARE", "From 0 to 1.", _RULES)]
MaxConditions = Annotated[int | None, _value("N", "The most items in an antecedent.", _RULES)]
MaxConsequents = Annotated[int | None, _value("N", "The most items in a consequent. Default: 1.", _RULES)]
MaxLength = Annotated[int | None, _value("N", "The most items in an itemset or a whole rule.", _RULES)]
MinImprovement = Annotated[float | None, _value("SHARE", "The least gain in confidence over every sub-rule.", _RULES)]
MaxPValue = Annotated[float | None, _value("P", "Keep rules that pass Fisher's exact test.", _RULES)]
Correction = Annotated[str | None, _value("NAME", "holm (default), bonferroni, bh or none.", _RULES)]
MaxResults = Annotated[int | None, _value("N", "Stop with an error past this. Default: 10 million.", _RULES)]
MaxRules = Annotated[int | None, _value("N", "additive: the most rules. Default: cross-validated.", _RULES)]
FromRun = Annotated[str | None, _value("RUN", "Build CBA from stored rules.", _RULES)]

Require = Annotated[list[str] | None, _value("ITEM", "Must be there.", _ITEMS)]
Allow = Annotated[list[str] | None, _value("ITEM", "Only these may be there.", _ITEMS)]
Bar = Annotated[list[str] | None, _value("ITEM", "Must not be there.", _ITEMS)]

Bins = Annotated[str | None, _value("METHOD", "mdl, quantile, width, cluster or fine.", _BINS)]
NBins = Annotated[int | None, _value("N", "For all methods but mdl.", _BINS)]
Cuts = Annotated[list[str] | None, _value("COL=A,B", "Your own cuts: age=30,50. Repeatable.", _BINS)]

Model = Annotated[str | None, _value("NAME", "additive (default), cba, caar, causal-tree or crqar.")]
Sample = Annotated[float | None, _value("SIZE", "Train on a fraction, or a number, of the rows.")]
K = Annotated[
    float | None, _value("SHARE", "caar: how near a round's best confidence a rule must be.", _LEARNERS, "--k")
]
DynamicSupport = Annotated[
    bool | None,
    _switch("--dynamic-support/--fixed-support", "caar: support is of the remaining rows, or all.", _LEARNERS),
]
Alpha = Annotated[float | None, _value("SHARE", "causal-tree: 1 is factor analysis. Default: search.", _LEARNERS)]
Consequent = Annotated[str | None, _value("KIND", "crqar: a line for each rule (default), or category.", _LEARNERS)]

Models = Annotated[
    list[str] | None,
    _value("NAME", "Repeatable, and may carry settings: cba:max_conditions=2. Default: all.", None, "--model"),
]
Metric = Annotated[str | None, _value("NAME", "What decides a win, such as roc_auc. Default: accuracy or rmse.")]
Folds = Annotated[int, _value("N", "Stratified for classes.")]
Repeats = Annotated[int, _value("N", "Shuffles of the folds.")]
Group = Annotated[str | None, _value("COL", "Keep rows that share a value in one fold.")]
Test = Annotated[str | None, _value("SOURCE", "Measure on these rows, not on folds.")]
Samples = Annotated[list[float] | None, _value("SIZE", "A fraction or number of training rows. Repeat for a curve.")]

Keep = Annotated[list[str] | None, _value("COL", "Copy a source column. Repeatable.")]
Explain = Annotated[bool, _switch("--explain", "Add the rules behind each row, and how.")]
Top = Annotated[int, _value("N", "Items for each basket.")]
Where = Annotated[str | None, _value("SQL", "Choose among the rules: 'lift > 2'.")]
OrderBy = Annotated[str | None, _value("SQL", "Such as 'lift desc'. Default: rule order.")]
Limit = Annotated[int | None, _value("N", "Default: 50 in a table, otherwise all.", min=0)]
Header = Annotated[bool, _switch("--header", "Show a model's header table.")]
Tree = Annotated[bool, _switch("--tree", "Show a model's tree.")]

Encoding = Annotated[str | None, _value("NAME", "Such as cp1252 or utf-16. Default: UTF-8.", _FILE)]
Separator = Annotated[str | None, _value("CHAR", "Between cells, or tab.", _FILE)]
SkipLines = Annotated[int | None, _value("N", "Lines above the table.", _FILE)]
HasHeader = Annotated[bool | None, _switch("--header/--no-header", "Whether the first row has the names.", _FILE)]
Columns = Annotated[list[str] | None, _value("A,B,C", "Names for the columns.", _FILE)]
Sheet = Annotated[str | None, _value("NAME", "Of a workbook. Default: the first.", _FILE)]
Decimal = Annotated[str | None, _value("MARK", "point or comma.", _FILE)]
DateOrder = Annotated[str | None, _value("ORDER", "day-first or month-first.", _FILE)]
MissingValue = Annotated[list[str] | None, _value("TEXT", "A value that means unknown. Repeatable.", _FILE)]
Numeric = Annotated[list[str] | None, _value("COL", "Read a column of text as numbers. Repeatable.", _FILE)]
MergeCase = Annotated[bool, _switch("--merge-case", "Merge values that differ only in case.", _FILE)]

ExportFormat = Annotated[
    str | None, _value("KIND", "sql, json, csv, parquet or xlsx. Default: by --output.", None, "--format")
]
ExportOutput = Annotated[str | None, _value("FILE", "Default: standard output.")]
Dialect = Annotated[str | None, _value("NAME", "duckdb (default), postgres, sqlite or spark.", _SQL)]
QueriedTable = Annotated[str | None, _value("NAME", "The table to score. Default: the run's source.", _SQL)]
QueriedKeep = Annotated[list[str] | None, _value("COL", "Return only these of its columns. Repeatable.", _SQL)]
Page = Annotated[str | None, _value("FILE", "Default: RUN.html.")]
Data = Annotated[str | None, _value("SOURCE", "Rows with the target, to measure a model on.")]
