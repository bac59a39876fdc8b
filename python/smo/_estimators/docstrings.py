"""The descriptions of parameters and attributes, written once for all estimators."""

import inspect
import re
from collections.abc import Callable
from typing import TypeVar

_PARAMETERS = """
C : float
    The cost of a margin error. ``inf`` asks for a hard margin.
nu : float
    In (0, 1]. The most margin errors, and the fewest support vectors, as shares of the samples.
epsilon : float
    Errors up to this size cost nothing.
quantile : float, rising list of floats or None
    Predict this quantile of the target, or a column for each. ``epsilon`` then has no effect.
kernel : str, kernel object or callable
    'linear', 'poly', 'rbf', 'sigmoid', 'laplacian', 'chi2', 'intersection', 'precomputed', an
    object from ``smo.kernels``, or a function ``k(A, B)`` that returns an array of shape
    (len(A), len(B)).
degree : int
    Of the 'poly' kernel.
gamma : float, 'scale' or 'auto'
    Of a kernel given by name. 'auto' is 1 / n_features; 'scale' divides that by the variance of
    X, or for 'laplacian' and 'chi2' by its standard deviation.
coef0 : float
    The constant in the 'poly' and 'sigmoid' kernels.
shrinking : bool
    Set aside samples that have settled. It changes the time, not the optimum.
probability : bool
    Calibrate ``predict_proba`` on out-of-fold scores during ``fit``.
tol : float
    The greatest KKT gap of a converged fit, in float64.
cache_size : float
    Megabytes for kernel rows, shared by all threads.
class_weight : dict, 'balanced' or None
    Multiplies the weights of each class's samples.
verbose : bool
    Show a progress bar.
max_iter : int
    The most pair steps for each pair of classes; -1 for no limit.
decision_function_shape : 'ovr' or 'ovo'
    One column for each class, or for each pair.
break_ties : bool
    Break tied votes by the decision values, and not by the order of the classes.
random_state : int, RandomState or None
    Chooses the folds for ``probability``; None acts as 0.
solver : 'auto' or 'platt'
    The block solver, or SMO as Platt published it.
n_jobs : int or None
    Threads; None for all available cores. The model does not depend on it.
max_time : float or None
    Seconds after which the solver, or the search, stops with the best that it has.
strategy : 'resume' or 'merge'
    How to take in samples that violate the present model. Both reach the same optimum.
max_samples : int or None
    Keep only this many of the newest samples, and forget the rest.
param_grid : dict, list of dicts or None
    The candidates, in ``GridSearchCV``'s form. None searches the ``kernels`` over ranges taken
    from the data.
kernels : list of str or None
    Some of 'linear', 'rbf', 'laplacian' and 'poly'; None means all. LIBSVM lacks the Laplacian.
cv : int, splitter, iterable or None
    As in scikit-learn; None means 5 folds.
scoring : str, scorer or None
    As in scikit-learn; None means accuracy under any ``class_weight``, or R^2 for regression.
warm_start : bool
    Start from the last fit, if that had the same shapes of X and y and the same classes.
device : str or torch.device
    'cpu' is the engine alone. 'cuda', 'cuda:1', 'mps' or any ``torch.device`` computes kernel
    values there, through PyTorch. A fitted model is saved and pickled with 'cpu'.
"""
_ENTRIES = {
    name: entry for name, *entry in re.findall(r"^(\w+) : (.*)((?:\n .*)+)", _PARAMETERS, re.M)
}

_ATTRIBUTES = """
kkt_gap_ : float
    How far the model is from optimal: the greatest KKT gap of its problems, in float64.
objective_ : float
    The dual objective that was minimised, summed over pairs of classes.
fit_status_ : int
    0 if the gap is within ``tol``, and otherwise 1.
support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, n_iter_, n_features_in_
    As in scikit-learn.
"""

_Class = TypeVar("_Class", bound=type)


def documented(example: str, attributes: str = _ATTRIBUTES) -> Callable[[_Class], _Class]:
    """Complete an estimator's docstring with its parameters, its attributes and an example."""

    def complete(cls: _Class) -> _Class:
        lines = [inspect.cleandoc(cls.__doc__ or ""), "", "Parameters", "----------"]
        for name, parameter in inspect.signature(cls).parameters.items():
            kind, meaning = _ENTRIES[name]
            lines.append(f"{name} : {kind}, default={parameter.default!r}{meaning}")
        cls.__doc__ = "\n".join(
            [
                *lines,
                "",
                "Attributes",
                "----------" + attributes,
                "Examples",
                "--------",
                inspect.cleandoc(example),
            ]
        )
        return cls

    return complete
