"""Which columns of whole numbers only name the rows.

In a file that was once sorted by its target, row numbers tell the target and nothing else. No score
shows that, since the held-out rows have the same numbering. So they are told by their names, and by
how they are spaced, which survives filtering and shuffling.
"""

import re
from collections.abc import Hashable, Iterator, Mapping
from itertools import takewhile

import numpy as np
from scipy.stats import rankdata

from smo._tables.readings import FEWEST_TO_JUDGE
from smo._tables.table import Table, is_unnamed
from smo._types import Floats

#: What pandas, polars, R and spreadsheets call a row's number.
_ROW_NAME = re.compile(
    r"(_*index(_level_\d+_*)?|idx|level_\d|row[ ._]?(names?|n[or]|num|number|id|index)?|#|\.\.\.1|"
    r"(s|sl|sr|serial)[ ._]*no\.?)(\.\d)?",
    re.I,
)
_ID_NAME = re.compile(r"(^|[\W_])(id|uuid)$|^key$", re.I)
#: Names that an identifier may have, and a quantity too.
_NUMBER_NAME = re.compile(r"(^|[\W_])(number|num|no|nr|code)\.?$", re.I)
#: Quantities, though they may have one row for each of their values.
_QUANTITY_NAME = re.compile(
    r"(^|[\W_])(t|time(stamp)?|(year|month|week|day|hour|minute|second|step)s?|epoch|age|rank|"
    r"amount|price|cost|income|size|weight|length|score|total|value)($|[\W_])",
    re.I,
)
_MOSTLY = 0.9
_BINS = 8


def identifiers_among(
    table: Table, whole: Mapping[Hashable, Floats], y: Floats, classify: bool, has_others: bool
) -> Iterator[Hashable]:
    """`whole` has the columns of whole numbers. `y` is the targets as numbers."""
    unnamed_start = list(takewhile(is_unnamed, table.columns))[:2]  # Each to_csv() may add one.
    distinct = {name: values for name, values in whole.items() if _mostly_distinct(values)}
    long = [name for name, values in distinct.items() if np.nanmedian(np.abs(values)) >= 1e5]
    for name, values in whole.items():
        # Frames that were joined end to end may each count their own rows.
        if name in unnamed_start or (
            _ROW_NAME.fullmatch(str(name)) and (name in distinct or _mostly_count_up(values))
        ):
            yield name
        elif name in distinct or is_unnamed(name):
            words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name))
            vague = is_unnamed(name) or _NUMBER_NAME.search(words) is not None
            serial = (vague or not _QUANTITY_NAME.search(words)) and _are_serial(values)
            # Prices and populations look alike, so only a lone one in first place is doubted.
            leading = (vague or not table.named) and long == [name] == table.columns[:1]
            if (
                _ID_NAME.search(words)
                or (serial and has_others and (classify or vague or _sorted_by(values, y)))
                or ((serial or leading) and not _bears_on(values, y, classify))
            ):
                yield name


def _mostly_distinct(values: Floats) -> bool:
    present = values[~np.isnan(values)]
    return len(present) >= FEWEST_TO_JUDGE and len(np.unique(present)) >= _MOSTLY * len(present)


def _mostly_count_up(values: Floats) -> bool:
    return len(values) >= FEWEST_TO_JUDGE and bool(np.mean(np.diff(values) > 0) >= _MOSTLY)


def _are_serial(values: Floats) -> bool:
    """Whether they were handed out once each, though most may have been removed since.

    Two measurements are equal half as often as they are neighbours. Serial numbers never are.
    """
    gaps = np.diff(np.sort(values[~np.isnan(values)]))
    if not 0 < gaps.max() < 2**53:
        return False
    unit = np.gcd.reduce(gaps.astype(np.int64))
    ties, neighbours = int((gaps == 0).sum()), int((gaps == unit).sum())
    return neighbours >= min(5 * ties + FEWEST_TO_JUDGE, _MOSTLY * len(gaps))


def _sorted_by(values: Floats, y: Floats) -> bool:
    """Whether y never turns back along them, and moves by the uneven steps of a sorted sample.

    A target that follows a law of the values moves evenly.
    """
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    gaps, steps = np.diff(values[order]), np.diff(y[order])
    if not (gaps > 0).any() or ((steps > 0).any() and (steps < 0).any()):
        return False
    slopes = np.abs(steps[gaps > 0] / gaps[gaps > 0])
    return bool(np.median(np.abs(np.diff(slopes))) >= np.median(slopes) / 4)


def _bears_on(numbers: Floats, y: Floats, classify: bool) -> bool:
    """Whether bins of the numbers explain 5% of y's ranks beyond chance, or gather some class."""
    bins = ((rankdata(np.nan_to_num(numbers), "ordinal") - 1) * _BINS // len(numbers)).astype(int)
    ranks = rankdata(y)
    means = np.bincount(bins, ranks) / np.bincount(bins)
    if means[bins].var() / (ranks.var() or 1) - _BINS / len(numbers) >= 0.05:
        return True
    if not classify:
        return False
    # A rare class adds little to that variance, however well the numbers tell it.
    counts = np.zeros((int(y.max()) + 1, _BINS))
    np.add.at(counts, (y.astype(int), bins), 1)
    sizes = counts.sum(axis=1)
    chi_squared = _BINS * (counts**2).sum(axis=1) / np.maximum(sizes, 1) - sizes
    return bool((chi_squared > np.maximum(30, sizes)).any())  # Chance passes 30 once in 10,000.
