"""Which change to explain."""

from typing import Annotated, Literal

from rulelode.messages import UsageError, require_whole
from rulelode.options import groups
from rulelode.options.declaring import About, option_class
from rulelode.options.groups import RULES, BasketLayout, InputOptions, share
from rulelode.options.mining import ItemConstraints
from rulelode.options.segments import MAX_TOP


@option_class
class ChangeOptions(ItemConstraints, BasketLayout, InputOptions):
    target: Annotated[str | None, About("The number or class that moved. Default: the share of rows.", "COL")] = None
    measure: Annotated[Literal["mean", "sum"], About("Of the target.", "mean|sum")] = "mean"
    per: Annotated[str | None, About("Divide the target's sum by this column's.", "COL")] = None
    positive: groups.Positive = None
    split: Annotated[str | None, About("For one source: a SQL condition that the later rows meet.", "CONDITION")] = None
    top: Annotated[int, About("The most segments, or items and rules.", "N", RULES, require_whole)] = 5
    max_conditions: Annotated[
        int | None, About("Default: 3 in a segment, and 1 in a basket rule.", "N", RULES, require_whole)
    ] = None
    holdout: Annotated[float, About("The share of rows to test on. 0 tests nothing.", "SHARE", RULES, share)] = 0.4
    cuts: groups.Cuts = None
    seed: groups.Seed = 0

    def _check(self) -> None:
        if not self.target and (self.per or self.positive is not None or self.measure == "sum"):
            raise UsageError("--measure, --per and --positive need a --target.")
        if self.per and self.measure == "sum":
            raise UsageError("--per gives a ratio of two sums. Leave out --measure=sum.")
        if self.holdout == 1:
            raise UsageError("--holdout=1 would leave no row to search. Give a smaller share.")
        if self.top > MAX_TOP:
            raise UsageError(f"--top can be at most {MAX_TOP:,}, not {self.top:,}.")
        if len(set(named := list(filter(None, (self.target, self.per, self.weight))))) < len(named):
            raise UsageError("--target, --per and --weight must name different columns.")
