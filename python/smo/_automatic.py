"""From raw data to a good model in one call."""

import warnings
from collections.abc import Hashable, Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.utils import column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from smo._base import Atomic
from smo._columns import as_numbers, as_text
from smo._inputs import checked_labels, checked_weights, count_samples, take_samples
from smo._model import indexable
from smo._preparation import SparsePreparation, TablePreparation
from smo._rules import check_parameters
from smo._search import SVCCV, SVRCV
from smo._types import Data, Floats, Integers, Labels

#: Giving any of these settles the model, so there is no search.
_MODEL_PARAMETERS = {"kernel", "C", "gamma", "degree", "coef0", "epsilon"}
_FOLDS = 5


class _Automatic(Atomic):
    """Preparation, search and model as one estimator on raw rows. ``smo.train`` makes these."""

    _search: ClassVar[type[SVCCV] | type[SVRCV]]
    tune: bool
    params: Mapping[str, Any] | None
    search_rows: int
    max_time: float | None

    def __init__(
        self,
        *,
        tune: bool = True,
        params: Mapping[str, Any] | None = None,
        search_rows: int = 4000,
        max_time: float | None = None,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "estimator_" in vars(self)

    def fit(self, X: Data, y: Any, sample_weight: Any = None) -> Self:
        """Prepare the columns, search if asked, and fit on all rows that have a target."""
        check_parameters(self)
        with self._refitting() as twin:
            twin._fit(indexable(X), y, sample_weight)
        return self

    def __str__(self) -> str:
        return self.summary() if self.__sklearn_is_fitted__() else repr(self)

    def summary(self) -> str:
        """Return a few lines on what was chosen, and how well it did."""
        check_is_fitted(self)
        used, given = self.rows_
        what = f"{len(self.estimator_.classes_)} classes" if is_classifier(self) else "regression"
        lines = [f"{type(self.estimator_).__name__} on {used:,} rows, {what}"]
        if used < given:
            lines.append(f"Left out {given - used:,} rows without a target")
        for kind, verb in [
            ("text", "Encoded text"),
            ("identifier", "Left out identifier"),
            ("constant", "Left out constant"),
        ]:
            if names := list(map(str, self.preparation_.named(kind))):  # type: ignore[arg-type]
                more = f" and {len(names) - 8} more" if len(names) > 8 else ""
                lines.append(f"{verb} columns: {', '.join(names[:8])}{more}")
        chosen = {"kernel": self.estimator_.kernel, "C": self.estimator_.C, **self.best_params_}
        shown = ", ".join(
            f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in chosen.items()
        )
        lines.append(f"Model: {shown}; {len(self.estimator_.support_):,} support vectors")
        if self.search_ is not None:
            measure = "accuracy" if is_classifier(self) else "R^2"
            lines.append(
                f"Cross-validated {measure}: {self.best_score_:.4f}, the best of "
                f"{len(self.search_.cv_results_['params'])} candidates "
                f"on {self.search_.best_estimator_.shape_fit_[0]:,} rows"
            )
        return "\n".join(lines)

    def _encode(self, y: Labels) -> tuple[Labels, Floats]:
        """The targets for the estimator, and the same as numbers."""
        raise NotImplementedError

    def _prepared(self, X: Data) -> Data:
        check_is_fitted(self)
        return self.preparation_.transform(
            X if sp.issparse(X) == self._sparse_ or self._sparse_ else X.toarray()
        )

    def _fit(self, X: Data, y: Any, sample_weight: Any) -> None:
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        y, count = column_or_1d(np.asarray(y), warn=True), count_samples(X)
        if len(y) != count:
            raise ValueError(f"X and y have inconsistent numbers of samples: {count} and {len(y)}.")
        weights = (
            checked_weights(sample_weight, count) if sample_weight is not None else np.ones(count)
        )
        known = np.flatnonzero(_is_known(y))
        if len(known) < 2:
            raise ValueError(f"At least 2 rows need a target; got {len(known)} sample(s).")
        if len(known) < count:
            X, y, weights = take_samples(X, known), y[known], weights[known]
        self.rows_ = (len(known), count)
        y, numbers = self._encode(y)

        self._sparse_ = sp.issparse(X)
        self.preparation_ = (SparsePreparation() if self._sparse_ else TablePreparation()).fit(
            X, numbers
        )
        self.n_features_in_ = X.shape[1] if hasattr(X, "shape") else len(X[0])
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.asarray(X.columns, object)
        rows = self.preparation_.transform(X)

        given = dict(self.params or {})
        self.estimator_: Any = self._search._plain().set_params(**given)
        self.search_: Any = None
        self.best_params_, self.best_score_ = (
            {k: v for k, v in given.items() if k in _MODEL_PARAMETERS},
            float("nan"),
        )
        if self.tune and not self.best_params_:
            self._tune(rows, y, numbers, weights, given)
        self.estimator_.set_params(**self.best_params_).fit(
            rows, y, None if sample_weight is None else weights
        )

    def _tune(
        self, rows: Data, y: Labels, numbers: Floats, weights: Floats, given: dict[str, Any]
    ) -> None:
        strata = numbers.astype(int) if is_classifier(self) else np.zeros(len(y), int)
        chosen = _subsample(strata, weights > 0, self.search_rows)
        sizes = np.sort(np.bincount(strata[chosen]))
        # Every fold must train on two classes, or be scored on two values.
        folds = min(_FOLDS, sizes[-2] if len(sizes) > 1 else sizes[0] // 2)
        if folds < 2 or (is_classifier(self) and len(sizes) < 2):
            return
        splitter = (StratifiedKFold if is_classifier(self) else KFold)(
            folds, shuffle=True, random_state=0
        )
        search = self._search(cv=splitter, max_time=self.max_time)
        search.set_params(
            **{k: v for k, v in given.items() if k in vars(search) and k != "probability"}
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            self.search_ = search.fit(rows[chosen], y[chosen], weights[chosen])
        self.best_params_, self.best_score_ = search.best_params_, search.best_score_


def _is_known(y: Labels) -> Labels:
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


def _subsample(strata: Integers, present: Labels, size: int) -> Integers:
    """About `size` rows: each class's share, but enough for every fold where it has them."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(present))
    order = order[np.argsort(strata[order], kind="stable")]
    counts = np.bincount(strata[order])
    ranks = np.arange(len(order)) - (counts.cumsum() - counts)[strata[order]]
    return np.sort(order[ranks < np.maximum(2 * _FOLDS, counts * size / len(order))[strata[order]]])


class AutoClassifier(ClassifierMixin, _Automatic):
    """What ``smo.train`` returns for classification."""

    _search = SVCCV

    def _encode(self, y: Labels) -> tuple[Labels, Floats]:
        y = np.array(y.tolist()) if y.dtype == object and not isinstance(y[0], str) else y
        if y.dtype.kind == "f":  # Asked for by task=: fractions are then labels like any others.
            self.classes_, numbers = np.unique(y, return_inverse=True)
        else:
            self.classes_, numbers = checked_labels(y, len(y))
        weighting = (self.params or {}).get("class_weight")
        self._by_label_ = isinstance(weighting, Mapping)
        return (y if self._by_label_ else numbers), numbers.astype(np.float64)

    def predict(self, X: Data) -> Labels:
        """Return the class of each raw row."""
        rows = self._prepared(X)
        found = self.estimator_.predict(rows)
        return np.asarray(found if self._by_label_ else self.classes_[found])

    def decision_function(self, X: Data) -> Floats:
        """Return the scores of each raw row, as ``SVC`` does."""
        rows = self._prepared(X)
        return np.asarray(self.estimator_.decision_function(rows))

    @available_if(lambda self: (self.params or {}).get("probability"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Floats:
        """Return the probability of each class, in the order of ``classes_``."""
        rows = self._prepared(X)
        return np.asarray(self.estimator_.predict_proba(rows))


class AutoRegressor(RegressorMixin, _Automatic):
    """What ``smo.train`` returns for regression."""

    _search = SVRCV

    def _encode(self, y: Labels) -> tuple[Labels, Floats]:
        try:
            values = as_numbers(y)
        except ValueError as error:
            raise ValueError(f"Regression needs a target of numbers: {error}.") from None
        if not np.isfinite(values).all():
            raise ValueError("y contains NaN or infinity.")
        self.target_mean_, self.target_scale_ = float(values.mean()), float(values.std()) or 1.0
        return (values - self.target_mean_) / self.target_scale_, values

    def predict(self, X: Data) -> Floats:
        """Return the value for each raw row, in the target's own unit."""
        rows = self._prepared(X)
        return np.asarray(self.estimator_.predict(rows) * self.target_scale_ + self.target_mean_)


def _holds_quantities(y: Any) -> bool:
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


def train(
    X: Data,
    y: Any = None,
    *,
    target: Hashable | None = None,
    task: Literal["classification", "regression"] | None = None,
    tune: bool = True,
    sample_weight: Any = None,
    search_rows: int = 4000,
    max_time: float | None = None,
    quiet: bool = False,
    **params: Any,
) -> AutoClassifier | AutoRegressor:
    """Prepare raw data, choose a kernel, and return a predictor that takes raw rows.

    Parameters
    ----------
    X : data frame, array, nested lists or sparse matrix
        May hold text and missing cells.
    y : array, optional
        The targets. Give this or ``target``.
    target : column name, optional
        The column of a data frame to predict.
    task : 'classification' or 'regression', optional
        By default it is told from the targets.
    tune : bool, default=True
        Choose the kernel and its parameters by cross-validation.
    sample_weight : array, optional
    search_rows : int, default=4000
        The search uses about this many rows; the model is fitted on all.
    max_time : float, optional
        Seconds for the search.
    quiet : bool, default=False
        Do not print the summary.
    **params
        For ``SVC`` or ``SVR``, on the scaled data. Any of kernel, C, gamma, degree, coef0 and
        epsilon skips the search.

    Examples
    --------
    >>> import smo
    >>> rows = [[k, "odd" if k % 2 else "even"] for k in range(12)]
    >>> smo.train(rows, ["no", "yes"] * 6, quiet=True).predict([[None, "odd"]]).tolist()
    ['yes']
    """
    if (y is None) == (target is None):
        raise ValueError("Give the targets either as y or as target='column', and not both.")
    if target is not None:
        names = list(getattr(X, "columns", ()))
        if target not in names:
            raise ValueError(f"X has no column {target!r}; its columns are {names}.")
        X, y = X[[name for name in names if name != target]], X[target]
    if task not in (None, "classification", "regression"):
        raise ValueError(
            f"The 'task' parameter must be 'classification' or 'regression'; got {task!r}."
        )
    regression = _holds_quantities(y) if task is None else task == "regression"
    kind = AutoRegressor if regression else AutoClassifier
    model = kind(tune=tune, params=params or None, search_rows=search_rows, max_time=max_time)
    model.fit(X, y, sample_weight)
    if not quiet:
        print(model.summary())
    return model
