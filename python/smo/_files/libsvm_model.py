"""LIBSVM's model files. Their layout and signs are the engine's own, but for rho = -intercept."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

import smo
from smo import kernels
from smo._engine.model import FeatureModel, Model, PrecomputedModel
from smo._estimators.base import KernelMachine
from smo._files import libsvm_data
from smo._files.notes import add_notes, notes_of
from smo._types import Floats

_ESTIMATORS = {
    "c_svc": "SVC",
    "nu_svc": "NuSVC",
    "one_class": "OneClassSVM",
    "epsilon_svr": "SVR",
    "nu_svr": "NuSVR",
}
#: LIBSVM's name for each kernel, with ours and the parameters that it has.
_KERNELS = {
    "linear": ("linear", kernels.Linear, []),
    "polynomial": ("poly", kernels.Polynomial, ["degree", "gamma", "coef0"]),
    "rbf": ("rbf", kernels.RBF, ["gamma"]),
    "sigmoid": ("sigmoid", kernels.Sigmoid, ["gamma", "coef0"]),
    "precomputed": ("precomputed", type(None), []),
}


class _Header:
    def __init__(self, lines: list[str]) -> None:
        self._words = {words[0]: words[1:] for words in map(str.split, lines) if words}

    def __contains__(self, key: str) -> bool:
        return key in self._words

    def words(self, key: str, count: int) -> list[str]:
        if len(self._words.get(key, ())) != count:
            raise ValueError(f"its {key!r} line is missing, or does not have {count} value(s)")
        return self._words[key]

    def numbers(self, key: str, count: int, dtype: type = np.float64) -> Any:
        return np.array(self.words(key, count), dtype)

    def choice(self, key: str, choices: Any) -> str:
        if (word := self.words(key, 1)[0]) not in choices:
            raise ValueError(f"its {key} {word!r} is unknown")
        return word


def read(text: str) -> Any:
    lines = text.splitlines()
    stripped = [line.strip() for line in lines]
    if "SV" not in stripped:
        raise ValueError("it ends before its support vectors")
    start = stripped.index("SV") + 1
    header = _Header(lines[:start])
    formulation = header.choice("svm_type", _ESTIMATORS)
    name, kernel_class, parameters = _KERNELS[header.choice("kernel_type", _KERNELS)]
    values = {
        p: header.numbers(p, 1, np.int64 if p == "degree" else np.float64).item()
        for p in parameters
    }
    estimator = getattr(smo, _ESTIMATORS[formulation])(kernel=name, **values)

    size = header.numbers("total_sv", 1, np.int64).item()
    found = sum(map(bool, stripped[start:]))
    if found != size or (size > 0 and not text.endswith("\n")):
        raise ValueError(
            f"it is cut short or padded: it should end after {size} whole support "
            f"vectors, and has {found} lines"
        )
    classes = header.numbers("nr_class", 1, np.int64).item() if is_classifier(estimator) else 1
    is_lone = is_classifier(estimator) and classes == 1  # Then it wins against an empty class.
    functions = max(1, classes * (classes - 1) // 2)
    parts: dict[str, Any] = {
        "formulation": formulation,
        "intercepts": np.ones(1) if is_lone else -header.numbers("rho", functions),
        "class_sizes": np.array([size]),
        "sigmoids": np.empty((0, 2)),
    }
    if is_classifier(estimator):
        estimator.classes_ = header.numbers("label", classes, np.int64)
        estimator.class_weight_ = np.ones(classes)
        parts["class_sizes"] = header.numbers("nr_sv", classes, np.int64)
        if is_lone:
            parts["class_sizes"] = np.r_[parts["class_sizes"], 0]
        elif "probA" in header or "probB" in header:
            estimator.probability = True
            parts["sigmoids"] = np.c_[
                header.numbers("probA", functions), header.numbers("probB", functions)
            ]
    parts["coefficients"], data = _support_vectors(lines, start, max(1, classes - 1))

    if name == "precomputed":
        if (
            data.X.nnz != size
            or data.X.indices.any()
            or (data.X.data % 1).any()
            or (data.X.data > 2**31).any()
        ):
            raise ValueError("each support vector of a precomputed kernel must be '0:serial'")
        support = data.X.data.astype(np.int64) - 1
        model: Model = PrecomputedModel(
            **parts, support=support, training_size=int(support.max(initial=0)) + 1
        )
        base, estimator.n_features_in_ = 1, int(support.max(initial=0)) + 1
    else:
        base = 0 if data.uses_zero else 1
        vectors = data.rows(base)
        model = FeatureModel(
            **parts, support=np.arange(size), kernel=kernel_class(**values), vectors=vectors
        )
        estimator.n_features_in_ = vectors.shape[1]
    if is_classifier(estimator) and not is_lone:
        model.check()
        order = np.argsort(estimator.classes_)
        estimator.classes_, model = estimator.classes_[order], model.reordered(order)
    if isinstance(model, FeatureModel):
        model = replace(model, support=np.arange(size))
    estimator._model_ = model
    add_notes(estimator, index_base=base, open_base=base == 1)
    return estimator


def _support_vectors(
    lines: list[str], start: int, count: int
) -> tuple[Floats, libsvm_data.Indexed]:
    """Each line is `count` coefficients, and then a row of data without its label."""
    coefficients, rows = [], []
    for number, line in enumerate(lines[start:], start + 1):
        words = line.split(None, count)
        rows.append(" ".join(["0", *words[count:]]) if words else "")
        if words:
            try:
                coefficients.append(np.array(words[:count], np.float64).reshape(count))
            except ValueError:
                raise ValueError(f"line {number}: expected {count} coefficient(s)") from None
    return np.array(coefficients).reshape(-1, count).T.copy(), libsvm_data.parse(rows, start + 1)


def text_of(estimator: Any) -> str:
    estimator = vars(estimator).get("best_estimator_", estimator)
    if not isinstance(estimator, KernelMachine):
        raise _unwritable("it has a preparation of the columns")
    model, order = estimator._model.as_voting, estimator._model.vote_order
    kernel = model.kernel if isinstance(model, FeatureModel) else None
    known = [
        (key, parameters) for key, (_, cls, parameters) in _KERNELS.items() if type(kernel) is cls
    ]
    if not known or not isinstance(model, FeatureModel | PrecomputedModel):
        raise _unwritable("its kernel is not one of LIBSVM's")
    key, parameters = known[0]
    header: dict[str, Any] = {"svm_type": model.formulation, "kernel_type": key}
    header |= {name: getattr(kernel, name) for name in parameters}
    header |= {
        "nr_class": max(2, len(model.class_sizes)),
        "total_sv": len(model.support),
        "rho": -model.intercepts,
    }
    if is_classifier(estimator):
        header["label"] = _whole_labels(estimator)[slice(None) if order is None else order]
        if len(model.sigmoids):
            header |= {"probA": model.sigmoids[:, 0], "probB": model.sigmoids[:, 1]}
        header["nr_sv"] = model.class_sizes
    lines = [
        " ".join([name, *map(str, np.ravel(value).tolist())]) for name, value in header.items()
    ]
    rows = _entries(model, notes_of(estimator).get("index_base", 1))
    vectors = (
        " ".join([*map(repr, b), row])
        for b, row in zip(model.coefficients.T.tolist(), rows, strict=True)
    )
    return "\n".join([*lines, "SV", *vectors, ""])


def _unwritable(reason: str) -> ValueError:
    return ValueError(
        f"This model cannot be written in LIBSVM's format: {reason}. Use smo's own format."
    )


def _whole_labels(estimator: Any) -> Any:
    labels = estimator.classes_
    if (
        labels.dtype.kind not in "biuf"
        or (labels % 1).any()
        or (np.abs(labels.astype(float)) >= 2**31).any()
    ):
        raise _unwritable("its labels are not 32-bit whole numbers")
    if len(labels) < 2 or (estimator.break_ties and len(labels) > 2):
        raise _unwritable(
            "it has one class" if len(labels) < 2 else "it breaks ties in its own way"
        )
    return labels.astype(np.int64)


def _entries(model: FeatureModel | PrecomputedModel, base: int) -> Iterator[str]:
    if isinstance(model, PrecomputedModel):
        yield from (f"0:{row + 1}" for row in model.support.tolist())
        return
    vectors = sp.csr_array(model.vectors)
    if vectors.indices.max(initial=0) >= 2**31 - 1:
        raise _unwritable("it has columns beyond 2^31")
    entries = [
        f"{j + base}:{v!r}"
        for j, v in zip(vectors.indices.tolist(), vectors.data.tolist(), strict=True)
    ]
    yield from (" ".join(entries[begin:end]) for begin, end in pairwise(vectors.indptr.tolist()))
