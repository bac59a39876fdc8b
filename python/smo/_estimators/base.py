"""What every estimator with a fitted model shares: its attributes, and checked samples."""

import copy
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.exceptions import NotFittedError

from smo import _core, kernels
from smo._engine.model import DECISIONS, CallableModel, FeatureModel, Model, PrecomputedModel
from smo._estimators.stateful import StatefulEstimator, Stored
from smo._state import require
from smo._threads import runner
from smo._types import Data, Floats, Rows
from smo._validation.inputs import checked_rows, rows_of


class KernelMachine(StatefulEstimator):
    """Fitted attributes are read from one immutable model, and converted to scikit-learn's form."""

    _formulation: ClassVar[_core.Formulation]
    _takes_columns: ClassVar[bool] = False  #: Of targets, or of tags.
    _stored: ClassVar[Stored] = {
        "_model_": Model.from_state,
        **dict.fromkeys(["fit_status_", "kkt_gap_", "objective_", "n_iter_", "_any_width_"]),
    }
    _model_: Model
    #: Whether X may have any number of features, the absent ones being zero.
    _any_width_ = False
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

    def _check_state(self) -> None:
        super()._check_state()
        if not self.__sklearn_is_fitted__():
            return
        model = self._model_
        require(model.formulation == self._formulation.name, "kinds of model")
        model.check()
        require(self._takes_columns or model.columns == 1, "intercepts")
        if isinstance(model, FeatureModel):
            width = model.vectors.shape[1]
            require(width == self.n_features_in_, "support vectors")
            require(len(getattr(self, "feature_names_in_", ())) in (0, width), "feature names")

    @property
    def _model(self) -> Model:
        model: Model | None = self.__dict__.get("_model_")
        if model is None:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. "
                "Call 'fit' with appropriate arguments before using this estimator."
            )
        return model

    def _meeting(self, X: Data) -> tuple[Model, Data]:
        """The model and checked samples that fit each other."""
        model = self._model
        # An exact test, since isinstance on an abstract class shows in a one-row prediction.
        kind = type(model)
        if kind is CallableModel:
            return model, X
        if self._any_width_:
            return model.stretched(rows_of(X, finite=kind is PrecomputedModel))
        return model, checked_rows(self, X, reset=False, precomputed=kind is PrecomputedModel)

    def _decide(self, X: Data, output: _core.Output = DECISIONS) -> Floats:
        model, samples = self._meeting(X)
        return model.decide(samples, runner(self.n_jobs), output)

    @property
    def _sign(self) -> int:
        """With two classes scikit-learn is positive for the second, and we for the first."""
        return -1 if len(self._model.class_sizes) == 2 or self._model.has_tags else 1

    @property
    def _has_sparse_vectors(self) -> bool:
        return isinstance(self._model, FeatureModel) and sp.issparse(self._model.vectors)

    @property
    def n_outputs_(self) -> int:
        """How many targets, quantiles or tags are predicted."""
        return self._model.columns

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
