"""Which segments to look for."""

from typing import Annotated, Literal

from rulelode.messages import UsageError, require_whole
from rulelode.options import groups
from rulelode.options.declaring import About, option_class
from rulelode.options.groups import RULES, InputOptions, Support, share
from rulelode.options.mining import ItemConstraints

MAX_TOP = 10_000


@option_class
class SegmentOptions(ItemConstraints, Support, InputOptions):
    target: Annotated[str | None, About("The class or number that is to stand out.", "COL")] = None
    positive: groups.Positive = None
    task: groups.TaskChoice = None
    group_by: Annotated[str | None, About("Search each value's rows on their own.", "COL")] = None
    top: Annotated[int, About("The most segments.", "N", RULES, require_whole)] = 10
    max_conditions: Annotated[
        int | None, About("In a segment. Default: 3, or 2 on a very wide table.", "N", RULES, require_whole)
    ] = None
    direction: Annotated[Literal["high", "low"], About("Above or below the overall mean.", "high|low", RULES)] = "high"
    size_weight: Annotated[
        float, About("From 0, for the furthest mean, to 1, for the largest total.", "A", RULES, share)
    ] = 0.5
    overlap: Annotated[bool, About("The plain top N, however alike they are.", "", RULES)] = False
    holdout: Annotated[float, About("The share of rows to test on. 0 tests nothing.", "SHARE", RULES, share)] = 0.3
    min_support: Annotated[float | None, groups.MIN_SUPPORT] = None  # type: ignore[assignment]
    cuts: groups.Cuts = None
    seed: groups.Seed = 0

    def _check(self) -> None:
        if self.holdout == 1:
            raise UsageError("--holdout=1 would leave no row to search. Give a smaller share.")
        if self.top > MAX_TOP:
            raise UsageError(f"--top can be at most {MAX_TOP:,}, not {self.top:,}. For more rules, use mine.")
        if self.positive is not None and self.task == "regression":
            raise UsageError("--positive names a class, so it does not go with --task=regression.")
        if len(set(named := list(filter(None, (self.target, self.group_by, self.weight))))) < len(named):
            raise UsageError("--target, --group-by and --weight must name different columns.")
