"""A model as one SELECT. Each step adds named values to every row, and the last picks the outputs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rulelode.engine.dialects.dialects import BREAK, DIALECTS, Dialect, indented
from rulelode.engine.model.formulas import Formulas, Step
from rulelode.engine.model.model import Model
from rulelode.engine.model.scoring import names_beside
from rulelode.engine.sources.plan import ReadPlan
from rulelode.messages import RulelodeError, listing, note, require_choice

_ROW = "rulelode_row"
_OWN_NAME = re.compile(r"rulelode_\w+")
_FEW_VALUES = 500  # that the steps may simply all pass on


def model_sql(
    model: Model, plan: ReadPlan, table: str, dialect: str = "duckdb", keep: Sequence[str] | None = None
) -> str:
    """Without `keep`, every column of the table comes before the outputs."""
    require_choice("dialect", dialect, DIALECTS)
    spelling = DIALECTS[dialect]
    formulas = Formulas(model, plan, spelling)
    outputs, steps = model.write_sql(formulas), formulas.steps
    if len({name.lower() for name in outputs}) < len(outputs):
        raise RulelodeError(
            f"The classes {listing(model.vocabulary.classes)} would name columns that differ only in case, "
            "which SQL ignores. Train with --merge-case=True."
        )
    trained = list(dict.fromkeys(column.name for column in model.vocabulary.columns))
    used = [*(column.name for column in model.needed_columns().values()), *(keep or ())]
    _check_names(used, [*trained, *plan.inputs], spelling)
    if keep is None and {name.lower() for name in trained} & {name.lower() for name in outputs}:
        note("A column of the source has the name of an output, so the query lists the model's columns, not all.")
        keep = trained
    kept = None if keep is None else dict(zip(keep, names_beside(keep, list(outputs)), strict=True))
    if (width := len(outputs) + len(kept or plan.inputs or trained)) > spelling.most_columns:
        raise RulelodeError(
            f"The query would give {width:,} columns, and {spelling.name} allows {spelling.most_columns:,}. "
            "Name the table's columns that you need with --keep."
        )
    query = _Query(spelling, f"{spelling.table(table)} AS source", steps, outputs)
    text = query.with_subqueries() if kept is None and spelling.whole_row is None else query.with_steps(kept)
    return text.replace(BREAK, "\n") + "\n"


def _check_names(used: Sequence[str], others: Sequence[str], dialect: Dialect) -> None:
    for name in used:
        if name.lower().startswith("rulelode_"):
            raise RulelodeError(f"The query's own names start with rulelode_. Rename the column {name!r}.")
    spellings = defaultdict(set)
    for name in (*used, *others):
        spellings[name.lower()].add(name)
    for name in used:
        if dialect.ignores_case and len(alike := spellings[name.lower()]) > 1:
            raise RulelodeError(
                f"The columns {listing(sorted(alike))} differ only in case, which {dialect.name} ignores. "
                "Rename one, and train again."
            )


@dataclass(frozen=True)
class _Query:
    dialect: Dialect
    source: str
    steps: list[Step]
    outputs: dict[str, str]

    def with_steps(self, kept: dict[str, str] | None) -> str:
        quote = self.dialect.identifier
        if kept is None:
            carried = {_ROW: str(self.dialect.whole_row)}
            shown = [self.dialect.row_columns.format(_ROW)]
        else:
            carried = {f"{_ROW}_{place}": f"source.{quote(name)}" for place, name in enumerate(kept)}
            shown = [f"{_ROW}_{place} AS {quote(name)}" for place, name in enumerate(kept.values())]
        outputs = [f"{formula} AS {quote(name)}" for name, formula in self.outputs.items()]
        return self._after_steps([*shown, *outputs], self.source, carried)

    def with_subqueries(self) -> str:
        """SQLite cannot leave the steps' values out of `*`. So each output works through the steps on its own."""
        outputs = [
            (_enclosed(self._after_steps([formula], "", {})) if _OWN_NAME.search(formula) else formula)
            + f" AS {self.dialect.identifier(name)}"
            for name, formula in self.outputs.items()
        ]
        return self._select(["source.*", *outputs], self.source)

    def _after_steps(self, selected: list[str], source: str, carried: dict[str, str]) -> str:
        """`carried` are values of the source that pass through every step, by name."""
        steps: list[str] = []
        for step, passed in zip(self.steps, self._passed_on, strict=True):
            if not steps:
                before = [f"{formula} AS {name}" for name, formula in carried.items()]
            else:
                before = ["*"] if passed is None else [*carried, *passed]
            listed = [*before, *step.listed()] or ["1 AS rulelode_one"]
            if len(listed) > self.dialect.most_columns:
                raise RulelodeError(
                    f"The query would need {len(listed):,} columns, and {self.dialect.name} allows "
                    f"{self.dialect.most_columns:,}. Train a model with fewer inputs or classes."
                )
            steps.append(f"rulelode_{step.name} AS {_enclosed(self._select(listed, source) + self.dialect.fence)}")
            source = f"rulelode_{step.name}"
        return "WITH " + f",{BREAK}".join(steps) + BREAK + self._select(selected, source)

    @cached_property
    def _passed_on(self) -> list[list[str] | None]:
        """For each step, the earlier values that later ones need. None is all, while they are few."""
        if sum(len(step.values) for step in self.steps) <= _FEW_VALUES:
            return [None] * len(self.steps)
        passed: list[list[str] | None] = []
        later = " ".join(self.outputs.values())
        for place in reversed(range(len(self.steps))):
            own_names = set(_OWN_NAME.findall(later))
            earlier = (name for step in self.steps[:place] for name in step.values)
            passed.insert(0, [name for name in earlier if name in (own_names if _OWN_NAME.match(name) else later)])
            later += " ".join(["", *self.steps[place].values.values()])
        return passed

    @staticmethod
    def _select(listed: list[str], source: str) -> str:
        return "SELECT" + indented(BREAK + f",{BREAK}".join(listed)) + (f"{BREAK}FROM {source}" if source else "")


def _enclosed(query: str) -> str:
    return f"({indented(BREAK + query)}{BREAK})"
