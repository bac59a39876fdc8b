"""What a model remembers of the data file that it came from. Estimators only keep these notes.

``index_base`` is the index that LIBSVM's format gives to X's first column, and ``target_name`` is
the name and the place of a table's target column.
"""

from typing import Any

from smo._estimators.base import KernelMachine
from smo._state import require


def notes_of(estimator: Any) -> dict[str, Any]:
    return dict(getattr(estimator, "_file_notes_", {}))


def add_notes(estimator: Any, **notes: Any) -> None:
    """For a fitted estimator; the next ``fit`` drops them."""
    estimator._file_notes_ = notes_of(estimator) | notes
    if "index_base" in notes and isinstance(estimator, KernelMachine):
        estimator._any_width_ = True  # LIBSVM's files have no fixed number of features.


def check_notes(estimator: Any) -> None:
    require(isinstance(getattr(estimator, "_file_notes_", {}), dict), "notes")
    notes = notes_of(estimator)
    require(notes.get("index_base", 0) in (0, 1), "feature indices")
    if "target_name" in notes:
        name, place = notes["target_name"]
        is_sound = isinstance(name, str) and type(place) is int
        require(is_sound and 0 <= place <= estimator.n_features_in_, "target columns")
