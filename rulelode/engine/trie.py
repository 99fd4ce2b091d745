"""Paths of codes merged into a prefix tree."""

from dataclasses import dataclass

import numpy as np

from rulelode.engine.arrays import ascending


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
        ends, levels, n_nodes = np.zeros(len(paths), np.int64), [np.array([[-1], [0], [-1]])], 1
        for depth, codes in enumerate(ascending(paths).T, start=1):
            going_on = np.flatnonzero(codes >= 0)
            steps, step_of_path = np.unique(ends[going_on] << 32 | codes[going_on], return_inverse=True)
            ends[going_on] = n_nodes + step_of_path
            levels.append(np.array([steps >> 32, np.full(len(steps), depth), steps & 0xFFFFFFFF]))
            n_nodes += len(steps)
        parents, depths, codes = np.hstack(levels)
        return cls(parents, depths, codes, ends)
