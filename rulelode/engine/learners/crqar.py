"""The CRQAR-tree: quantitative association rules that predict a class or a number (doi 10.3233/IFS-162207)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from rulelode.engine.items.bins import Binning
from rulelode.engine.learners import screening
from rulelode.engine.learners.rule_lists import Steps
from rulelode.engine.mining.coverage import class_counts_of, cover
from rulelode.engine.mining.miner import mine_class_rules
from rulelode.engine.mining.rules import Rules
from rulelode.engine.mining.search import Search, least_count
from rulelode.engine.model.fuzzy import Fuzzy
from rulelode.engine.model.model import Lines, Model, with_default
from rulelode.engine.rows.encoded import EncodedTable
from rulelode.engine.rows.moments import Moments
from rulelode.engine.rows.rows import Rows
from rulelode.messages import UsageError, progress, require_choice

PENALTY = 3.0  # of the ridge fits, on standardised terms


@dataclass(frozen=True, kw_only=True)
class CRQARClasses(Binning, Search):
    bins: str = "cluster"
    n_bins: int = 3
    min_support: float = 0.05
    support_of: str = "class"
    max_conditions: int | None = 3

    def __post_init__(self) -> None:
        Binning.__post_init__(self)
        Search.__post_init__(self)

    def fit(self, table: EncodedTable) -> Model:
        rows = self._rows(table)
        screening.note_giveaways(rows.summary)
        return self._pruned_rules(rows, right_or_wrong=False)

    def _rows(self, table: EncodedTable) -> Rows:
        table, histograms = screening.without_ids(table)
        return Rows.binned(table, self, histograms)

    def _pruned_rules(self, rows: Rows, right_or_wrong: bool) -> Model:
        """No default follows them: a row that matches none goes to fuzzy inference."""
        summary = rows.with_intervals()
        ranked = mine_class_rules(rows, self, for_coverage=True)
        positions, covered = cover(rows, ranked, right_or_wrong)
        rules = ranked.take(positions)
        coverage = Steps(summary, rules, covered).table(len(rules), rounds=np.ones(len(rules), np.int32))
        if not len(rules):
            screening.note_default_only(summary, "Try a lower --min-support or --min-confidence.")
            rules = with_default(rules, int(summary.class_counts.argmax()), summary)
        return Model.of_rule_list(summary, rules, class_counts_of(rows, rules.antecedents), {"coverage": coverage})


@dataclass(frozen=True, kw_only=True)
class CRQARNumbers(CRQARClasses):
    n_bins: int = 5
    min_support: float = 0.01
    support_of: str = "all"
    min_confidence: float = 0.3
    consequent: str = "rule"  # a line for each rule, or the paper's one for each output category

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("consequent", self.consequent, ("rule", "category"))
        if self.bins == "mdl":
            raise UsageError("--bins mdl needs classes. For a numeric target, use cluster, quantile or width.")

    def fit(self, table: EncodedTable) -> Model:
        values, counts = table.target_histogram()
        table = table.with_target_cuts(self.cuts_for(table.target.name, "float", values, counts[:, None]))
        rows = self._rows(table)
        is_one_row = self.min_count is None and least_count(self.min_support, len(table)) < 2
        model = (replace(self, min_count=2) if is_one_row else self)._pruned_rules(rows, right_or_wrong=True)

        progress(f"Fitting the lines of {len(model.rules):,} rules")
        moments = rows.moments()
        plain = _ridge(moments.of_antecedent([]), np.zeros(len(moments.terms) + 1))
        if model.fuzzy is None:
            lines = plain[None]
        elif self.consequent == "rule":
            lines = np.array(
                [_ridge(moments.of_antecedent(items[items >= 0]), plain) for items in model.rules.antecedents]
            )
        else:
            lines = _category_lines(moments, model, model.fuzzy)
        return replace(
            model, lines=Lines(moments.terms, moments.in_own_units(lines), moments.in_own_units(plain[None])[0])
        )


@dataclass(frozen=True)
class PlainLine:
    """The line that every rule's starts from, alone: the baseline of a comparison."""

    def fit(self, table: EncodedTable) -> Model:
        rows = CRQARNumbers(bins="width", n_bins=2)._rows(table)
        summary, moments = rows.with_intervals(), rows.moments()
        line = moments.in_own_units(_ridge(moments.of_antecedent([]), np.zeros(len(moments.terms) + 1))[None])
        rules = with_default(Rules.joined([]), 0, summary)
        return Model.of_rule_list(summary, rules, summary.class_counts[None], {}, Lines(moments.terms, line, line[0]))


def _ridge(products: np.ndarray, start: np.ndarray) -> np.ndarray:
    """`start` plus a ridge fit to its residuals. The intercept is not penalised."""
    gram, with_target = products[:-1, :-1], products[:-1, -1]
    penalties = np.diag([0.0] + [PENALTY] * (len(start) - 1))
    return start + np.linalg.solve(gram + penalties, with_target - gram @ start)


def _category_lines(moments: Moments, model: Model, fuzzy: Fuzzy) -> np.ndarray:
    """Least squares on the variables of each category's most important rule, its rows weighted by activation."""
    rules, term_columns = model.rules, [term.column_id for term in moments.terms]
    lines = np.zeros((len(model.vocabulary.classes), len(moments.terms) + 1))
    for position, rule in enumerate(fuzzy.rules):

        def activation(numbers: Mapping[int, np.ndarray], n_rows: int, position: int = position) -> np.ndarray:
            return np.maximum(fuzzy.weights(numbers, n_rows)[:, position], 1e-300)

        products = moments.of_class(int(rules.classes[rule]), activation)
        products /= products[0, 0]
        items = rules.antecedents[rule]
        used = 1 + np.flatnonzero(np.isin(term_columns, model.vocabulary.item_columns[items[items >= 0]]))
        # Centred on these rows, so that a term that does not vary among them gets no slope.
        covariances = products - np.outer(products[0], products[0])
        slopes = np.linalg.solve(covariances[np.ix_(used, used)] + 1e-9 * np.eye(len(used)), covariances[used, -1])
        lines[rules.classes[rule], used] = slopes
        lines[rules.classes[rule], 0] = products[0, -1] - slopes @ products[0, used]
    return lines[rules.classes]
