"""What a comparison holds the learners against."""

from dataclasses import dataclass, replace

import numpy as np

from rulelode.engine.counting.moments import Moments, ridge
from rulelode.engine.data.rows.encoded import EncodedTable
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.learners import screening
from rulelode.engine.mining.rule_set import RuleSet
from rulelode.engine.model.linear_list import LinearList
from rulelode.engine.model.model import Model, with_default
from rulelode.engine.model.regression import LinearConsequents
from rulelode.engine.model.rule_list import RuleList
from rulelode.options.groups import Binning


@dataclass(frozen=True)
class Baseline:
    """A model with no rule: the commonest class, or a line through all rows. Without inputs, that is the mean."""

    uses_inputs: bool

    def fit(self, table: EncodedTable) -> Model:
        table = table if self.uses_inputs else replace(table, headings=[])
        rows = Rows.binned(table, Binning(bins="width", n_bins=2), screening.without_ids(table), with_intervals=True)
        summary = rows.summary
        rules = with_default(RuleSet.empty(summary), int(np.argmax(summary.class_counts)), summary.class_counts)
        model = RuleList.of(summary, rules, summary.class_counts[None])
        if table.task == "classification":
            return model
        moments = Moments(rows)
        line = moments.design.in_own_units(ridge(moments.of_all())[None])
        return LinearList.of(model, LinearConsequents(moments.design.terms, line, line[0]))
