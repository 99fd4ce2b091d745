"""The compiled fitting of what rules add: points for classes, and lines for numbers."""

import numpy as np

from rulelode.engine.runtime.compiling import kernel

_LONGEST_STEP = 1.0  # in points; an unclipped Newton step diverges where a class is rare


@kernel
def class_gradients(
    probabilities: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    class_id: int,
    bar: float,
    chance: float,
    rows: np.ndarray,
    pairs: np.ndarray,
) -> tuple[int, float, float, float]:
    """The log loss's gradient and hessian for one class, into the start of `rows` and `pairs` [rows, 2].

    A row whose stake is under `bar` is taken with a chance in proportion, and then stands for those passed over.
    Returns how many were taken, the hessians' sum, and the gradients' variance without and with that thinning.
    """
    n_taken, total, variance, thinned_variance = 0, 0.0, 0.0, 0.0
    for row in range(len(classes)):
        probability, weight = probabilities[row, class_id], weights[row]
        error = (classes[row] == class_id) - probability
        curvature = probability * (1 - probability)
        share = min(1.0, weight * (abs(error) + curvature / 2) / bar)
        total = total + weight * curvature
        variance = variance + weight * error * error
        chance = chance + share
        if chance >= 1:
            rows[n_taken] = row
            pairs[n_taken, 0] = weight * error / share
            pairs[n_taken, 1] = weight * curvature / share
            thinned_variance += (weight * error / share) ** 2 * (1 - share)
            n_taken, chance = n_taken + 1, chance - 1
    return n_taken, total, variance, variance + thinned_variance


@kernel
def refit_points(
    rows: np.ndarray,
    probabilities: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    points: np.ndarray,
    penalty: float,
    sparsity: float,
) -> None:
    """One Newton step on a rule's `points` [classes], keeping its rows' `probabilities` [rows, classes] in step."""
    factors = move_points(points, point_slopes(rows, probabilities, classes, weights), penalty, sparsity)
    rescale(rows, probabilities, factors)


