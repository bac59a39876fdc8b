"""What the classifier and the regressor share: a search, and what it leaves behind."""

import sys
import time
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from smo._auto.base import Examples
from smo._auto.budget import subsample
from smo._auto.folds import Splits, one_blas_thread, splits_of
from smo._auto.judges import Verdict
from smo._auto.preparation import TablePreparation
from smo._auto.scores import Scores
from smo._auto.search import Search
from smo._auto.updating import Updatable
from smo._estimators.stateful import Stored
from smo._search.explore import step_limit
from smo._types import Integers

#: Giving any of these settles the model, unless ``tune=True``.
MODEL_PARAMETERS = {"kernel", "C", "gamma", "degree", "coef0", "epsilon"}
#: The search's share of the time that is left when it begins.
_SEARCH_SHARE = 0.45
#: Candidates are compared no better for being solved more closely.
_SEARCH_TOL = 0.02
_SECOND_FOLDS = 5
_SECONDS_WITHOUT_A_BAR = 3


class Supervised(Updatable):
    _stored: ClassVar[Stored] = dict.fromkeys(
        ["best_params_", "best_score_", "scores_", "_results_"]
    )
    _search: ClassVar[Any]
    tune: bool | None
    search_rows: int
    scoring: Any
    cv: Any
    kernels: Sequence[str] | None

    def __init__(
        self,
        *,
        tune: bool | None = None,
        params: Mapping[str, Any] | None = None,
        search_rows: int = 4000,
        max_time: float | None = None,
        incremental: bool = False,
        ignore: Iterable[Hashable] | None = None,
        kinds: Mapping[Hashable, str] | None = None,
        scoring: Any = None,
        cv: Any = None,
        groups: Hashable | None = None,
        kernels: Sequence[str] | None = None,
        key: Hashable | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    @property
    def search_(self) -> Any:
        """The candidates and their scores, as an ``SVCCV`` or ``SVRCV``; None without a search."""
        check_is_fitted(now := self._snapshot())
        if now._results_ is None:
            return None
        search = self._search(cv=now.cv, scoring=now.scoring, kernels=now.kernels)
        search._take_results(*now._results_)
        search.best_estimator_ = now.estimator_
        return search

    @abstractmethod
    def _given_parameters(self, examples: Examples, tunes: bool) -> dict[str, Any]:
        """For the inner estimator, before any search."""

    @abstractmethod
    def _judging(
        self, base: Any, examples: Examples, chosen: Integers, splits: Splits, tunes: bool
    ) -> tuple[Any, Any]:
        """The judge of the `chosen` rows, and any `TargetScale`."""

    @abstractmethod
    def _accept(self, verdict: Verdict | None, examples: Examples) -> None:
        """Keep the calibration of the chosen candidate."""

    def _learn_errors(self, verdict: Verdict | None, examples: Examples, held: Integers) -> None:
        """Learn from the chosen candidate's predictions, which are for the rows `held`."""

    def _choose(self, examples: Examples, deadline: float) -> dict[str, Any]:
        fixed = {k: v for k, v in (self.params or {}).items() if k in MODEL_PARAMETERS}
        tunes = not fixed if self.tune is None else self.tune
        given = self._given_parameters(examples, tunes)
        inner = self._inner_class()().set_params(**given)  # Refuses a wrong name before the search.
        if not tunes and self.kernels is not None and inner.kernel not in self.kernels:
            raise ValueError(
                f"Without a search the kernel is {inner.kernel!r}, which is not among 'kernels'; "
                "give tune=True, or kernel=."
            )
        self.best_params_, self.best_score_ = fixed, float("nan")
        self.scores_: Scores | None = None
        self._results_: tuple[dict[str, Any], int] | None = None

        chosen = subsample(examples.strata, examples.weights > 0, self.search_rows)
        verdict = None
        if splits := self._splits(examples, chosen, self.cv):
            bar = tqdm(
                total=0,
                desc="Search",
                unit="fit",
                file=sys.stderr,
                delay=_SECONDS_WITHOUT_A_BAR,
                disable=not self.verbose,
            )
            with bar, one_blas_thread():
                until = time.time() + _SEARCH_SHARE * (deadline - time.time())

                def search_of(chosen: Integers, splits: Splits) -> Search:
                    rows = self.preparation_.transform(examples.X[chosen])
                    base = self._base(given, len(chosen))
                    judge, scale = self._judging(base, examples, chosen, splits, tunes)
                    return Search(base, rows, examples.weights[chosen], judge, scale, until, bar)

                search = search_of(chosen, splits)
                verdict = self._run(search, fixed) if tunes else search.try_only()
                if verdict and tunes and (more := self._more_rows(examples, len(chosen))):
                    second = search_of(*more)
                    if found := second.try_costs(self.best_params_, "C" in fixed):
                        search, (self.best_params_, verdict) = second, found
            if verdict is None:
                self._notes_.append("Scored no candidate, since max_time left no time for one")
            else:
                self.scores_ = search.judge.scores(verdict)
                self.best_score_ = float(np.mean(verdict.fold_scores))
        self._accept(verdict, examples)
        self._learn_errors(verdict, examples, chosen[[k for _, test in splits for k in test]])
        return {**given, **self.best_params_}

    def _splits(self, examples: Examples, chosen: Integers, cv: Any) -> Splits:
        strata, places = np.full(len(examples.present), -1), np.flatnonzero(examples.present)
        strata[places] = examples.strata
        return splits_of(cv, strata, examples.groups, places[chosen], is_classifier(self))

    def _more_rows(self, examples: Examples, searched: int) -> tuple[Integers, Splits] | None:
        """For a second round, since a classifier's best C and its calibration move with its rows.

        It has just enough of its folds to hold out about as many rows as the first.
        """
        if not is_classifier(self) or self.cv is not None:
            return None
        chosen = subsample(examples.strata, examples.weights > 0, _SECOND_FOLDS * searched)
        groups = chosen if examples.groups is None else examples.groups[examples.present][chosen]
        if len(chosen) < 2 * searched or len(np.unique(groups)) < _SECOND_FOLDS:
            return None
        splits = self._splits(examples, chosen, _SECOND_FOLDS)
        return chosen, splits[: round(_SECOND_FOLDS * searched / len(chosen)) or 1]

    def _base(self, given: dict[str, Any], rows: int) -> Any:
        base = self._batch(tol=_SEARCH_TOL, max_iter=step_limit(rows))
        shared = vars(base).keys() - {"probability", "verbose", "max_time", "warm_start"}
        return base.set_params(**{name: given[name] for name in shared & given.keys()})

    def _run(self, search: Search, fixed: dict[str, Any]) -> Verdict | None:
        # New categories would move the columns that the parts of a sum of kernels are on.
        found = search.run(self.preparation_, fixed, self.kernels, composes=not self.incremental)
        if found is None:
            return None
        self.best_params_, self._results_ = found.params, found.results
        if found.shaping is not None:
            assert isinstance(self.preparation_, TablePreparation)
            self.preparation_ = self.preparation_.shaped(found.shaping)
        return found.verdict
