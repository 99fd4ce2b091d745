"""What the learners that build a first-match list share: defaults, and the coverage table."""

import numpy as np
import polars as pl

from rulelode.engine.data.rows.rows import Summary
from rulelode.engine.mining.rule_set import RuleSet
from rulelode.engine.runtime.arrays import row_lists, to_lists


def majority(counts: np.ndarray, class_counts: np.ndarray) -> np.ndarray:
    """The largest class in each row of `counts`. A tie goes to the commonest training class, then the first."""
    preferred = np.argsort(-class_counts, kind="stable")
    return preferred[counts[..., preferred].argmax(axis=-1)]


class Steps:
    """A rule list's state after each rule, from the rows that each is the first to match [rules, classes]."""

    def __init__(self, summary: Summary, rules: RuleSet, covered: np.ndarray) -> None:
        self._summary, self._rules, self._covered = summary, rules, covered
        each = np.arange(len(rules))
        self.uncovered = summary.class_counts - covered.cumsum(axis=0)
        self.defaults = majority(self.uncovered, summary.class_counts)
        rule_errors = (covered.sum(axis=1) - covered[each, rules.classes]).cumsum()
        self.total_errors = rule_errors + self.uncovered.sum(axis=1) - self.uncovered[each, self.defaults]

    def table(self, n_kept: int, rounds: np.ndarray) -> pl.DataFrame:
        vocabulary, in_rows = self._summary.vocabulary, self._summary.weight_scale.in_rows
        classes = pl.Series(vocabulary.classes, dtype=pl.String)
        steps = pl.Series(np.arange(1, len(self._rules) + 1))
        return pl.DataFrame(
            {
                "step": steps,
                "rule_id": steps[:n_kept].extend_constant(None, len(steps) - n_kept),
                "round": rounds,
                "antecedent": to_lists(self._rules.antecedents, vocabulary.labels).cast(pl.List(pl.String)),
                "class": classes.gather(self._rules.classes),
                "covered": in_rows(self._covered.sum(axis=1)),
                "class_counts": row_lists(in_rows(self._covered)),
                "default_class": classes.gather(self.defaults),
                "total_errors": in_rows(self.total_errors),
            }
        )
