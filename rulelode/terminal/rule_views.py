"""A run's rules, in the form that suits its learner."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from rulelode.messages import counted
from rulelode.terminal.grids import grid, plain, share


def rule_list(rules: pl.DataFrame) -> RenderableType:
    """One line for each clause, with the rule's figures on its first."""
    lines = []
    for rule in rules.iter_rows(named=True):
        clauses = [("AND" if position else "IF", label) for position, label in enumerate(rule["antecedent"])]
        clauses.append(("THEN" if clauses else "ELSE", ", ".join(rule["consequent"])))
        if rule["group_value"] is not None:
            clauses.insert(0, ("IN", rule["group_value"]))
        figures = _figures(rule)
        for position, (word, label) in enumerate(clauses):
            number, *shown = [""] * 4 if position else [str(rule["rule_id"]), *figures]
            lines.append([number, Text(word, "dim"), label, *shown])
    return grid(["id", "", "rule", "count", "conf.", "lift"], lines, right=(0, 1, 3, 4, 5))


def itemset_list(itemsets: pl.DataFrame) -> RenderableType:
    groups = ["group_value"] if itemsets["group_value"].count() else []
    rows = [
        [*row[3:], ", ".join(row[0]), f"{row[1]:,}", share(row[2])]
        for row in itemsets.select("items", "count", "support", *groups).rows()
    ]
    return grid(
        [*(["group"] * len(groups)), "items", "count", "support"], rows, right=(len(groups) + 1, len(groups) + 2)
    )


def _figures(rule: Mapping[str, Any]) -> list[str]:
    return [f"{rule['count']:,}", share(rule["confidence"], 1), "" if rule["lift"] is None else f"{rule['lift']:.2f}"]


def sentences(rules: pl.DataFrame) -> list[Text]:
    """Each rule on one line, however long, so that it can be copied."""
    lines = []
    for rule in rules.iter_rows(named=True):
        count, confidence, lift = _figures(rule)
        lines += [plain(f"Rule {rule['rule_id']}: count {count}, confidence {confidence}, lift {lift}", "dim")]
        lines += [plain(rule["text"]), Text()]
    return lines[:-1]


def scorecard(rules: pl.DataFrame, base: pl.DataFrame, classes: list[str]) -> list[RenderableType]:
    """The base, and then what each rule adds to it."""
    first, lines = base.row(0, named=True), []
    is_one_score = first["points"] is not None and len(classes) == 2
    scored = is_one_score and classes[not any(points[0] for points in [first["points"], *rules["points"]])]
    for rule in [first, *rules.filter(pl.col("rule_id") != first["rule_id"]).iter_rows(named=True)]:
        conditions = [("AND " if place else "") + label for place, label in enumerate(rule["antecedent"])] or ["base"]
        if is_one_score:
            adds = [f"{sum(rule['points']):+.3f}"]
        elif rule["points"] is None:
            adds = [rule["outcome"].removeprefix("add ")]
        else:
            adds = [
                f"{points:+.3f} for {name}"
                for points, name in sorted(zip(rule["points"], classes, strict=True), reverse=True)
                if points
            ]
        lines.append([str(rule["rule_id"]), conditions, adds, f"{rule['antecedent_count']:,}"])
    if first["points"] is None:
        how = (
            "The prediction is the base plus the lines of all matching rules. "
            "In a line, an input is held within its training range, and a missing one is its median; "
            "--explain says when."
        )
    else:
        how = (
            f"The base and the matching rules add up to the log odds of {scored!r}."
            if is_one_score
            else "Each class gets the points of the base and all matching rules; the most win."
        )
    table = grid(
        ["id", "conditions", "line" if first["points"] is None else "points", "rows"],
        lines,
        (0, 3, *[2] * is_one_score),
        not is_one_score,
    )
    return [table, Text(), Padding(plain(how, "dim"), 0, expand=False)]


def rounds(rules: pl.DataFrame, coverage: pl.DataFrame, classes: list[str]) -> RenderableType:
    """CAAR's rules under the round that chose them, each with the rows that it settled."""
    steps = {step["rule_id"]: step for step in coverage.iter_rows(named=True)}
    settled = dict(coverage.group_by("round").agg(pl.sum("covered")).rows())
    lines, current = [], None
    for rule in rules.iter_rows(named=True):
        step = steps.get(rule["rule_id"])
        if step and step["round"] != current:
            current = step["round"]
            lines.append(["", Text(f"Round {current} settled {counted(settled[current], 'row')}", "bold"), "", ""])
        counts = step["class_counts"] if step else rule["class_counts"]
        right = counts[classes.index(rule["class"])] / sum(counts) if sum(counts) else None
        lines.append([str(rule["rule_id"]), rule["text"], f"{sum(counts):,}", share(right, 1)])
    return grid(["id", "rule", "rows", "right"], lines, right=(0, 2, 3))


def header_table(header: pl.DataFrame) -> RenderableType:
    columns = ["serial", "label", "count", "importance", *(["mean", "spread"] if header["mean"].count() else [])]
    rows = [["" if value is None else value for value in row] for row in header.select(columns).rows()]
    return grid(["serial", "item", "rules", *columns[3:]], rows)


def causal_tree(nodes: pl.DataFrame, limit: int | None) -> tuple[RenderableType, int]:
    def describe(node: Mapping[str, Any]) -> Text:
        rows = counted(node["n_rows"], "row") + (f", {node['noise']:,} noise" if node["noise"] else "")
        verdict = f" -> {node['class']}" if node["is_leaf"] else ""
        detail = f"rule {node['rule_id']}" if node["is_leaf"] else f"else {node['class']}"
        return plain((node["label"] or "all") + verdict) + plain(f"  ({rows}; {detail})", "dim")

    return _drawn(nodes, [describe(node) for node in nodes.iter_rows(named=True)], limit)


def prefix_tree(
    nodes: pl.DataFrame, header: pl.DataFrame, rules: pl.DataFrame, limit: int | None
) -> tuple[RenderableType, int]:
    labels = dict(header["serial", "label"].rows())
    ends = {rule_id: f" -> {then[0]}" for rule_id, then in rules["rule_id", "consequent"].rows()}
    texts = [
        plain((f"{serial}: {labels[serial]}" if serial else "root") + ends.get(rule_id, ""))
        + Text(f"  (rule {rule_id})" if rule_id else "", "dim")
        for serial, rule_id in nodes["serial", "rule_id"].rows()
    ]
    return _drawn(nodes, texts, limit)


def _drawn(nodes: pl.DataFrame, texts: list[Text], limit: int | None) -> tuple[RenderableType, int]:
    """The tree, cut to its top `limit` nodes, and how many nodes that leaves out. Ids run level by level."""
    children, cut_short = defaultdict(list), set()
    for node_id, parent_id in nodes["node_id", "parent_id"].rows():
        if limit is None or node_id < limit:
            children[parent_id].append(node_id)
        else:
            cut_short.add(parent_id)
    texts = [text + Text(" ...", "dim") if node_id in cut_short else text for node_id, text in enumerate(texts)]

    def below(parent: int, indent: str) -> Iterator[Text]:
        for node in children[parent]:
            is_last = node == children[parent][-1]
            yield Text(indent + ("└─ " if is_last else "├─ "), "dim").append_text(Text("", "not dim") + texts[node])
            yield from below(node, indent + ("   " if is_last else "│  "))

    return Group(texts[0], *below(0, "")), 0 if limit is None else max(0, len(texts) - limit)
