"""The streamlined causal tree of factor space theory. "Causal" is the theory's word: it estimates no effect."""

from dataclasses import replace

import numpy as np
import polars as pl

from rulelode.engine.counting.branches import Branches
from rulelode.engine.data.rows import splitting
from rulelode.engine.data.rows.encoded import EncodedTable
from rulelode.engine.data.rows.rows import Rows, Summary
from rulelode.engine.learners import screening
from rulelode.engine.learners.causal_growth import Forest, TreeLevel, totals_by_alpha
from rulelode.engine.mining.rule_set import RuleSet
from rulelode.engine.model.model import Model
from rulelode.engine.model.rule_list import RuleList
from rulelode.engine.runtime import memory
from rulelode.engine.runtime.arrays import ascending
from rulelode.options.learners import CausalTreeOptions

ALPHAS = np.array([*range(80, 96), 100]) / 100
INNER_FOLDS = 5
_BYTES_PER_NODE = 300
_BYTES_PER_CANDIDATE = 80


def fit(table: EncodedTable, options: CausalTreeOptions) -> Model:
    histograms = screening.with_codes_as_categories(screening.without_ids(table), options)
    rows = Rows.binned(table, options, histograms, absence_is_item=True)
    summary, alpha, details = rows.summary, options.alpha or ALPHAS[0], {}
    screening.note_giveaways(summary)
    if options.alpha is None and len(table) > 1:
        details["alpha_search"] = search = _alpha_search(table, rows, options.seed)
        alpha = search.filter("chosen")["alpha"].item()
    model = _assemble(summary, _levels(rows, alpha))
    if not model.n_rules:
        screening.note_default_only(summary, "No column has two values or bins.")
    findings = {"alpha": float(alpha), "noise_rows": model.details["causal_nodes"]["noise"].sum()}
    return replace(model, details={**model.details, **details}, findings=findings)


def _alpha_search(table: EncodedTable, rows: Rows, seed: int) -> pl.DataFrame:
    """Cross-validate each alpha inside the training rows. Held-out rows are only counted, never scored."""
    n_folds = min(INNER_FOLDS, len(table))
    splitting.note_small_classes(table, n_folds, "the alpha search")
    branches = Branches(rows, splitting.Folds.of(table, n_folds, seed))
    held_out = branches.root_counts
    training = rows.summary.class_counts - held_out

    # Each split changes the right answers and the leaves by what its children have over their parent.
    right = np.full(len(ALPHAS), float(held_out[np.arange(n_folds), training.argmax(axis=1)].sum()))
    leaves = np.full(len(ALPHAS), float(n_folds))
    for level in Forest(branches, rows.summary, ALPHAS).grow(training):
        children = level.children
        right += totals_by_alpha(children.trees, children.gains, len(ALPHAS))
        leaves += totals_by_alpha(children.trees, children.counts.sum(axis=1) > 0, len(ALPHAS))
        leaves -= totals_by_alpha(level.candidates.chosen_by, None, len(ALPHAS))
    accuracy, n_rules = right / rows.summary.n_rows, leaves / n_folds
    chosen = np.arange(len(ALPHAS)) == accuracy.argmax()
    return pl.DataFrame({"alpha": ALPHAS, "accuracy": accuracy, "n_rules": n_rules, "chosen": chosen})


def _levels(rows: Rows, alpha: float) -> list[TreeLevel]:
    """The rows can spill, but the tree itself must fit."""
    summary, levels, n_nodes, n_candidates = rows.summary, [], 1, 0
    for level in Forest(Branches(rows), summary, np.array([alpha])).grow(summary.class_counts[None]):
        levels.append(level)
        n_nodes, n_candidates = n_nodes + len(level.children.items), n_candidates + len(level.candidates.columns)
        node_bytes = _BYTES_PER_NODE + 20 * len(levels) + 50 * len(summary.class_counts)
        size = n_nodes * node_bytes + n_candidates * _BYTES_PER_CANDIDATE
        memory.require(size, f"A tree of {n_nodes:,} nodes or more", "give a lower --alpha, or use --sample")
    return levels


def _assemble(summary: Summary, levels: list[TreeLevel]) -> Model:
    """Every node is a rule: first the leaves, largest first, then the inner nodes from the deepest to the root."""
    vocabulary, root = summary.vocabulary, np.array([0])
    parents = [root - 1]
    items = [root - 1]
    counts = [summary.class_counts[None]]
    classes = [root + summary.class_counts.argmax()]
    determining = [root > 0]
    paths = np.full((1, max(1, len(levels))), -1, np.int32)
    visited = root
    degrees = []
    names = pl.Series(
        [column.categories[0] if column.kind == "basket" else column.name for column in vocabulary.columns],
        dtype=pl.String,
    )
    for depth, level in enumerate(levels):
        children, candidates = level.children, level.candidates
        for column, part in zip(
            (parents, items, counts, classes, determining),
            (visited[children.visits], children.items, children.counts, children.classes, children.growing == 0),
            strict=True,
        ):
            column.append(part)
        degrees.append(
            pl.DataFrame(
                {
                    "node_id": visited[candidates.visits],
                    "column_name": names.gather(candidates.columns),
                    "degree": candidates.degrees,
                    "entropy": candidates.entropies,
                    "chosen": candidates.chosen_by > 0,
                }
            )
        )
        longer = paths[parents[-1]]
        longer[:, depth] = children.items
        visited = len(paths) + level.next_visits
        paths = np.vstack([paths, longer])

    parent_ids, item_ids, evidence, node_classes = map(np.concatenate, (parents, items, counts, classes))
    n_rows, depths = evidence.sum(axis=1), (paths >= 0).sum(axis=1)
    is_leaf = ~np.isin(np.arange(len(paths)), parent_ids)
    order = np.lexsort((-n_rows, np.where(is_leaf, 0, -depths), ~is_leaf))
    rules = RuleSet.counted(summary, ascending(paths), node_classes, evidence)
    labels = {item: vocabulary.label(item) for item in set(item_ids[1:].tolist())}
    nodes = pl.DataFrame(
        {
            "node_id": np.arange(len(paths)),
            "parent_id": pl.Series(parent_ids).scatter(0, None),
            "depth": depths,
            "label": pl.Series(list(map(labels.get, item_ids.tolist())), dtype=pl.String),
            "rule_id": np.argsort(order) + 1,
            "class": pl.Series(vocabulary.classes).gather(node_classes),
            "n_rows": summary.weight_scale.in_rows(n_rows),
            "is_leaf": is_leaf,
            "noise": summary.weight_scale.in_rows(n_rows - rules.counts) * np.concatenate(determining),
        }
    )
    details = {"causal_nodes": nodes, **({"degrees": pl.concat(degrees)} if degrees else {})}
    del paths  # a large tree's are most of its memory, so only the ordered copy stays
    rules = rules.take(order)
    model = RuleList.of(summary, rules, evidence[order], details)
    return replace(model, n_rules=int(is_leaf[1:].sum()))
