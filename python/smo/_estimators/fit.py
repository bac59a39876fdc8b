"""Estimators that are fitted on all of their data at once."""

from typing import Any, ClassVar, Self

import numpy as np

from smo import _core
from smo._device.rows import placed_rows, uses_torch
from smo._engine.model import Model, indexable, require_device_kernel
from smo._engine.training import (
    Ending,
    Targets,
    engine_parameters,
    record,
    settled_kernel,
    takes_objects,
    training_kernel,
    warn_if_stopped,
)
from smo._estimators.base import KernelMachine
from smo._estimators.placed import PlacedEstimator
from smo._estimators.stateful import Stored
from smo._threads import fit_runner
from smo._types import Data, Floats, Same
from smo._validation.inputs import NO_WEIGHTS, checked_rows, checked_weights, count_samples, rows_of
from smo._validation.parameters import check_parameters


class BatchMachine(KernelMachine, PlacedEstimator):
    """Keeps only its support vectors."""

    _stored: ClassVar[Stored] = {"shape_fit_": None}
    tol: float
    cache_size: float
    verbose: bool
    warm_start: bool

    def fit(self: Same, X: Data, y: Any = None, sample_weight: Any = None) -> Same:
        """Fit the model. If this raises, the estimator stays as it was.

        Parameters
        ----------
        X : array, tensor, sparse matrix or data frame of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel values between the samples. With a callable
            kernel, any sequence that it understands.
        y : array of shape (n_samples,) or (n_samples, n_outputs)
            Labels or values; or a column for each target, or one of 0 and 1 for each tag.
            One-class estimators ignore it.
        sample_weight : array of shape (n_samples,), optional
            A weight counts as repetition of its sample, and 0 as absence.

        Returns
        -------
        self
        """
        check_parameters(self)
        with self._refitting() as twin:
            ending = twin._fit(X, y, sample_weight, earlier=self)
        warn_if_stopped(ending, self)
        self._review()
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse &= not uses_torch(self.device)
        return tags

    def _meeting(self, X: Data) -> tuple[Model, Data]:
        if not uses_torch(self.device):
            return super()._meeting(X)
        model = self._model
        require_device_kernel(getattr(model, "kernel", "precomputed"))
        if self._any_width_:
            model, X = model.stretched(rows_of(X))
            return model, placed_rows(self, X.toarray(), reset=None)
        return model, placed_rows(self, X, reset=False)

    def _read_targets(self, y: Any, count: int, weights: Floats) -> Targets:
        """Check y, and set the fitted attributes that depend on it alone."""
        return Targets(NO_WEIGHTS)

    def _review(self) -> None:
        """Warn of a model that is optimal but unlikely to be what was wanted."""

    def _fit(self, X: Data, y: Any, sample_weight: Any, earlier: Self) -> Ending:
        if uses_torch(self.device):
            require_device_kernel(self.kernel)  # Before X is taken for rows of features.
            X = placed_rows(self, X, reset=True)
        elif takes_objects(self.kernel):
            X = indexable(X)
        else:
            X = checked_rows(self, X, reset=True, precomputed=self.kernel == "precomputed")
        count = count_samples(X)
        self.shape_fit_ = tuple(getattr(X, "shape", (count,)))
        weights = checked_weights(sample_weight, count)
        targets = self._read_targets(y, count, weights)

        with fit_runner(self.n_jobs, self.verbose, type(self).__name__, self.tol) as run:
            training = training_kernel(settled_kernel(self, X, weights, run), X)
            parameters = engine_parameters(self)
            task = targets.task(parameters, weights, run)
            start = earlier._model.expansion if self._can_resume(earlier, parameters) else None
            (result,) = _core.fit_path(training.samples, training.kernel, task, start, [1])

        self._model_ = training.model_of(result.expansion)
        return record(self, result)

    def _can_resume(self, earlier: Self, parameters: _core.Parameters) -> bool:
        return (
            self.warm_start
            and earlier.__sklearn_is_fitted__()
            and earlier.shape_fit_ == self.shape_fit_
            and earlier.n_outputs_ == max(parameters.columns, len(parameters.quantiles))
            and np.array_equal(getattr(earlier, "classes_", ()), getattr(self, "classes_", ()))
        )
