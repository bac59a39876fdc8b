"""The call that trains: its checks, its progress line and its warnings."""

from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from typing import Any, TypeVar

from dask.utils import parse_bytes
from distributed.system import MEMORY_LIMIT
from tqdm.auto import tqdm

from smo._device.rows import uses_torch
from smo._engine.training import warn_if_stopped
from smo._estimators.classifiers import SVC
from smo._estimators.regressors import SVR
from smo._validation.parameters import check_parameters
from smo.dask._driver import Driver, Round
from smo.dask._partitions import Partitions

_Estimator = TypeVar("_Estimator", SVC, SVR)


def fit(
    estimator: _Estimator,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    max_memory: int | str | None = None,
    callback: Callable[[Round], object] | None = None,
) -> _Estimator:
    """Fit an ``SVC`` or ``SVR`` to the optimum on all the rows, which stay where Dask has them.

    If this raises, the estimator stays as it was. With ``verbose=True`` on the estimator, a
    progress line shows the round and the violators left.

    Parameters
    ----------
    estimator : smo.SVC or smo.SVR
    X : Dask array or data frame of shape (n_samples, n_features)
        Blocks may be sparse. Every round computes them again, unless they are persisted.
    y, sample_weight : Dask arrays or series, or arrays in memory, of shape (n_samples,)
    max_memory : bytes, or text such as "4 GB", optional
        What the candidate rows may take in this process; by default half of the machine's memory.
    callback : callable, optional
        Gets a ``Round`` after each.

    Returns
    -------
    estimator
    """
    _check(estimator)
    limit = _bytes(max_memory)
    with (
        estimator._refitting() as twin,
        tqdm(
            desc=type(twin).__name__,
            bar_format="{desc} [{elapsed}{postfix}]",
            disable=not twin.verbose,
        ) as bar,
    ):
        driver = Driver(twin, Partitions(X, y, sample_weight), getattr(X, "columns", ()), limit)
        while not driver.is_done:
            done = driver.round()
            bar.set_postfix_str(
                f"round {done.number}: {done.violators:,} violators in {done.share:.1%} of the "
                f"rows, {done.support:,} support vectors"
            )
            if callback is not None:
                callback(done)
        driver.conclude()
    warn_if_stopped(driver.ending, estimator, resumes=False)
    estimator._review()
    return estimator


def _bytes(max_memory: Any) -> int:
    size = MEMORY_LIMIT // 2 if max_memory is None else max_memory
    with suppress(ValueError):
        size = parse_bytes(size) if isinstance(size, str) else size
    if not (isinstance(size, Real) and float(size) > 1):
        raise ValueError(
            f"max_memory must be a number of bytes or text such as '4 GB'; got {max_memory!r}."
        )
    return int(min(float(size), 2.0**62))


def _check(estimator: Any) -> None:
    if not isinstance(estimator, SVC | SVR):
        kind = type(estimator)
        raise TypeError(
            f"smo.dask.fit takes smo.SVC or smo.SVR; got {kind.__module__}.{kind.__name__}."
        )
    check_parameters(estimator)
    if uses_torch(estimator.device):
        raise ValueError("smo.dask.fit cannot use a PyTorch device; leave device at 'cpu'.")
    if estimator.kernel == "precomputed":
        raise ValueError("smo.dask.fit cannot use a precomputed kernel; pass it as a function.")
    if getattr(estimator, "quantile", None) is not None:
        raise ValueError(
            "smo.dask.fit cannot do quantiles, for which every row is a support vector."
        )
    if getattr(estimator, "probability", False):
        raise ValueError(
            "smo.dask.fit cannot do probability=True, whose folds need every row. Calibrate the "
            "fitted model on held-out rows, with CalibratedClassifierCV(FrozenEstimator(model))."
        )
