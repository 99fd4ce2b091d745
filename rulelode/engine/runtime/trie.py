"""Paths of codes merged into a prefix tree."""

from dataclasses import dataclass

import numpy as np

from rulelode.engine.runtime.arrays import ascending, row_order


@dataclass(frozen=True)
class Trie:
    """Nodes are numbered level by level, by parent and then code, so a node's children are a span. The root is 0."""

    parents: np.ndarray  # -1 at the root
    depths: np.ndarray
    codes: np.ndarray  # -1 at the root
    ends: np.ndarray  # the node at which each path ends

    @classmethod
    def of(cls, paths: np.ndarray) -> "Trie":
        """Each row, padded with -1, is inserted in ascending order of its codes."""
        ordered = ascending(paths).astype(np.min_scalar_type(-int(paths.max(initial=0)) - 2))
        order = row_order(ordered)
        nodes = np.zeros(len(paths), np.int64)
        levels = [np.array([[-1], [0], [-1]])]
        n_nodes = 1
        going_on = np.arange(len(paths))
        for depth, column in enumerate(ordered.take(order, axis=0).T, start=1):
            going_on = going_on[column[going_on] >= 0]
            parents, codes = nodes[going_on], column[going_on]
            is_new = np.ones(len(going_on), bool)
            is_new[1:] = (parents[1:] != parents[:-1]) | (codes[1:] != codes[:-1])
            nodes[going_on] = n_nodes - 1 + np.cumsum(is_new)
            levels.append(np.array([parents[is_new], np.full(np.count_nonzero(is_new), depth), codes[is_new]]))
            n_nodes += levels[-1].shape[1]
        ends = np.empty_like(nodes)
        ends[order] = nodes
        parents, depths, codes = np.hstack(levels)
        return cls(parents, depths, codes, ends)
