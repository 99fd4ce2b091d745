"""The hour, weekday and month of a date or time. Each is a column of its own, whose categories form a cycle."""

import numpy as np

from rulelode.engine.data.items.values import Kind

CYCLES: dict[Kind, tuple[str, ...]] = {
    "hour": tuple(map(str, range(24))),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
}
FIRST_NUMBER = {"hour": 0, "weekday": 1, "month": 1}  # as SQL numbers them, with ISO's weekdays
FIRST_MOMENT, LAST_MOMENT = -6.2e16, 2.5e17  # microseconds. Beyond the years 5 to 9892, and at infinity, there is none


def codes_of(moments: np.ndarray, unit: Kind) -> np.ndarray:
    """From microseconds since 1970. Missing is one past the last.

    >>> [codes_of(np.array([0, np.nan]), unit).tolist() for unit in CYCLES]  # a Thursday in January
    [[0, 24], [3, 7], [0, 12]]
    """
    is_known = (moments > FIRST_MOMENT) & (moments < LAST_MOMENT)
    times = np.where(is_known, moments, 0).astype(np.int64).view("M8[us]")
    periods = times.astype({"hour": "M8[h]", "weekday": "M8[D]", "month": "M8[M]"}[unit]).view(np.int64)
    return np.where(is_known, (periods + 3 * (unit == "weekday")) % len(CYCLES[unit]), len(CYCLES[unit])).astype(
        np.uint8
    )


def numbers_of(labels: tuple[str, ...], unit: Kind) -> list[int]:
    return [CYCLES[unit].index(label) + FIRST_NUMBER[unit] for label in labels]


def is_run(labels: tuple[str, ...], unit: Kind) -> bool:
    """Whether each follows the one before, around the cycle."""
    return bool((np.diff(numbers_of(labels, unit)) % len(CYCLES[unit]) == 1).all())
