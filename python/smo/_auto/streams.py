"""What a table model keeps up to date, beside its SVM, while rows come and go."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from smo._auto.preparation import TablePreparation
from smo._incremental.store import positions_in
from smo._state import State
from smo._tables.column import Column
from smo._tables.labels import spelling_key
from smo._tables.matching import column_in
from smo._tables.sources import column_of
from smo._types import Floats, Integers, Labels


def _no_ids() -> Integers:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Register:
    """A row's id is its place among all the rows given. The inner estimator counts only its own."""

    skipped: Integers = field(default_factory=_no_ids)  #: The ids of the rows without a target.
    #: The key column's cell for each kept row, in the order of the inner ids, which `keyed` has.
    keys: Labels = field(default_factory=lambda: np.empty(0, object))
    keyed: Integers = field(default_factory=_no_ids)

    def to_state(self) -> State:
        return dict(vars(self))

    def is_sound(self) -> bool:
        rising = all(
            ids.dtype == np.int64 and ids.ndim == 1 and (np.diff(ids) > 0).all()
            for ids in (self.skipped, self.keyed)
        )
        return rising and self.keys.shape == self.keyed.shape

    def extended(self, first: int, present: Labels, keys: Column | None) -> Self:
        """With a batch, whose first row with a target gets the inner id `first`."""
        if keys is None and present.all():
            return self
        skipped = np.r_[self.skipped, first + len(self.skipped) + np.flatnonzero(~present)]
        if keys is None:
            return replace(self, skipped=skipped)
        cells = cells_as_text(keys)[present]
        keyed = np.r_[self.keyed, first + np.arange(len(cells))]
        return replace(self, skipped=skipped, keys=np.r_[self.keys, cells], keyed=keyed)

    def narrowed(self, kept: Integers) -> Self:
        stays = positions_in(kept, self.keyed) >= 0
        return replace(self, keys=self.keys[stays], keyed=self.keyed[stays])

    def ids_of(self, inner: Integers) -> Integers:
        before = self.skipped - np.arange(len(self.skipped))  # Inner rows before each skipped one.
        return inner + np.searchsorted(before, inner, "right")

    def inner_ids(self, ids: Any, kept: Integers) -> Integers:
        """A row that had no target was never kept, and so is forgotten already."""
        wanted = np.unique(np.array(list(ids) if np.iterable(ids) else [ids]))
        if len(wanted) and wanted.dtype.kind not in "iu":
            raise ValueError(f"Ids must be whole numbers; got {wanted.tolist()[0]!r}.")
        wanted = np.setdiff1d(wanted.astype(np.int64), self.skipped)
        places = positions_in(self.ids_of(kept), wanted)
        if (places < 0).any():
            raise ValueError(
                f"No kept row has id {wanted[places < 0][0]}: ids count the rows given so far, "
                "from 0, and a row can be forgotten only once."
            )
        return kept[places]

    def inner_ids_of_keys(self, keys: Any) -> Integers:
        is_one = isinstance(keys, str) or not np.iterable(keys)
        wanted = set(cells_as_text(column_of(np.array([keys] if is_one else list(keys), object))))
        if unknown := wanted.difference(self.keys):
            raise ValueError(f"No kept row has the key {min(unknown)!r}.")
        return self.keyed.compress([key in wanted for key in self.keys])


def cells_as_text(column: Column) -> Labels:
    """One file may have 8.0 where another has 8, and both must be found."""
    return np.array(list(map(spelling_key, column.written.to_pylist())), object)[column.codes]


def with_new_values(
    preparation: TablePreparation, inner: Any, columns: dict[Any, Column], weights: Floats
) -> tuple[TablePreparation, Any]:
    """Both with a column for each category and word that is new. The kept rows have 0 there."""
    vocabularies = {
        name: vocabulary.extended(column_in(columns, name), weights)
        for name, vocabulary in preparation.vocabularies.items()
    }
    return _moved(preparation, inner, vocabularies)


def without_lost_values(preparation: TablePreparation, inner: Any) -> tuple[TablePreparation, Any]:
    """Both without the categories and words that no kept row has. Forgotten rows are all zero."""
    rows, start = inner._learning.kept.samples.data(), len(preparation.means)
    if sp.issparse(rows):
        used = np.bincount(rows.indices, rows.data != 0, rows.shape[1]) > 0
    else:
        used = rows.any(axis=0)
    vocabularies = {}
    for name, vocabulary in preparation.vocabularies.items():
        vocabularies[name] = vocabulary.narrowed(used[start:])
        start += vocabulary.width
    return _moved(preparation, inner, vocabularies)


def _moved(old: TablePreparation, inner: Any, vocabularies: Any) -> tuple[TablePreparation, Any]:
    if all(vocabularies[name] is each for name, each in old.vocabularies.items()):
        return old, inner
    new, start = old.with_vocabularies(vocabularies), len(old.means)
    places = [np.arange(start)]
    for name, vocabulary in vocabularies.items():
        found = old.vocabularies[name].places_in(vocabulary)
        places.append(np.where(found < 0, -1, start + found))
        start += vocabulary.width
    return new, inner._with_columns(np.concatenate(places), new.width, new.sparse)
