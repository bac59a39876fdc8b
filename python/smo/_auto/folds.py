"""The folds of a search, and its hold on the linear algebra's threads."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)
from threadpoolctl import ThreadpoolController

from smo._types import Integers, Labels

#: Many rows judge well enough with few folds.
_FOLDS, _FOLDS_OF_MANY, _MANY = 5, 3, 1500

Splits = list[tuple[Integers, Integers]]


def splits_of(
    cv: Any, strata: Integers, groups: Labels | None, chosen: Integers, classify: bool
) -> Splits:
    """Folds of the `chosen` rows, by their places among those. Empty if the rows are too few.

    `strata` and `groups` are about all the rows as they were given, as is the caller's own `cv`.
    """
    own = strata[chosen]
    if cv is None or isinstance(cv, Integral):
        splits = _shuffled(cv, own, None if groups is None else groups[chosen], classify)
    else:
        places = np.full(len(strata), -1)
        places[chosen] = np.arange(len(chosen))
        rows = np.empty((len(strata), 1))
        found = [(places[a], places[b]) for a, b in check_cv(cv).split(rows, strata, groups)]
        splits = [(train[train >= 0], test[test >= 0]) for train, test in found]
        if groups is not None and _divide_a_group(splits, groups[chosen]):
            raise ValueError(
                "'cv' trains on rows of a group that it also holds out. With 'groups', give a "
                "number of folds, or a splitter that follows them, such as GroupKFold."
            )
    splits = [
        (train, test)
        for train, test in splits
        if len(test) and len(np.unique(own[train]) if classify else train) >= 2
    ]
    if not splits and (cv is not None or groups is not None):
        raise ValueError(
            "'cv' and 'groups' give no fold that has rows to hold out, and two classes or values "
            "to train on."
        )
    return splits


def _divide_a_group(splits: Splits, groups: Labels) -> bool:
    return any(np.isin(groups[test], groups[train]).any() for train, test in splits)


def _shuffled(count: Any, strata: Integers, groups: Labels | None, classify: bool) -> Splits:
    if count is None:
        sizes = np.sort(np.bincount(strata))
        # Every fold must train on two classes, or be scored on two values.
        most = sizes[-2:][0] if classify and len(sizes) > 1 else sizes[0] // 2
        count = min(most, _FOLDS if len(strata) < _MANY else _FOLDS_OF_MANY)
        if (count := count if groups is None else min(count, len(np.unique(groups)))) < 2:
            return []
    kinds = [[KFold, StratifiedKFold], [GroupKFold, StratifiedGroupKFold]]
    splitter = kinds[groups is not None][classify](count, shuffle=True, random_state=0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return list(splitter.split(strata, strata, groups))


class _OneBlasThread:
    """BLAS's rounding depends on its threads, which would also compete with the folds' threads.

    The limit is the whole process's, so the first search to begin sets it and the last lifts it.
    """

    def __init__(self) -> None:
        self._guard, self._searches = threading.Lock(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._guard:
            if self._searches == 0:
                self._limit = _libraries().limit(limits=1)
            self._searches += 1
        try:
            yield
        finally:
            with self._guard:
                self._searches -= 1
                if self._searches == 0:
                    self._limit.restore_original_limits()


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


one_blas_thread = _OneBlasThread()
