"""smo's own model file: a ZIP of one JSON tree and raw arrays. Reading one runs no code.

``docs/files.md`` gives the format. What is in an estimator's state is the estimator's business.
"""

import inspect
import json
import math
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, BinaryIO

import numpy as np
import scipy.sparse as sp
from sklearn import model_selection

import smo
from smo import kernels
from smo._estimators.stateful import StatefulEstimator
from smo._state import VERSION, check_version, migrate, version_1

MAGIC = b"PK\x03\x04"
_TREE = "model.json"
_SPLITTERS = [
    "KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold", "ShuffleSplit",
    "StratifiedShuffleSplit", "GroupShuffleSplit", "TimeSeriesSplit", "LeaveOneOut",
    "LeaveOneGroupOut",
]  # fmt: skip
#: All that a file can name. Each is rebuilt by calling it with its parameters as keywords.
_CLASSES: dict[str, Any] = {
    **{name: getattr(smo, name) for name in smo.__all__ if name[0].isupper()},
    **{name: getattr(kernels, name) for name in kernels.__all__ if name != "Kernel"},
    **{name: getattr(model_selection, name) for name in _SPLITTERS},
}
_NAMES = {cls: name for name, cls in _CLASSES.items()}
_ARRAY_KINDS = "biufUSMm"


class NeedsArgumentError(ValueError):
    """The file is sound, but names something that only the caller can supply."""


def write(estimator: Any, file: BinaryIO) -> None:
    if type(estimator) not in _NAMES:
        raise ValueError(
            f"{type(estimator).__name__} is not one of smo's own classes, so loading "
            "could not rebuild it; use pickle."
        )
    encoder = _Encoder(getattr(estimator, "scoring", None))
    tree = {"format": "smo", "version": VERSION, "estimator": encoder.encode(estimator)}
    text = json.dumps(tree, allow_nan=False, default=encoder.function)
    with zipfile.ZipFile(file, "w") as archive:
        # A ZipInfo has a fixed date, so that equal models give equal files.
        archive.writestr(zipfile.ZipInfo(_TREE), text)
        for number, array in enumerate(encoder.arrays):
            with archive.open(zipfile.ZipInfo(f"arrays/{number}"), "w", force_zip64=True) as member:
                member.write(array.reshape(-1).view(np.uint8).data)


def read(file: BinaryIO, supplied: Mapping[str, Any]) -> Any:
    size = file.seek(0, 2)
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        # Stored members that fit in the file cannot unpack to more memory than the file's size.
        if (
            any(m.compress_type != zipfile.ZIP_STORED for m in members)
            or sum(m.file_size for m in members) > size
        ):
            raise ValueError("its members are compressed, or claim more bytes than it has")
        tree = json.loads(archive.read(_TREE))
        if tree["format"] != "smo":
            raise ValueError("it is not an smo model")
        check_version(tree["version"])
        estimator = _Decoder(archive, tree["version"], supplied).decode(tree["estimator"])
    if not isinstance(estimator, StatefulEstimator):
        raise ValueError("it holds no estimator")
    return estimator


@dataclass
class _Function:
    """Holds a callable's place until the whole tree has shown whether the model uses it."""

    value: Any


class _Encoder:
    def __init__(self, scoring: Any) -> None:
        self.arrays: list[Any] = []
        self._roles = {id(scoring): "scoring"}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) in _NAMES:
            return self._record(value)
        if isinstance(value, np.ndarray):
            return self._array(value)
        if sp.issparse(value):
            matrix = value.tocsr()
            return {
                "csr": self.encode([matrix.data, matrix.indices, matrix.indptr, list(matrix.shape)])
            }
        return _Function(value) if callable(value) else self._container(value)

    def function(self, found: "_Function") -> Any:
        """Of the functions in a search's grid, only the winner is needed again."""
        role = self._roles.get(id(found.value))
        name = getattr(found.value, "__name__", type(found.value).__name__)
        return {"callable": role} if role else name

    def _container(self, value: Any) -> Any:
        if isinstance(value, list | range):
            return [self.encode(item) for item in value]
        if isinstance(value, Mapping):
            return {"dict": [[self.encode(k), self.encode(v)] for k, v in value.items()]}
        for kind, tag, parts in _SEQUENCES:
            if isinstance(value, kind):
                return {tag: self.encode(list(parts(value)))}
        raise ValueError(
            f"A model file cannot hold a {type(value).__name__}; use pickle for this model."
        )

    def _record(self, value: Any) -> Any:
        is_estimator = isinstance(value, StatefulEstimator)
        attributes, state = value._give_state() if is_estimator else (vars(value), {})
        given = {name: attributes[name] for name in inspect.signature(type(value)).parameters}
        cv = given.get("cv", 0)
        if not isinstance(cv, Integral | list | tuple) and type(cv) not in _NAMES:
            given["cv"] = None  # The caller's own splitter, which a fitted search no longer needs.
        record = {"class": _NAMES[type(value)], "fields": self._each(given)}
        if is_estimator:
            # A function is in use if it is the "kernel" of an estimator or of a part of its state.
            for holder in (given, *state.values()):
                if isinstance(holder, dict) and "kernel" in holder:
                    self._roles[id(holder["kernel"])] = "kernel"
            record["fitted"] = self._each(state)
        return record

    def _each(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in values.items()}

    def _array(self, array: Any) -> Any:
        if np.ma.isMaskedArray(array):
            return {"masked": self.encode([array.data, np.ma.getmaskarray(array)])}
        if array.dtype.kind not in _ARRAY_KINDS:
            return {"objects": [self.encode(array.ravel().tolist()), list(array.shape)]}
        array = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
        self.arrays.append(array)
        return {"array": [len(self.arrays) - 1, array.dtype.str, list(array.shape)]}


