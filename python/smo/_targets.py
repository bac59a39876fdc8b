"""What raw targets are: present or missing, classes or quantities."""

from typing import Any

import numpy as np

from smo._columns import as_numbers, as_text
from smo._types import Labels


def has_target(y: Labels) -> Labels:
    if y.dtype.kind in "biu":
        return np.ones(len(y), bool)
    if y.dtype.kind == "f":
        return np.asarray(~np.isnan(y))
    # Words such as "none" and "NA" may be real labels, so only cells that hold no word are missing.
    return np.array(
        [
            cell.strip() not in ("", "?") if isinstance(cell, str) else bool(word)
            for cell, word in zip(y, as_text(y), strict=True)
        ]
    )


def holds_quantities(y: Any) -> bool:
    """Fractions are quantities. So are whole numbers of many values, unless each is well filled."""
    if str(getattr(y, "dtype", "")) in ("category", "bool", "boolean"):
        return False
    try:
        values = as_numbers(np.ravel(y))
    except ValueError:
        return False
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) <= 2:
        return False
    few = len(distinct) <= min(20, counts.sum() / 2)
    return bool((distinct % 1).any() or not (few or counts.min() >= max(5, counts.mean() / 5)))
