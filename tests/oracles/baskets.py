from collections import Counter
from fractions import Fraction
from itertools import combinations
from math import ceil, comb


def subsets(items, least=1):
    return [subset for length in range(least, len(items) + 1) for subset in combinations(items, length)]


def counts_of(baskets):
    return Counter(subset for basket in baskets for subset in subsets(sorted(set(basket)), least=0))


def itemsets(baskets, min_count, kind="frequent", max_length=None):
    """(items, count), commonest first, then by length and item order."""
    frequent = {items: count for items, count in counts_of(baskets).items() if items and count >= min_count}
    extended = {
        subset
        for items, count in frequent.items()
        for subset in combinations(items, len(items) - 1)
        if kind == "maximal" or (kind == "closed" and frequent.get(subset) == count)
    }
    found = [
        (items, count)
        for items, count in frequent.items()
        if items not in extended and len(items) <= (max_length or 99)
    ]
    return sorted(found, key=lambda entry: (-entry[1], len(entry[0]), entry[0]))


def rules(baskets, min_count, min_confidence, kind="frequent", max_consequents=1, max_conditions=None, max_length=None):
    """(antecedent, consequent, count, antecedent count, consequent count), commonest first."""
    counts, found = counts_of(baskets), []
    for items, count in itemsets(baskets, min_count, kind, max_length):
        for left in subsets(items)[:-1]:
            right = tuple(item for item in items if item not in left)
            is_short = len(right) <= max_consequents and len(left) <= (max_conditions or 99)
            if is_short and Fraction(count, counts[left]) >= Fraction(str(min_confidence)):
                found.append((left, right, count, counts[left], counts[right]))
    return found


def ranked(found):
    return sorted(found, key=lambda r: (-Fraction(r[2], r[3]), -r[2], len(r[0]), r[0], len(r[1]), r[1]))


def improvement(rule, counts):
    left, right, count, left_count, _ = rule
    shorter = [Fraction(counts[tuple(sorted(sub + right))], counts[sub]) for sub in subsets(left, least=0)[:-1]]
    return Fraction(count, left_count) - max(shorter)


def fisher(rule, n):
    *_, count, left, right = rule
    return sum(comb(right, k) * comb(n - right, left - k) for k in range(count, min(left, right) + 1)) / comb(n, left)


def admits(items, require=(), allow=(), bar=()):
    return set(require) <= set(items) and not set(bar) & set(items) and (not allow or set(items) <= {*allow, *require})


def recommend(basket, ordered_rules, top):
    offers = {}
    for rule_id, left, right in ordered_rules:
        if set(left) <= set(basket):
            for item in right:
                if item not in basket:
                    offers.setdefault(item, rule_id)
    return list(offers.items())[:top]


def sorted_pairs(baskets):
    """The itemsets of up to two items, for baskets too long to list every subset of."""
    counts = Counter(items for basket in baskets for size in (1, 2) for items in combinations(sorted(basket), size))
    return sorted(counts.items(), key=lambda entry: (-entry[1], len(entry[0]), entry[0]))


def corrected(found, baskets, min_count, min_confidence, correction):
    """Each rule's p-value, from the most that chance would give over every pair of frequent sides."""
    n, counts = len(baskets), counts_of(baskets)
    sides = [items for items, count in counts.items() if items and count >= min_count]

    def tail(count, left, right):
        return fisher((count, counts[left], counts[right]), n)

    def risk(left, right, level):
        needed, most = (
            max(min_count, ceil(Fraction(str(min_confidence)) * counts[left])),
            min(counts[left], counts[right]),
        )
        return min(level, tail(needed, left, right)) if tail(most, left, right) <= level * (1 + 1e-9) else 0

    family = {(left, right) for left in sides for right in sides if len(right) == 1 and right[0] not in left}
    ordered, values = sorted(found, key=lambda rule: fisher(rule, n)), []
    for rank, rule in enumerate(ordered, 1):
        false = sum(risk(*test, fisher(rule, n)) for test in family)
        values.append(max(false / (rank if correction == "bh" else 1), fisher(rule, n)))
        family -= {rule[:2]} if correction == "holm" else set()
    if correction != "bonferroni":
        values = [max(values[: i + 1]) if correction == "holm" else min(values[i:]) for i in range(len(values))]
    return {rule: min(value, 1) for rule, value in zip(ordered, values, strict=True)}
