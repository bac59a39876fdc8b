"""What every estimator with a fitted model shares: its attributes, and changing them atomically."""

import copy
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from smo import _core, kernels
from smo._engine.model import CallableModel, FeatureModel, Model, PrecomputedModel
from smo._threads import runner
from smo._types import Data, Floats, Rows
from smo._validation.inputs import checked_rows, rows_of

#: What a fit reads or may not overwrite. Other attributes may be a subclass's own, and stay.
_FITTED = {
    "_model_",
    "_learning_",
    "classes_",
    "feature_names_in_",
    "n_features_in_",
    "index_base_",
    "target_name_",
}


class Atomic(BaseEstimator):
    """An estimator that changes wholly or not at all, in memory and on disk."""

    def save(self, path: str | os.PathLike[str], format: str = "smo") -> None:
        """Write the fitted estimator to a file that ``smo.load`` opens.

        The old file, if any, stays whole until the new one is complete. ``format="libsvm"`` writes
        a file for ``svm-predict``, or says why this model has none.
        """
        from smo._files.models import save  # It needs every estimator, and they need this module.

        save(self, path, format)

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments, unchanged, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _twin(self, *, afresh: bool = True) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update({k: v for k, v in vars(self).items() if not (afresh and k in _FITTED)})
        return twin

    def _for_workers(self) -> Self:
        """A twin that only predicts, on one thread: it has no kept training rows."""
        twin = self._twin(afresh=False)
        parts = {k: v._for_workers() for k, v in vars(twin).items() if isinstance(v, Atomic)}
        twin.__dict__.update(parts, n_jobs=1)
        twin.__dict__.pop("_learning_", None)
        return twin

    @contextmanager
    def _refitting(self, *, afresh: bool = True) -> Iterator[Self]:
        """A twin, whose state becomes this estimator's only if nothing is raised."""
        twin = self._twin(afresh=afresh)
        yield twin
        self.__dict__ = twin.__dict__


class KernelMachine(Atomic):
    """Fitted attributes are read from one immutable model, and converted to scikit-learn's form."""

    _formulation: ClassVar[_core.Formulation]
    _model_: Model
    kernel: Any
    n_jobs: int | None

    def __sklearn_is_fitted__(self) -> bool:
        return "_model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        name = self.kernel if isinstance(self.kernel, str) else None
        tags.input_tags.pairwise = name == "precomputed"
        tags.input_tags.sparse = name != "precomputed"
        tags.input_tags.positive_only = name in ("chi2", "intersection")
        return tags

    @property
    def _model(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. "
                "Call 'fit' with appropriate arguments before using this estimator."
            )
        return self._model_

    def _meeting(self, X: Data) -> tuple[Model, Data]:
        """The model and checked samples that fit each other."""
        model = self._model
        if isinstance(model, CallableModel):
            return model, X
        if "index_base_" in vars(self):  # LIBSVM's files have no fixed number of features.
            return model.stretched(rows_of(X, finite=isinstance(model, PrecomputedModel)))
        return model, checked_rows(
            self, X, reset=False, precomputed=isinstance(model, PrecomputedModel)
        )

    def _decide(self, X: Data) -> Floats:
        model, samples = self._meeting(X)
        return model.decide(samples, runner(self.n_jobs))

    @property
    def _sign(self) -> int:
        """With two classes scikit-learn is positive for the second, and we for the first."""
        return -1 if len(self._model.class_sizes) == 2 else 1

    @property
    def _has_sparse_vectors(self) -> bool:
        return isinstance(self._model, FeatureModel) and sp.issparse(self._model.vectors)

    @property
    def support_(self) -> Any:
        """The rows of the training data that are support vectors, class by class."""
        support = self._model.support
        return support.astype(np.int32 if support.max(initial=0) < 2**31 else np.int64)

    @property
    def support_vectors_(self) -> Rows:
        """The support vectors, read-only; empty for a precomputed or callable kernel."""
        if not isinstance(self._model, FeatureModel):
            return np.empty((0, 0))
        vectors = self._model.vectors
        return (
            _as_sparse(vectors.copy()) if self._has_sparse_vectors else _read_only(vectors.view())
        )

    @property
    def n_support_(self) -> Any:
        """The number of support vectors in each class."""
        return self._model.class_sizes.astype(np.int32)

    @property
    def dual_coef_(self) -> Rows:
        """The coefficients of the support vectors, in scikit-learn's layout."""
        values = self._sign * self._model.coefficients
        if not self._has_sparse_vectors:
            return _read_only(values)
        rows, size = values.shape  # Zeros are stored too, as scikit-learn stores them.
        parts = (values.ravel(), np.tile(np.arange(size), rows), np.arange(rows + 1) * size)
        return _as_sparse(sp.csr_array(parts, shape=values.shape))

    @property
    def intercept_(self) -> Floats:
        """The constant of each decision function."""
        return _read_only(self._sign * self._model.intercepts)

    @property
    def coef_(self) -> Rows:
        """For the linear kernel: the weight of each feature in each decision function."""
        model = self._model
        if not (isinstance(model, FeatureModel) and isinstance(model.kernel, kernels.Linear)):
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._sign * model.linear_weights
        if not self._has_sparse_vectors:
            return _read_only(weights.toarray())
        _read_only(weights.data)
        return _as_sparse(weights)

    @property
    def kernel_(self) -> kernels.Kernel:
        """For a built-in kernel: a copy of it, with every gamma as a number."""
        if not isinstance(self._model, FeatureModel):
            raise AttributeError("kernel_ is only available for built-in kernels")
        return copy.deepcopy(self._model.kernel)

    @property
    def gamma_(self) -> float:
        """The number that gamma came to, if the kernel has one."""
        gamma = getattr(self.kernel_, "gamma", None)
        if gamma is None:
            raise AttributeError("gamma_ is only available for a kernel with one gamma")
        return float(gamma)


def _read_only(array: Floats) -> Floats:
    array.flags.writeable = False
    return array


def _as_sparse(matrix: Any) -> Any:
    """In the kind of SciPy container that scikit-learn is set to return."""
    wants_array = get_config().get("sparse_interface") == "sparray"
    return (sp.csr_array if wants_array else sp.csr_matrix)(matrix)
