"""The numbers that a quantity gives beside itself: whether it is missing, and a date's calendar."""

from collections.abc import Callable

import numpy as np

from smo._types import Floats

_DAY = 86_400


def _days_into(unit: str) -> Callable[[Floats], Floats]:
    def days_into(seconds: Floats) -> Floats:
        days = np.floor(seconds / _DAY)
        dates = np.nan_to_num(days).astype(np.int64).astype("M8[D]")
        return np.asarray(days - dates.astype(f"M8[{unit}]").astype("M8[D]").astype(np.int64))

    return days_into


#: Each takes values, which for a date are seconds since 1970, and passes NaN on.
PARTS: dict[str, Callable[[Floats], Floats]] = {
    "missing": lambda values: 1.0 * np.isnan(values),
    "day of the year": _days_into("Y"),
    "day of the month": _days_into("M"),
    "day of the week": lambda seconds: (np.floor(seconds / _DAY) + 3) % 7,  # Monday is 0.
    "time of day": lambda seconds: seconds % _DAY,
}
#: Within a shorter span a part never comes round again, and says no more than the date does.
_PERIODS = {"day of the year": 365, "day of the month": 31, "day of the week": 7, "time of day": 1}
#: A few dates are told apart well enough by their order.
_LEAST_DATES = 10


def parts_of(values: Floats, is_date: bool) -> list[str]:
    """Those that vary."""
    missing = np.isnan(values)
    parts = ["missing"] if missing.any() else []
    if is_date and len(seconds := np.unique(values[~missing])) >= _LEAST_DATES:
        parts += [
            part
            for part, days in _PERIODS.items()
            if np.ptp(seconds) > days * _DAY and np.ptp(PARTS[part](seconds)) > 0
        ]
    return parts
