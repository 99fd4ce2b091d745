"""Walks the prefix tree for a whole batch of rows at once, with row bitmaps. Needs no JIT."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np

from rulelode.engine.counting.bitmaps import pack
from rulelode.engine.data.items.vocabulary import Vocabulary
from rulelode.engine.model.lookup import Lookup
from rulelode.engine.model.prefix_tree import PrefixTree
from rulelode.engine.runtime.threads import in_threads

_BATCH_WORDS = 262_144  # nodes times words: one batch's bitmaps stay in cache
_MANY_NODES = 4_000


class Matcher:
    def __init__(self, vocabulary: Vocabulary, tree: PrefixTree, antecedents: np.ndarray) -> None:
        header, nodes = tree.header, tree.nodes.fill_null(0)
        self._vocabulary, self._antecedents = vocabulary, antecedents
        self._item_ids = header["item_id"].to_numpy()[(header["side"] == "input").to_numpy()]
        self._parents = nodes["parent_id"].to_numpy()
        self._items = nodes["serial"].to_numpy() - 1
        depths = nodes["depth"].to_numpy()
        rule_ids = nodes["rule_id"].to_numpy()
        self._level_starts = np.searchsorted(depths, np.arange(1, depths[-1] + 2)).tolist()
        self._ends = np.argsort(rule_ids)[np.count_nonzero(rule_ids == 0) :]  # each rule's node, in rule order
        self.rules = rule_ids[self._ends] - 1  # those with a node of their own: a repeat of an antecedent has none
        self.n_rules, self.n_nodes = len(antecedents), len(self._parents)
        self.column_ids: list[int] = np.unique(vocabulary.item_columns[self._item_ids]).tolist()

    def matches(self, bin_codes_of: Callable[[int], np.ndarray], n_rows: int) -> "Matches":
        return Matches(self, bin_codes_of, n_rows)

    def item_bits(self, bin_codes_of: Callable[[int], np.ndarray], n_rows: int) -> np.ndarray:
        return pack(self._vocabulary, self._item_ids, bin_codes_of, n_rows)

    @cached_property
    def lookup(self) -> Lookup | None:
        """Bitmaps cost every row a bit of every node, which is too much in a very large tree."""
        if self.n_nodes < _MANY_NODES or not Lookup.suits(self._vocabulary):
            return None
        return Lookup(self._vocabulary, self._antecedents)

    def walk(self, item_bits: np.ndarray) -> np.ndarray:
        """The rows that match each rule [rules, words]. A node's rows are its parent's that meet its item."""
        node_bits = np.ascontiguousarray(item_bits).take(self._items, axis=0)
        for start, stop in pairwise(self._level_starts):
            node_bits[start:stop] &= node_bits.take(self._parents[start:stop], axis=0)
        return node_bits.take(self._ends, axis=0)


class Matches:
    """Which rules some rows match. The tree is walked for each question, a piece of the rows at a time."""

    def __init__(self, matcher: Matcher, bin_codes_of: Callable[[int], np.ndarray], n_rows: int) -> None:
        self._matcher, self._bin_codes_of, self._n_rows = matcher, bin_codes_of, n_rows

    @cached_property
    def _item_bits(self) -> np.ndarray:
        return self._matcher.item_bits(self._bin_codes_of, self._n_rows)

    def first(self) -> np.ndarray:
        """The position of the first rule that each row matches, or -1."""
        if (lookup := self._matcher.lookup) and (found := lookup.first(self._bin_codes_of, self._n_rows)) is not None:
            return found
        firsts = np.concatenate(self._by_piece(lambda bits, _: _first_set(bits)))[: self._n_rows]
        return np.append(self._matcher.rules, -1).take(firsts, mode="clip")

    def sums(self, outputs: np.ndarray) -> np.ndarray:
        """For each row, the sum of its rules' `outputs` [rules, width]. Eight rules make a byte, which is looked up."""
        own = np.pad(outputs[self._matcher.rules], ((0, -len(self._matcher.rules) % 8), (0, 0)))
        tables = np.zeros((len(own) // 8, 1, own.shape[1]))
        for place in range(8):
            tables = np.hstack([tables, tables + own[place::8, None]])

        def of_piece(bits: np.ndarray, _: slice) -> np.ndarray:
            octets = (
                np.pad(bits, ((0, len(own) - len(bits)), (0, 0)))
                .view(np.uint8)
                .reshape(len(tables), 8, 8 * bits.shape[1])
            )
            sums = np.zeros((64 * bits.shape[1], own.shape[1]))
            for table, codes in zip(tables, _transposed(octets), strict=True):
                sums += table.take(codes, axis=0)
            return sums

        return np.concatenate(self._by_piece(of_piece))[: self._n_rows]

    def bits(self, places: np.ndarray) -> np.ndarray:
        """The rows [rules, words] of the rules at these places in the matcher's `rules`. Spare bits mean nothing."""
        return np.hstack(self._by_piece(lambda bits, _: bits[places]))

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Every row with every rule that it matches, by row and then by rule."""

        def of_piece(bits: np.ndarray, rows: slice) -> np.ndarray:
            found, rules = np.nonzero(self._unpacked(bits, rows).T)
            return np.array([found + rows.start, self._matcher.rules[rules]])

        rows, rules = np.hstack(self._by_piece(of_piece))
        return rows, rules

    def totals(self, values: np.ndarray) -> np.ndarray:
        """For each rule, the sum of its rows' `values` [rows, width]."""
        totals = np.zeros((self._matcher.n_rules, values.shape[1]))
        totals[self._matcher.rules] = sum(
            self._by_piece(lambda bits, rows: self._unpacked(bits, rows) @ values[rows], 16)
        )
        return totals

    def counts(self, truth: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """For each rule, its rows, and those among them whose `truth` is the rule's class [2, rules]."""
        wanted, places = np.unique(classes[self._matcher.rules], return_inverse=True)

        def of_piece(bits: np.ndarray, rows: slice) -> np.ndarray:
            masks = np.zeros((len(wanted) + 1, 64 * bits.shape[1]), bool)
            masks[:-1, : len(truth[rows])] = truth[rows] == wanted[:, None]
            masks[-1, : len(truth[rows])] = True
            packed = np.packbits(masks, axis=1, bitorder="little").view(np.uint64)
            return np.array([np.bitwise_count(bits & own).sum(axis=1) for own in (packed[-1], packed[places])])

        counts = np.zeros((2, self._matcher.n_rules))
        counts[:, self._matcher.rules] = sum(self._by_piece(of_piece))
        return counts

    def _unpacked(self, bits: np.ndarray, rows: slice) -> np.ndarray:
        n_rows = min(rows.stop, self._n_rows) - rows.start
        return np.unpackbits(bits.view(np.uint8), axis=1, count=n_rows, bitorder="little")

    def _by_piece(self, work: Callable[[np.ndarray, slice], np.ndarray], smaller: int = 1) -> list[np.ndarray]:
        words = max(16, _BATCH_WORDS // smaller // self._matcher.n_nodes)

        def run(start: int) -> np.ndarray:
            bits = self._matcher.walk(self._item_bits[:, start : start + words])
            return work(bits, slice(64 * start, 64 * (start + words)))

        return list(in_threads(run, range(0, max(1, self._item_bits.shape[1]), words)))


def _transposed(octets: np.ndarray) -> np.ndarray:
    """From groups of eight bitmaps [groups, 8, bytes] to a byte for each row [groups, rows], by 8x8 bit transposes."""
    words = np.ascontiguousarray(octets.transpose(0, 2, 1)).view(np.uint64)
    for shift, mask in ((7, 0x00AA00AA00AA00AA), (14, 0x0000CCCC0000CCCC), (28, 0x00000000F0F0F0F0)):
        swapped = (words ^ words >> np.uint64(shift)) & np.uint64(mask)
        words ^= swapped ^ swapped << np.uint64(shift)
    return words.view(np.uint8).reshape(len(octets), 8 * octets.shape[2])


def _first_set(bitmaps: np.ndarray) -> np.ndarray:
    """For each bit position, the index of the first bitmap that has it; `len(bitmaps)` if none does.

    First among groups of bitmaps, then within the winning group, so that the full array is read only three times.
    """
    n_bitmaps, words = bitmaps.shape
    size = 1 << (n_bitmaps.bit_length() + 1) // 2
    groups = np.zeros((n_bitmaps // size + 1, size, words), np.uint64)
    groups.reshape(len(groups) * size, words)[:n_bitmaps] = bitmaps
    groups.reshape(len(groups) * size, words)[n_bitmaps] = ~np.uint64(0)
    first_groups = _only_first(np.bitwise_or.reduce(groups, axis=1))
    groups &= first_groups[:, None]
    return _index_of(first_groups) * np.uint32(size) + _index_of(_only_first(np.bitwise_or.reduce(groups, axis=0)))


def _only_first(bitmaps: np.ndarray) -> np.ndarray:
    """Clears each bit that an earlier bitmap has."""
    bitmaps[1:] &= ~np.bitwise_or.accumulate(bitmaps[:-1], axis=0)
    return bitmaps


def _index_of(disjoint: np.ndarray) -> np.ndarray:
    """For each bit position, the one bitmap that has it, put together a binary digit at a time."""
    index = np.zeros(64 * disjoint.shape[1], np.uint32)
    numbers = np.arange(len(disjoint))
    for place in range((len(disjoint) - 1).bit_length()):
        digit = np.bitwise_or.reduce(disjoint[numbers >> place & 1 == 1], axis=0)
        index += np.unpackbits(digit.view(np.uint8), bitorder="little") * np.uint32(1 << place)
    return index
