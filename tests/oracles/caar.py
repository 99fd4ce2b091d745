from collections import Counter
from fractions import Fraction

from oracles import majority, matches
from oracles.cba import class_rules, without_constants


def caar(rows, classes, k, min_support, dynamic_support):
    """The rule list ending in its default, and each rule's (round, rows settled)."""
    remaining, rule_list, steps, sizes = list(range(len(rows))), [], [], Counter(classes)

    def atomic_rules(among):
        found = class_rules([rows[i] for i in among], [classes[i] for i in among], 0, "all", 0, 1)
        return without_constants(found, rows)

    def play_round(ranked):
        number = steps[-1][0] + 1 if steps else 1
        for rule in ranked:
            matched = [i for i in remaining if matches(rule.antecedent, rows[i])]
            if any(classes[i] == rule.label for i in matched):
                remaining[:] = [i for i in remaining if i not in matched]
                rule_list.append((rule.antecedent, rule.label))
                steps.append((number, len(matched)))

    while len({classes[i] for i in remaining}) > 1:
        least = Fraction(str(min_support)) * len(remaining if dynamic_support else rows)
        candidates = [rule for rule in atomic_rules(remaining) if rule.count >= least]
        if not candidates:
            break
        bar = Fraction(str(k)) * Fraction(candidates[0].count, candidates[0].antecedent_count)
        strong = {}
        for rule in candidates:
            if Fraction(rule.count, rule.antecedent_count) >= bar:
                strong.setdefault(rule.antecedent, rule)
        play_round(strong.values())

    default = majority([classes[i] for i in remaining], classes) if remaining else rule_list[-1][1]
    commoner = majority(classes, classes)
    if len(sizes) == 2 and sizes[default] < sizes[commoner] and all(classes[i] == default for i in remaining):
        play_round([rule for rule in atomic_rules(range(len(rows))) if 2 * rule.count > rule.antecedent_count])
        default = default if remaining else commoner
    return [*rule_list, ((), default)], steps
