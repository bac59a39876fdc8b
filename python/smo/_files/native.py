"""smo's own model file: a ZIP of one JSON tree and raw arrays. Reading one runs no code."""

import json
import math
import zipfile
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, BinaryIO

import numpy as np
import scipy.sparse as sp

from smo._engine.model import CallableModel
from smo._files.records import CLASSES, ESTIMATORS, FITTED, field_names
from smo._incremental.store import Kept

VERSION = 1
MAGIC = b"PK\x03\x04"
_TREE = "model.json"
_NAMES = {cls: name for name, cls in CLASSES.items()}
_ARRAY_KINDS = "biufUSMm"


class NeedsArgumentError(ValueError):
    """The file is sound, but names something that only the caller can supply."""


def write(estimator: Any, file: BinaryIO) -> None:
    if type(estimator) not in _NAMES:
        raise ValueError(
            f"{type(estimator).__name__} is not one of smo's own classes, so loading "
            "could not rebuild it; use pickle."
        )
    encoder = _Encoder(estimator)
    tree = {"format": "smo", "version": VERSION, "estimator": encoder.encode(estimator)}
    with zipfile.ZipFile(file, "w") as archive:
        # A ZipInfo has a fixed date, so that equal models give equal files.
        archive.writestr(zipfile.ZipInfo(_TREE), json.dumps(tree, allow_nan=False))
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
        if tree["version"] != VERSION:
            raise NeedsArgumentError(
                f"It has format version {tree['version']}, and this smo reads version "
                f"{VERSION}; upgrade smo."
            )
        estimator = _Decoder(archive, supplied).decode(tree["estimator"])
    if type(estimator) not in ESTIMATORS.values():
        raise ValueError("it holds no estimator")
    return estimator


class _Encoder:
    def __init__(self, estimator: Any) -> None:
        self.arrays: list[Any] = []
        inner = estimator
        while deeper := vars(inner).get("estimator_") or vars(inner).get("best_estimator_"):
            inner = deeper
        learning, model = vars(inner).get("_learning_"), vars(inner).get("_model_")
        function = (
            model.function
            if isinstance(model, CallableModel)
            else getattr(learning, "kernel", None)
        )
        self._roles = {id(vars(estimator).get("scoring")): "scoring"}
        if callable(function) and type(function) not in _NAMES:
            self._roles[id(function)] = "kernel"
        self._roles[id(inner.kernel)] = "kernel"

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
        if callable(value):
            # Of the functions in a search's grid, only the winner is needed again.
            role = self._roles.get(id(value))
            return {"callable": role} if role else getattr(value, "__name__", type(value).__name__)
        return self._container(value)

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
        given = {name: getattr(value, name) for name in field_names(type(value))}
        if (
            not isinstance(given.get("cv"), Integral | list | tuple)
            and type(given.get("cv")) not in _NAMES
            and "cv" in given
        ):
            given["cv"] = (
                None  # A splitter of the caller's own; the fitted search no longer needs it.
            )
        record = {
            "class": _NAMES[type(value)],
            "fields": {k: self.encode(v) for k, v in given.items()},
        }
        if record["class"] in ESTIMATORS:
            state = vars(value)
            record["fitted"] = {
                key: self.encode(state[name]) for key, name in FITTED.items() if name in state
            }
        return record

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
    (Kept, "kept", Kept.contents),
]


class _Decoder:
    def __init__(self, archive: zipfile.ZipFile, supplied: Mapping[str, Any]) -> None:
        self._archive, self._supplied = archive, supplied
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
        value = CLASSES[node["class"]](
            **{name: self.decode(v) for name, v in node["fields"].items()}
        )
        if node["class"] in ESTIMATORS:
            value.__dict__.update(
                {FITTED[key]: self.decode(v) for key, v in node["fitted"].items()}
            )
        return value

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
    "kept": lambda parts: Kept.of(*parts),
}