@kernel
def point_slopes(rows: np.ndarray, probabilities: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The gradients and the hessians [2, classes], summed over the rows."""
    n_classes = probabilities.shape[1]
    slopes = np.zeros((2, n_classes))
    gradients, hessians = slopes[0], slopes[1]
    if n_classes == 2:  # one mirrors the other, and the sums stay in registers
        gradient, hessian = 0.0, 0.0
        for row in rows:
            gradient += weights[row] * (classes[row] - probabilities[row, 1])
            hessian += weights[row] * probabilities[row, 0] * probabilities[row, 1]
        gradients[0], gradients[1], hessians[0], hessians[1] = -gradient, gradient, hessian, hessian
    else:
        for row in rows:
            gradients[classes[row]] += weights[row]
            for class_id in range(n_classes):
                expected = weights[row] * probabilities[row, class_id]
                gradients[class_id] -= expected
                hessians[class_id] += expected * (1 - probabilities[row, class_id])
    return slopes


@kernel
def move_points(points: np.ndarray, slopes: np.ndarray, penalty: float, sparsity: float) -> np.ndarray:
    """Returns the factor on each class's odds. Twice the diagonal bounds the softmax's hessian."""
    gradients, hessians, factors = slopes[0], slopes[1], np.empty(len(points))
    for class_id in range(len(points)):
        now, curvature = points[class_id], 2 * hessians[class_id] + penalty
        best = now + (gradients[class_id] - penalty * now) / curvature
        pull = sparsity * penalty / curvature
        step = min(max(best - min(max(best, -pull), pull) - now, -_LONGEST_STEP), _LONGEST_STEP)
        points[class_id], factors[class_id] = now + step, np.exp(step)
    return factors


@kernel
def rescale(rows: np.ndarray, probabilities: np.ndarray, factors: np.ndarray) -> None:
    n_classes = len(factors)
    for row in rows:
        if n_classes == 2:
            first = probabilities[row, 0] * factors[0]
            second = probabilities[row, 1] * factors[1]
            scale = 1 / (first + second)
            probabilities[row, 0] = first * scale
            probabilities[row, 1] = second * scale
            continue
        total = 0.0
        for class_id in range(n_classes):
            total += probabilities[row, class_id] * factors[class_id]
        scale = 1 / total
        for class_id in range(n_classes):
            probabilities[row, class_id] *= factors[class_id] * scale


@kernel
def line_gradients(
    terms: np.ndarray, line: np.ndarray, residuals: np.ndarray, weights: np.ndarray, pairs: np.ndarray
) -> None:
    """The squared error's gradient and hessian, into `pairs` [rows, 2], for adding a multiple of a line.

    terms: [terms, rows].
    """
    values = np.zeros(len(residuals))
    for term in range(len(line)):
        slope = line[term]
        for row in range(len(values) if slope else 0):
            values[row] += terms[term, row] * slope
    for row in range(len(values)):
        pairs[row, 0] = weights[row] * residuals[row] * values[row]
        pairs[row, 1] = weights[row] * values[row] * values[row]


@kernel
def add_line(terms: np.ndarray, residuals: np.ndarray, rows: np.ndarray, line: np.ndarray) -> None:
    """terms: [rows, terms], of which a line uses few."""
    used, n_used = np.empty(len(line), np.uint64), 0
    for term in range(len(line)):
        used[n_used] = term
        n_used += line[term] != 0
    for row in rows:
        value = 0.0
        for place in range(n_used):
            value += terms[row, used[place]] * line[used[place]]
        residuals[row] += value


@kernel
def thinned(residuals: np.ndarray, weights: np.ndarray, spread: float, bar: float, chance: float) -> np.ndarray:
    """For each row, the weight that it has once taken, or 0. As for classes, its chance follows its stake."""
    taken = np.zeros(len(weights))
    for row in range(len(weights)):
        share = min(1.0, weights[row] * (abs(residuals[row]) + spread) / bar)
        chance = chance + share
        if chance >= 1:
            taken[row], chance = weights[row] / share, chance - 1
    return taken


@kernel
def line_products(
    terms: np.ndarray, residuals: np.ndarray, weights: np.ndarray, rows: np.ndarray, candidates: np.ndarray
) -> np.ndarray:
    """The lower half of the candidate terms' Gram matrix, and below it their products with the residuals."""
    size = len(candidates)
    products = np.zeros((size + 1, size))
    gram, right, own = products[:size], products[size], np.empty(size)
    for row in rows:
        for term in range(size):
            own[term] = terms[row, candidates[term]]
            weighted = own[term] * weights[row]
            right[term] += weighted * residuals[row]
            for other in range(term + 1):
                gram[term, other] += weighted * own[other]
    return products


@kernel
def sparse_line(
    products: np.ndarray, candidates: np.ndarray, penalty: float, least_gain: float, max_terms: int, line: np.ndarray
) -> float:
    """A ridge fit by forward selection among the `candidates`, of which the first is the intercept.

    Fills the zeroed `line` [terms], and returns the squared error that it removes. Each choice is a Cholesky step.
    """
    size = len(candidates)
    gram, right = products[:size], products[size]
    for term in range(size):
        gram[term, term] += penalty if term else 1e-9
    factor = np.empty((size, size))
    solved = np.empty(size)
    chosen = np.empty(size, np.int64)
    n_chosen, term, removed = 0, 0, 0.0
    while term >= 0 and n_chosen <= max_terms:
        root = np.sqrt(gram[term, term])
        chosen[n_chosen], solved[n_chosen] = term, right[term] / root
        removed += solved[n_chosen] ** 2 - (least_gain if term else 0.0)
        for other in range(size):
            product = gram[max(term, other), min(term, other)]
            for earlier in range(n_chosen if other != term else 0):
                product -= factor[earlier, term] * factor[earlier, other]
            factor[n_chosen, other] = product / root
            gram[other, other] -= factor[n_chosen, other] ** 2
            right[other] -= factor[n_chosen, other] * solved[n_chosen]
        gram[term, term] = 0.0
        n_chosen, term, best = n_chosen + 1, -1, least_gain
        for other in range(size):
            if gram[other, other] > 0 and right[other] ** 2 / gram[other, other] > best:
                term, best = other, right[other] ** 2 / gram[other, other]
    for step in range(n_chosen - 1, -1, -1):
        for later in range(step + 1, n_chosen):
            solved[step] -= factor[step, chosen[later]] * line[candidates[chosen[later]]]
        line[candidates[chosen[step]]] = solved[step] / factor[step, chosen[step]]
    return removed
