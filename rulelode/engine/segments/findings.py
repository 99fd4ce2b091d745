"""A segment with its figures. Each group and class has a list of its own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from rulelode.engine.data.items.columns import Item
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.segments import testing
from rulelode.engine.segments.figures import Population
from rulelode.engine.segments.samples import Sample


@dataclass(frozen=True)
class Finding:
    items: list[Item]
    class_id: int | None
    group: str | None
    figures: dict[str, Any]


def corrected(findings: list[Finding]) -> list[Finding]:
    """For the number of segments, in all lists together."""
    p_values = testing.holm(np.array([own.figures["p_value"] for own in findings])).tolist()
    return [replace(own, figures=own.figures | {"p_value": p}) for own, p in zip(findings, p_values, strict=True)]


def group_items(group_id: int | None, group: str | None) -> list[Item]:
    if group_id is None:
        return []
    return [Item(group_id, "missing") if group is None else Item(group_id, "in", (group,))]


def lists_of(rows: Rows, group_id: int | None, findings: list[Finding]) -> Iterator[tuple[Population, list[Finding]]]:
    """Each group's and class's findings, with the rows that they are compared with."""
    everyone = rows.parts.derive(Sample.of)
    for (group, class_id), same in groupby(findings, key=lambda own: (own.group, own.class_id)):
        population = Population(everyone, rows.summary.vocabulary.columns, class_id, rows.weight_scale)
        yield population if group_id is None else population.within(group_items(group_id, group)), list(same)
