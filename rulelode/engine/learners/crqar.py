"""The CRQAR-tree: quantitative association rules that predict a class or a number (doi 10.3233/IFS-162207)."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rulelode.engine.counting.counter import Counter
from rulelode.engine.counting.moments import Moments, ridge
from rulelode.engine.data.items.bins import cuts_for, refuse_mdl
from rulelode.engine.data.rows.encoded import EncodedTable
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.learners import screening
from rulelode.engine.learners.rule_lists import Steps
from rulelode.engine.mining.class_rules import rules_to_cover_with
from rulelode.engine.mining.coverage import cover
from rulelode.engine.mining.thresholds import least_count
from rulelode.engine.model.fuzzy import Fuzzy
from rulelode.engine.model.linear_list import LinearList
from rulelode.engine.model.model import Model, with_default
from rulelode.engine.model.regression import LinearConsequents
from rulelode.engine.model.rule_list import RuleList
from rulelode.messages import progress
from rulelode.options.groups import Binning, SearchOptions
from rulelode.options.learners import CRQAROptions, CRQARRegressionOptions


def fit(table: EncodedTable, options: CRQAROptions | CRQARRegressionOptions) -> Model:
    if isinstance(options, CRQARRegressionOptions):
        return _of_numbers(table, options)
    rows = _rows(table, options)
    screening.note_giveaways(rows.summary)
    return _pruned_rules(rows, options, right_or_wrong=False)


def _rows(table: EncodedTable, binning: Binning) -> Rows:
    return Rows.binned(table, binning, screening.without_ids(table), with_intervals=True)


def _pruned_rules(rows: Rows, options: SearchOptions, right_or_wrong: bool) -> RuleList:
    """No default follows them: a row that matches none goes to fuzzy inference."""
    summary = rows.summary
    ranked = rules_to_cover_with(rows, options)
    positions, covered = cover(rows, ranked, right_or_wrong)
    rules = ranked.take(positions)
    coverage = Steps(summary, rules, covered).table(len(rules), rounds=np.ones(len(rules), np.int32))
    if not len(rules):
        screening.note_default_only(summary, "Try a lower --min-support or --min-confidence.")
        rules = with_default(rules, int(summary.class_counts.argmax()), summary.class_counts)
    return RuleList.of(summary, rules, Counter(rows).by_class(rules.antecedents), {"coverage": coverage})


def _of_numbers(table: EncodedTable, options: CRQARRegressionOptions) -> Model:
    refuse_mdl(options)
    cuts = cuts_for(options, table.target.name, "float", *table.target_histogram().occurring())
    rows = _rows(table.with_target_cuts(cuts), options)
    summary = rows.summary
    two_rows = summary.weight_scale.least(2)
    is_one_row = options.min_count is None and least_count(options.min_support, summary.n_rows) < two_rows
    model = _pruned_rules(rows, replace(options, min_count=2) if is_one_row else options, right_or_wrong=True)

    progress(f"Fitting the lines of {len(model.rules):,} rules")
    moments = Moments(rows)
    design, plain = moments.design, ridge(moments.of_all())
    if model.fallback is None:
        lines = plain[None]
    elif options.consequent == "rule":
        lines = np.array([ridge(products, plain) for products in moments.of_antecedents(model.rules.antecedents)])
    else:
        lines = _category_lines(moments, model, model.fallback)
    lines, plain = design.in_own_units(lines), design.in_own_units(plain[None])[0]
    return LinearList.of(model, LinearConsequents(design.terms, lines, plain))


def _category_lines(moments: Moments, model: Model, fuzzy: Fuzzy) -> np.ndarray:
    """Least squares on the variables of each category's most important rule, its rows weighted by activation."""
    rules = model.rules
    term_columns = [term.column_id for term in moments.design.terms]
    lines = np.zeros((len(model.vocabulary.classes), len(moments.design.terms) + 1))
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
