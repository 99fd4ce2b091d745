"""What to mine."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from rulelode.messages import UsageError, require_whole
from rulelode.options import groups
from rulelode.options.declaring import About, option_class
from rulelode.options.groups import (
    BASKETS,
    ITEMS,
    RULES,
    BasketLayout,
    BinMethod,
    Binning,
    InputOptions,
    Support,
    share,
)

MAX_RESULTS = 10_000_000


@option_class
class TransactionOptions(BasketLayout, InputOptions):
    """Where a source's baskets are."""

    group_by: Annotated[str | None, About("Mine each value's baskets on their own.", "COL", BASKETS)] = None

    def _check(self) -> None:
        if self.layout == "long" and not (self.basket and self.item):
            raise UsageError("A long table needs --basket=COL and --item=COL.")
        if self.item_separator is not None and not (isinstance(self.item_separator, str) and self.item_separator):
            raise UsageError(f"--item-separator must be some text, such as a comma, not {self.item_separator!r}.")
        if self.item_separator and self.layout not in (None, "long", "baskets"):
            raise UsageError(f"--item-separator does not go with --layout={self.layout}.")
        columns = (*self.basket, self.item, self.group_by, getattr(self, "target", None), self.weight)
        named = list(filter(None, columns))
        if len(set(named)) < len(named):
            raise UsageError("--basket, --item, --group-by, --target and --weight must name different columns.")


@option_class
class LabelledTransactionOptions(TransactionOptions):
    """In a table, one column's values may be the classes."""

    target: groups.Target = None
    class_weight: groups.ClassWeight = None

    def _check(self) -> None:
        if self.target and (self.item or self.item_separator or self.layout not in (None, "table")):
            raise UsageError("--target is for tables. To choose what baskets' rules predict, use --allow-consequent.")
        if self.class_weight is not None and not self.target:
            raise UsageError("--class-weight needs a --target.")


@option_class
class ItemConstraints:
    require: Annotated[Sequence[str], About("Must be there.", "ITEM", ITEMS)] = ()
    allow: Annotated[Sequence[str], About("Only these may be there.", "ITEM", ITEMS)] = ()
    bar: Annotated[Sequence[str], About("Must not be there.", "ITEM", ITEMS)] = ()


@option_class
class ItemsetOptions(ItemConstraints, Binning, Support, TransactionOptions):
    min_support: Annotated[float | None, groups.MIN_SUPPORT] = None  # type: ignore[assignment]
    top_k: Annotated[
        int | None,
        About("Only the first N, by default the most frequent. Without a support: 1,000.", "N", RULES, require_whole),
    ] = None
    kind: Annotated[
        Literal["frequent", "closed", "maximal"], About("frequent, closed or maximal itemsets.", "KIND", RULES)
    ] = "frequent"
    max_length: Annotated[
        int | None, About("The most items in an itemset or a whole rule.", "N", RULES, require_whole)
    ] = None
    max_results: Annotated[int, About("Stop with an error past this many.", "N", RULES, require_whole)] = MAX_RESULTS
    bins: Annotated[BinMethod | None, groups.BINS_METHOD] = None  # type: ignore[assignment]  # mdl, or with no target quantile
    engine: groups.Engine = "auto"

    def _check(self) -> None:
        if self.top_k is not None and self.top_k > self.max_results:
            raise UsageError(f"--top-k={self.top_k:,} is past --max-results={self.max_results:,}. Raise that too.")
        if self.kind == "maximal" and self.min_support is None and self.min_count is None:
            raise UsageError("Which itemsets are maximal depends on the threshold. Give --min-support or --min-count.")


@option_class
class RuleOptions(ItemsetOptions, LabelledTransactionOptions):
    support_of: groups.SupportOf = "all"
    positive: Annotated[Any, About("Only rules for this class.", "LABEL", RULES)] = None
    rank_by: Annotated[
        Literal["support", "leverage", "lift"] | None,
        About("What chooses the --top-k: support, leverage or lift.", "NAME", RULES),
    ] = None
    min_confidence: Annotated[
        float | None, About("The least confidence. Default: 0.5, or 0 for leverage and lift.", "SHARE", RULES, share)
    ] = None
    max_conditions: Annotated[int | None, groups.MAX_CONDITIONS] = None
    max_consequents: Annotated[int, About("The most items in a consequent.", "N", RULES, require_whole)] = 1
    min_improvement: Annotated[
        float | None, About("The least gain in confidence over every sub-rule.", "SHARE", RULES, share)
    ] = None
    max_p_value: Annotated[float | None, About("Keep rules that pass Fisher's exact test.", "P", RULES, share)] = None
    correction: Annotated[
        Literal["holm", "bonferroni", "bh", "none"],
        About("For the number of tests: holm, bonferroni, bh or none.", "NAME", RULES),
    ] = "holm"
    require_antecedent: Annotated[Sequence[str], About("Must be in the antecedent.", "ITEM", ITEMS)] = ()
    allow_antecedent: Annotated[Sequence[str], About("Only these may be in the antecedent.", "ITEM", ITEMS)] = ()
    bar_antecedent: Annotated[Sequence[str], About("Must not be in the antecedent.", "ITEM", ITEMS)] = ()
    require_consequent: Annotated[Sequence[str], About("Must be in the consequent.", "ITEM", ITEMS)] = ()
    allow_consequent: Annotated[Sequence[str], About("Only these may be in the consequent.", "ITEM", ITEMS)] = ()
    bar_consequent: Annotated[Sequence[str], About("Must not be in the consequent.", "ITEM", ITEMS)] = ()


@option_class
class MiningOptions(RuleOptions):
    """What a mined run stores as its settings."""

    itemsets: Annotated[bool, About("Find itemsets, not rules.")] = False

    @property
    def is_by_strength(self) -> bool:
        return self.rank_by in ("leverage", "lift")

    @property
    def least_confidence(self) -> float:
        return self.min_confidence if self.min_confidence is not None else 0 if self.is_by_strength else 0.5
