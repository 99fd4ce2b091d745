"""A model as one SELECT. Each step adds named values to every row, and the last picks the outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

from rulelode.engine.export.dialects import BREAK, DIALECTS, Dialect, indented
from rulelode.engine.export.formulas import Formulas, Step
from rulelode.engine.model.model import Model
from rulelode.engine.model.score_frames import names_beside
from rulelode.messages import RulelodeError, listing, note, require_choice

_ROW = "rulelode_row"


def model_sql(model: Model, table: str, dialect: str = "duckdb", keep: Sequence[str] | None = None) -> str:
    """Without `keep`, every column of the table comes before the outputs."""
    require_choice("dialect", dialect, DIALECTS)
    spelling = DIALECTS[dialect]
    steps, outputs = Formulas(model, spelling).steps()
    if len({name.lower() for name in outputs}) < len(outputs):
        raise RulelodeError(
            f"The classes {listing(model.vocabulary.classes)} would name columns that differ only in case, "
            "which SQL ignores. Train with --merge-case."
        )
    trained = list(dict.fromkeys(column.name for column in model.vocabulary.columns))
    if keep is None and {name.lower() for name in trained} & {name.lower() for name in outputs}:
        note("A column of the source has the name of an output, so the query lists the model's columns, not all.")
        keep = trained
    kept = None if keep is None else dict(zip(keep, names_beside(keep, list(outputs)), strict=True))
    query = _Query(spelling, f"{spelling.table(table)} AS source", steps, outputs)
    text = query.with_subqueries() if kept is None and spelling.whole_row is None else query.with_steps(kept)
    return text.replace(BREAK, "\n") + "\n"


@dataclass(frozen=True)
class _Query:
    dialect: Dialect
    source: str
    steps: list[Step]
    outputs: dict[str, str]

    def with_steps(self, kept: dict[str, str] | None) -> str:
        quote = self.dialect.identifier
        if kept is None:
            carried = [f"{self.dialect.whole_row} AS {_ROW}"]
            shown = [self.dialect.row_columns.format(_ROW)]
        else:
            carried = [f"source.{quote(name)} AS {_ROW}_{place}" for place, name in enumerate(kept)]
            shown = [f"{_ROW}_{place} AS {quote(name)}" for place, name in enumerate(kept.values())]
        steps: list[str] = []
        before = self.source
        for step in self.steps:
            listed = [*(["*"] if steps else carried), *step.listed()] or ["1 AS rulelode_one"]
            steps.append(f"rulelode_{step.name} AS {_enclosed(self._select(listed, before) + self.dialect.fence)}")
            before = f"rulelode_{step.name}"
        outputs = [f"{formula} AS {quote(name)}" for name, formula in self.outputs.items()]
        return "WITH " + f",{BREAK}".join(steps) + BREAK + self._select([*shown, *outputs], before)

    def with_subqueries(self) -> str:
        """SQLite cannot leave the steps' values out of `*`. So each output works through the steps on its own."""
        steps = ""
        for step in self.steps:
            listed = [*(["*"] if steps else []), *step.listed()] or ["1"]
            steps = _enclosed(self._select(listed, steps) + self.dialect.fence)
        outputs = [
            (_enclosed(self._select([formula], steps)) if "rulelode_" in formula else formula)
            + f" AS {self.dialect.identifier(name)}"
            for name, formula in self.outputs.items()
        ]
        return self._select(["source.*", *outputs], self.source)

    @staticmethod
    def _select(listed: list[str], source: str) -> str:
        return "SELECT" + indented(BREAK + f",{BREAK}".join(listed)) + (f"{BREAK}FROM {source}" if source else "")


def _enclosed(query: str) -> str:
    return f"({indented(BREAK + query)}{BREAK})"
