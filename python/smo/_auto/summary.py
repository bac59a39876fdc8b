"""A few lines on what a table model read, guessed and chose."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

from sklearn.base import is_classifier

from smo._auto.columns import Role
from smo._auto.preparation import TablePreparation
from smo._tables.labels import lookalikes
from smo._tables.readings import Reading
from smo._tables.table import counted, listed

_ROLES: dict[Role, str] = {
    "category": "Encoded text",
    "identifier": "Left out identifier",
    "constant": "Left out constant",
    "ignored": "Ignored",
}


def summary_of(model: Any) -> str:
    return "\n".join([*_on_rows(model), *_on_columns(model), *_on_the_model(model)])


def _on_rows(model: Any) -> Iterator[str]:
    used, given = model.rows_
    what = f"{len(model.classes_)} classes" if is_classifier(model) else "regression"
    yield f"{type(model.estimator_).__name__} on {used:,} rows, {what}"
    yield from model._notes_
    if used < given:
        yield f"Left out {counted(given - used, 'row')} without a target"


def _on_columns(model: Any) -> Iterator[str]:
    readings: dict[Hashable, Reading] = {}
    if model._target_ is not None:
        yield f"Target: {listed(model._target_[:1])}"
    if isinstance(preparation := model.preparation_, TablePreparation):
        readings |= preparation.readings
    if not is_classifier(model):
        readings[model._target_[0] if model._target_ else "y"] = Reading(*model._target_reading_)
    elif alike := lookalikes(model.classes_):
        yield f"Kept apart labels that look alike: {listed(list(map(repr, alike)))}"
    groups = defaultdict(list)
    for name, reading in readings.items():
        groups[str(reading)].append(name)
    yield from (f"Read as {how}: {listed(names)}" for how, names in groups.items() if how)
    for role, verb in _ROLES.items() if isinstance(preparation, TablePreparation) else ():
        if names := preparation.named(role):
            yield f"{verb} columns: {listed(names)}"


def _on_the_model(model: Any) -> Iterator[str]:
    inner, search = model.estimator_, model.search_
    chosen = {"kernel": inner.kernel, "C": inner.C, **model.best_params_}
    shown = ", ".join(
        f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in chosen.items()
    )
    yield f"Model: {shown}; {len(inner.support_):,} support vectors"
    if search is not None:
        yield (
            f"Cross-validated {'accuracy' if is_classifier(model) else 'R^2'}: "
            f"{model.best_score_:.4f}, the best of {len(search.cv_results_['params'])} candidates "
            f"on {search.best_estimator_.shape_fit_[0]:,} rows"
        )