_SEQUENCES: list[tuple[Any, str, Callable[[Any], Any]]] = [
    (tuple, "tuple", tuple),
    (set | frozenset, "set", tuple),
    (bytes, "bytes", tuple),
    (slice, "slice", lambda value: (value.start, value.stop, value.step)),
    (np.random.RandomState, "random_state", lambda value: value.get_state()),
]


class _Decoder:
    def __init__(self, archive: zipfile.ZipFile, version: int, supplied: Mapping[str, Any]) -> None:
        self._archive, self._version, self._supplied = archive, version, supplied
        self._used: set[int] = set()

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "class" in node:
            return self._record(node)
        ((tag, content),) = node.items()
        if tag == "array":
            return self._array(*content)
        if tag == "callable":
            return self._callable(content)
        return _BUILDERS[tag](self.decode(content))

    def _record(self, node: dict[str, Any]) -> Any:
        name, given = node["class"], self._each(node["fields"])
        if self._version == 1 and name in version_1.RECORDS:
            return {"class": name, **given}
        if not issubclass(_CLASSES[name], StatefulEstimator):
            return _CLASSES[name](**given)
        state = self._each(node["fitted"])
        migrate(given, state, self._version)
        estimator = _CLASSES[name](**given)
        estimator._take_state(state)
        return estimator

    def _each(self, nodes: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(node) for name, node in nodes.items()}

    def _array(self, number: int, type_name: str, shape: list[int]) -> Any:
        dtype = np.dtype(str(type_name))
        name = f"arrays/{number}"
        size = math.prod(map(int, shape)) * dtype.itemsize
        if (
            dtype.kind not in _ARRAY_KINDS
            or number in self._used
            or self._archive.getinfo(name).file_size != size
        ):
            raise ValueError(f"{name} does not match its description")
        self._used.add(number)
        return (
            np.frombuffer(self._archive.read(name), dtype)
            .reshape(shape)
            .astype(dtype.newbyteorder("="))
        )

    def _callable(self, role: str) -> Any:
        if not callable(self._supplied[role]):
            raise NeedsArgumentError(
                f"Its {role} is a Python callable, which a file cannot hold; hand it over "
                f"again with smo.load(path, {role}=...)."
            )
        return self._supplied[role]


def _csr(parts: list[Any]) -> Any:
    values, indices, starts, shape = parts
    if (
        len(starts) != shape[0] + 1
        or "f" + indices.dtype.kind + starts.dtype.kind != values.dtype.kind + "ii"
    ):
        raise ValueError("a sparse matrix does not match its description")
    # SciPy's own check passes over the row starts when the last of them is not positive.
    if starts[0] != 0 or starts[-1] != len(values) or (starts[1:] < starts[:-1]).any():
        raise ValueError("a sparse matrix has row starts out of order")
    matrix = sp.csr_array((values, indices, starts), shape=tuple(shape))
    matrix.check_format(full_check=True)
    return matrix


def _random_state(state: list[Any]) -> np.random.RandomState:
    if not 0 <= state[2] <= len(state[1]):
        raise ValueError("a random state is out of range")
    generator = np.random.RandomState(0)
    generator.set_state(tuple(state))
    return generator


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "tuple": tuple,
    "set": set,
    "bytes": lambda numbers: bytes(iter(numbers)),
    "dict": dict,
    "slice": lambda parts: slice(*parts),
    "objects": lambda parts: np.fromiter(parts[0], object, len(parts[0])).reshape(parts[1]),
    "masked": lambda parts: np.ma.masked_array(*parts),
    "csr": _csr,
    "random_state": _random_state,
    "kept": list,  # In version 1.
}
