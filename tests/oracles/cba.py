from collections import Counter, namedtuple
from fractions import Fraction
from itertools import combinations

from oracles import item_order, majority, matches

Rule = namedtuple("Rule", "antecedent label count antecedent_count")


def class_rules(rows, classes, min_support, support_of, min_confidence, max_conditions):
    """Every subset of every row, counted and ranked."""
    together, alone, sizes = Counter(), Counter(), Counter(classes)
    for row, label in zip(rows, classes, strict=True):
        for length in range(1, (max_conditions or len(row)) + 1):
            for antecedent in combinations(enumerate(row), length):
                together[antecedent, label] += 1
                alone[antecedent] += 1
    rules = [
        Rule(antecedent, label, count, alone[antecedent])
        for (antecedent, label), count in together.items()
        if Fraction(count, sizes[label] if support_of == "class" else len(rows)) >= Fraction(str(min_support))
        and Fraction(count, alone[antecedent]) >= Fraction(str(min_confidence))
    ]
    return sorted(rules, key=rank)


def rank(rule):
    confidence = Fraction(rule.count, rule.antecedent_count)
    return -confidence, -rule.count, len(rule.antecedent), [item_order(item) for item in rule.antecedent], rule.label


def without_constants(rules, rows):
    constant = {(column, value) for column, value in enumerate(rows[0]) if all(row[column] == value for row in rows)}
    return [rule for rule in rules if not constant & set(rule.antecedent)]


def m1(ranked, rows, classes):
    return cut(coverage(ranked, rows, classes), classes)


def coverage(ranked, rows, classes):
    uncovered, kept = set(range(len(rows))), []
    for rule in ranked:
        matched = {row for row in uncovered if matches(rule.antecedent, rows[row])}
        if any(classes[row] == rule.label for row in matched):
            uncovered -= matched
            kept.append((rule, Counter(classes[row] for row in matched)))
    return kept


def m2(ranked, rows, classes):
    """The best correct and best wrong rule of each row, set A, and overrides. Rules are named by their rank."""
    covered = [Counter() for _ in ranked]
    overrides = [[] for _ in ranked]
    candidates, marked, set_a = set(), set(), []
    for row, label in enumerate(classes):
        matching = [place for place, rule in enumerate(ranked) if matches(rule.antecedent, rows[row])]
        correct = next((place for place in matching if ranked[place].label == label), None)
        wrong = next((place for place in matching if ranked[place].label != label), None)
        if correct is not None:
            candidates.add(correct)
            covered[correct][label] += 1
        if correct is not None and (wrong is None or correct < wrong):
            marked.add(correct)
        elif wrong is not None:
            set_a.append((row, correct, wrong, matching))

    chosen = set(marked)
    for row, correct, wrong, matching in set_a:
        if wrong in marked:
            covered[wrong][classes[row]] += 1
            if correct is not None:
                covered[correct][classes[row]] -= 1
            continue
        for place in matching:
            if place in candidates and (correct is None or place < correct):
                overrides[place].append((row, correct))
                chosen.add(place)
        if correct is not None:
            chosen.add(correct)

    kept, taken = [], set()
    for place in sorted(chosen):
        if covered[place][ranked[place].label] > 0:
            for row, correct in overrides[place]:
                if row not in taken:
                    taken.add(row)
                    covered[place][classes[row]] += 1
                    if correct is not None:
                        covered[correct][classes[row]] -= 1
            kept.append((ranked[place], +covered[place]))
    return cut(kept, classes)


def cut(kept, classes):
    """The rule list ending in its default, and each step's (class counts, default, total errors)."""
    sizes, remaining, rule_errors, steps = Counter(classes), Counter(classes), 0, []
    for rule, covered in kept:
        remaining -= covered
        rule_errors += covered.total() - covered[rule.label]
        default = majority(remaining.elements(), classes)
        total = rule_errors + remaining.total() - remaining[default]
        steps.append(([covered[label] for label in sorted(sizes)], default, total))
    if not steps:
        return [((), majority(classes, classes))], steps
    best = [step for step in range(len(steps)) if steps[step][2] == min(total for *_, total in steps)]
    last = next((step for step in best if sizes[steps[step][1]] == max(sizes.values())), best[0])
    return [(rule.antecedent, rule.label) for rule, _ in kept[: last + 1]] + [((), steps[last][1])], steps
