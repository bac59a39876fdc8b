"""What each parameter may be."""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np

from smo._validation.tensors import is_torch_device

KERNEL_NAMES = (
    "linear",
    "poly",
    "rbf",
    "sigmoid",
    "laplacian",
    "chi2",
    "intersection",
    "precomputed",
)
_SEARCHED_KERNELS = ("linear", "rbf", "laplacian", "poly")

_Rule = tuple[str, Callable[[Any], bool]]


def _is_real(value: Any) -> bool:
    return type(value) is float or isinstance(value, Real)


def _is_whole(value: Any) -> bool:
    return type(value) is int or isinstance(value, Integral)


def _is_one_of(value: Any, *choices: str) -> bool:
    return isinstance(value, str) and value in choices


def _is_quantile(value: Any) -> bool:
    is_list = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)
    shares = list(value) if is_list else [value]
    return (
        len(shares) > 0
        and all(map(_is_real, shares))
        and all(low < high for low, high in pairwise([0, *shares, 1]))
    )


_FLAG: _Rule = ("True or False", lambda v: isinstance(v, bool | np.bool_))
_POSITIVE: _Rule = ("a positive, finite number", lambda v: _is_real(v) and 0 < v < math.inf)

_RULES: dict[str, _Rule] = {
    "C": ("a positive number", lambda v: _is_real(v) and v > 0),
    "nu": ("a number in (0, 1]", lambda v: _is_real(v) and 0 < v <= 1),
    "epsilon": ("a finite number, at least 0", lambda v: _is_real(v) and 0 <= v < math.inf),
    "quantile": (
        "None, a number in (0, 1) or a rising list of such numbers",
        lambda v: v is None or _is_quantile(v),
    ),
    "kernel": (
        f"one of {', '.join(map(repr, KERNEL_NAMES))}, a kernel from smo.kernels, or a callable",
        lambda v: _is_one_of(v, *KERNEL_NAMES) or (callable(v) and not isinstance(v, type)),
    ),
    "degree": ("a whole number, at least 0", lambda v: _is_whole(v) and 0 <= v < 2**31),
    "gamma": (
        "'scale', 'auto' or a finite number, at least 0",
        lambda v: _is_one_of(v, "scale", "auto") or (_is_real(v) and 0 <= v < math.inf),
    ),
    "coef0": ("a finite number", lambda v: _is_real(v) and math.isfinite(v)),
    "factor": _POSITIVE,
    "tol": _POSITIVE,
    "cache_size": _POSITIVE,
    "shrinking": _FLAG,
    "probability": _FLAG,
    "break_ties": _FLAG,
    "tune": ("True, False or None", lambda v: v is None or _FLAG[1](v)),
    "incremental": _FLAG,
    "kernels": (
        f"None or a list of some of {', '.join(map(repr, _SEARCHED_KERNELS))}",
        lambda v: (
            v is None
            or (
                isinstance(v, list | tuple)
                and len(v) > 0
                and all(_is_one_of(k, *_SEARCHED_KERNELS) for k in v)
            )
        ),
    ),
    "search_rows": ("a whole number, at least 10", lambda v: _is_whole(v) and v >= 10),
    "warm_start": _FLAG,
    "device": (
        "'cpu', the name of a PyTorch device such as 'cuda', or a torch.device",
        lambda v: isinstance(v, str) or is_torch_device(v),
    ),
    "verbose": ("True, False or a whole number", lambda v: _is_whole(v) or _FLAG[1](v)),
    "max_iter": ("-1 (no limit) or a whole number, at least 0", lambda v: _is_whole(v) and v >= -1),
    "max_time": (
        "None or a positive number of seconds",
        lambda v: v is None or (_is_real(v) and v > 0),
    ),
    "n_jobs": (
        "None or a whole number other than 0",
        lambda v: v is None or (_is_whole(v) and v != 0),
    ),
    "max_samples": (
        "None or a whole number, at least 1",
        lambda v: v is None or (_is_whole(v) and v > 0),
    ),
    "strategy": ("'resume' or 'merge'", lambda v: _is_one_of(v, "resume", "merge")),
    "solver": ("'auto' or 'platt'", lambda v: _is_one_of(v, "auto", "platt")),
    "decision_function_shape": ("'ovr' or 'ovo'", lambda v: _is_one_of(v, "ovr", "ovo")),
    "class_weight": (
        "None, 'balanced' or a dict",
        lambda v: v is None or _is_one_of(v, "balanced") or isinstance(v, Mapping),
    ),
    "random_state": (
        "None, a whole number in [0, 2**32) or a numpy.random.RandomState",
        lambda v: (
            v is None or isinstance(v, np.random.RandomState) or (_is_whole(v) and 0 <= v < 2**32)
        ),
    ),
}


def check_parameter(name: str, value: Any) -> None:
    description, holds = _RULES[name]
    if not holds(value):
        raise ValueError(f"The {name!r} parameter must be {description}; got {value!r}.")


def check_parameters(owner: object) -> None:
    """Check every attribute that is named like a parameter."""
    for name, value in vars(owner).items():
        if name in _RULES:
            check_parameter(name, value)
