from collections import Counter, defaultdict, namedtuple
from fractions import Fraction

from oracles.bins import entropy

Node = namedtuple("Node", "label n_rows noise column children degrees")


def grow(pairs, alpha, parent_label=None, determining=False):
    """A tree from (row, class) pairs."""
    counts = Counter(label for _, label in pairs)
    tied = sorted(label for label in counts if counts[label] == max(counts.values()))
    label = parent_label if parent_label in tied else tied[0]
    if determining or len(counts) == 1:
        return Node(label, len(pairs), len(pairs) - counts[label], None, {}, {})

    def largest(part):
        return max(Counter(label for _, label in part).values())

    def determines(part):
        return largest(part) == len(part) or Fraction(largest(part), len(part)) > Fraction(str(alpha))

    splits = []
    for column in range(len(pairs[0][0])):
        parts = defaultdict(list)
        for pair in pairs:
            parts[pair[0][column]].append(pair)
        if len(parts) > 1:
            settled = sum(
                largest(part) for part in parts.values() if determines(part) and (len(part) >= 3 or alpha == 1)
            )
            after = sum(len(part) * entropy(part) for part in parts.values()) / len(pairs)
            splits.append((-settled, round(after, 9), column, parts))
    if not splits:
        return Node(label, len(pairs), 0, None, {}, {})
    *_, column, parts = min(splits)
    children = {value: grow(part, alpha, label, determines(part)) for value, part in parts.items()}
    return Node(label, len(pairs), 0, column, children, {c: -settled / len(pairs) for settled, _, c, _ in splits})


def predict(node, row):
    if node.children and row[node.column] in node.children:
        return predict(node.children[row[node.column]], row)
    return node.label


def nodes(node, path=()):
    yield path, node
    for value, child in node.children.items():
        yield from nodes(child, (*path, (node.column, value)))
