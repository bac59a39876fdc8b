"""How every estimator keeps its fitted state: changed wholly or not at all, saved, and pickled."""

import copy
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator

from smo._state import VERSION, State, migrate, require, version_1
from smo._threads import lock_of
from smo._types import Same
from smo._validation.parameters import check_parameters

#: Fitted attributes by name. A plain value has None. Any other has a ``to_state`` method, and here
#: the function that rebuilds it from the result. In a state the names have no outer underscores.
Stored: TypeAlias = dict[str, Callable[[State], Any] | None]


class StatefulEstimator(BaseEstimator):
    """A change works on a twin and then takes its attributes in one step, so readers need no lock.

    Each public subclass sets ``__module__`` to "smo", so that its pickles name nothing private.
    """

    #: Each class lists its own, and inherits the rest. Other attributes may be a subclass's: a fit
    #: leaves them alone, and pickle keeps them.
    _stored: ClassVar[Stored] = dict.fromkeys(
        ["n_features_in_", "feature_names_in_", "_file_notes_"]
    )
    #: What ``smo._files`` and the command remember of the data file that the model came from.
    _file_notes_: dict[str, Any]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        listed = (vars(base).get("_stored", {}) for base in reversed(cls.__mro__))
        cls._stored = {name: build for stored in listed for name, build in stored.items()}
        _wrap_own_pickling(cls)

    def set_params(self: Same, **params: Any) -> Same:
        """Set parameters, after any update that another thread is making."""
        with lock_of(self):  # Or that update would bring the old ones back.
            super().set_params(**params)  # type: ignore[misc]
        return self

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write the fitted estimator to a file that ``smo.load`` opens.

        The old file, if any, stays whole until the new one is complete. ``format="libsvm"`` writes
        a file for ``svm-predict`` and C++, and ``format="onnx"`` one for any ONNX runtime; or they
        say why this model has none. The default is "onnx" for a name that ends in ``.onnx``, and
        otherwise "smo".
        """
        from smo._files.models import save  # It needs every estimator, and they need this module.

        save(self, path, format)

    @property
    def index_base_(self) -> int:
        """For a model that comes from a file in LIBSVM's format: the index of X's first column."""
        if (base := getattr(self, "_file_notes_", {}).get("index_base")) is None:
            raise AttributeError("index_base_ is only available for models from LIBSVM's files")
        return int(base)

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments, unchanged, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    # Changing.

    def _twin(self, *, afresh: bool = True) -> Self:
        """An estimator with the same attributes; if `afresh`, without the fitted ones."""
        twin = object.__new__(type(self))
        twin.__dict__ = attributes = vars(self).copy()
        if afresh:
            for name in self._stored.keys() & attributes.keys():
                del attributes[name]
        return twin

    def _snapshot(self) -> Self:
        """For reading several attributes that a change on another thread must not come between."""
        snapshot = object.__new__(type(self))
        snapshot.__dict__ = self.__dict__
        return snapshot

    @contextmanager
    def _refitting(self, *, afresh: bool = True) -> Iterator[Self]:
        """A twin, whose state becomes this estimator's only if nothing is raised.

        A change that builds on the present state must hold ``lock_of(self)`` around this.
        """
        twin = self._twin(afresh=afresh)
        yield twin
        self.__dict__ = twin.__dict__

    def _for_workers(self) -> Self:
        """A twin that only predicts, on one thread."""
        twin = self._twin(afresh=False)
        inner = {k: v for k, v in vars(twin).items() if isinstance(v, StatefulEstimator)}
        twin.__dict__.update({name: part._for_workers() for name, part in inner.items()}, n_jobs=1)
        return twin

    # Giving and taking the state.

    def _give_state(self) -> tuple[dict[str, Any], State]:
        """The attributes that are not fitted, and the fitted state, which no update will change."""
        with lock_of(self):
            attributes, state = vars(self).copy(), {}
            for name, build in self._stored.items():
                if name in attributes:
                    value = attributes.pop(name)
                    value = copy.copy(value) if isinstance(value, StatefulEstimator) else value
                    state[name.strip("_")] = value if build is None else value.to_state()
        return attributes, state

    def _take_state(self, state: State) -> None:
        """Set the fitted attributes from a state of the present version."""
        names = {name.strip("_"): name for name in self._stored}
        for key, value in state.items():
            build = self._stored[names[key]]
            self.__dict__[names[key]] = value if build is None else build(value)

    def _check_state(self) -> None:
        """Raise unless the parts of a loaded estimator fit together, so that it fails at once."""
        check_parameters(self)
        own = vars(self)
        width = own.get("n_features_in_", 0)
        require(type(width) is int and 0 <= width < 2**63, "features")
        for name in ("feature_names_in_", "classes_"):
            labels = own.get(name, np.empty(0))
            require(isinstance(labels, np.ndarray) and labels.ndim == 1, "names")
            require(len(set(labels.tolist())) == len(labels), "names")

    def __getstate__(self) -> dict[str, Any]:
        attributes, state = self._give_state()
        return {**attributes, "_smo_version": VERSION, "_smo_state": state}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        attributes = dict(pickled)
        public = next(base for base in type(self).__mro__ if base.__module__ == "smo")
        if "_smo_version" in attributes:
            version, state = attributes.pop("_smo_version"), attributes.pop("_smo_state")
        elif any(hasattr(attributes.get(name), "to_state") for name in self._stored):
            version, state = VERSION, {}  # They are taken already: see `_wrap_own_pickling`.
        else:
            version, state = 1, version_1.take_state(attributes, public.__name__)
        migrate(attributes, state, version)
        if version < VERSION:  # Parameters that are newer than the pickle get their defaults.
            for name, parameter in inspect.signature(public).parameters.items():
                attributes.setdefault(name, parameter.default)
        self.__dict__.update(attributes)
        self._take_state(state)


def _wrap_own_pickling(cls: Any) -> None:
    """A user's ``__getstate__`` and ``__setstate__`` often deal in ``__dict__`` and skip ours.

    So ours also run outside them: they give and get attributes, and the pickle holds a state.
    """
    give, take = cls.__getstate__, cls.__setstate__

    def __getstate__(self: StatefulEstimator) -> Any:
        with lock_of(self):
            given = give(self)
            if not isinstance(given, dict) or "_smo_version" in given:
                return given
            holder = object.__new__(type(self))
            holder.__dict__ = given
            return StatefulEstimator.__getstate__(holder)

    def __setstate__(self: StatefulEstimator, pickled: Any) -> None:
        if isinstance(pickled, dict):
            holder = object.__new__(type(self))
            StatefulEstimator.__setstate__(holder, pickled)
            pickled = vars(holder)
        take(self, pickled)

    if give is not StatefulEstimator.__getstate__:
        cls.__getstate__ = __getstate__
    if take is not StatefulEstimator.__setstate__:
        cls.__setstate__ = __setstate__
