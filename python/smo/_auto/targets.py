"""What raw targets are: present or missing, classes or quantities."""

from typing import Any

import numpy as np

from smo._auto.columns import as_numbers, as_text, refuse_stray_words
from smo._types import Floats, Labels


def plain_numbers(y: Labels) -> Floats | None:
    """None unless every target is a number or missing. Truth values and dates stay labels."""
    try:
        return None if y.dtype.kind in "mM" else as_numbers(y, float)
    except ValueError:
        return None


def as_array(y: Any) -> Labels:
    """Without turning a NaN among words into the word "nan"."""
    array = np.asarray(y)
    return (
        np.asarray(y, object) if array.dtype.kind == "U" and isinstance(y, list | tuple) else array
    )


def has_target(y: Labels) -> Labels:
    """Among numbers "NA" is a missing cell; among words it, or "none", may be a real label."""
    if (numbers := plain_numbers(y)) is not None and not np.isnan(numbers).all():
        return np.asarray(~np.isnan(numbers))
    cells = zip(y, as_text(y), strict=True)
    return np.array(
        [c.strip() not in ("", "?") if isinstance(c, str) else bool(w) for c, w in cells], bool
    )


def holds_quantities(y: Any) -> bool:
    """Fractions are quantities, and so are many whole numbers that do not look like codes."""
    if str(getattr(y, "dtype", "")) in ("category", "bool", "boolean"):
        return False
    cells = as_array(y).ravel()
    if cells.dtype.kind in "mM":
        raise ValueError(
            "The target holds dates or durations; convert it to numbers in the unit that you want."
        )
    if (values := plain_numbers(cells)) is None:
        refuse_stray_words("target", cells)
        return False
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) <= 2:
        return False
    few = len(distinct) <= min(20, counts.sum() / 2)
    numbered = distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
    filled = counts.min() >= max(5, counts.mean() / 5)
    return bool((distinct % 1).any() or not (few or (numbered and filled)))
