"""The row of sums or means that a spreadsheet has under its samples."""

from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from smo._tables.column import Cells, Column, Source, matches, trimmed

_TOTALS = (
    "(?i)((grand )?total[est]?|totaal|sum|summ?[ae]|somm?[ae]|gesamt(ergebnis)?|razem|toplam"
    "|\u0438\u0442\u043e\u0433\u043e|[\u5408\u603b\u7dcf][\u8a08\u8ba1]|mean|average):?"
)
#: In a shorter table a lone "average" may well be a rating, and a sum may fit by chance.
_FEWEST_ABOVE_A_SUMMARY = 10


def refuse_totals(columns: list[Cells]) -> None:
    last = trimmed(pa.array([cells[-1].as_py() for cells in columns]))
    above = len(columns[0]) - 1
    for place in np.flatnonzero(matches(last, _TOTALS)).tolist():
        word = last[place].as_py().casefold()
        fewest = _FEWEST_ABOVE_A_SUMMARY if word in ("mean", "average") else 2
        if above >= fewest and matches(trimmed(columns[place]), _TOTALS).sum() == 1:
            raise ValueError(f"the last row is a {word!r} row and not a sample; remove it")
    if above >= _FEWEST_ABOVE_A_SUMMARY and matches(last, "").any():
        filled = list(compress(columns, ~matches(last, "")))
        if all(map(_ends_in_its_sum, filled)):
            raise ValueError(
                "the last row holds the sums of the others, and is no sample; remove it"
            )


def _ends_in_its_sum(cells: Cells) -> bool:
    values = Column("", pc.replace_substring(cells, ",", "."), Source()).plain
    if values is None or np.count_nonzero(values[:-1] > 0) < _FEWEST_ABOVE_A_SUMMARY:
        return False
    return bool(np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-9, atol=0))
