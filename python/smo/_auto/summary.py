"""A few lines on what a table model read, guessed and chose, and how well it does."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from html import escape
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_outlier_detector, is_regressor

from smo._auto.columns import Role
from smo._auto.importances import affordable_rows, importances_of
from smo._auto.preparation import TablePreparation
from smo._auto.scores import score_lines
from smo._tables.categories import category_numbers
from smo._tables.labels import label_text, lookalikes
from smo._tables.readings import Reading
from smo._tables.table import Table, counted, listed
from smo.kernels import Sum

_ROLES: dict[Role, str] = {
    "category": "Encoded text columns",
    "text": "Read as free text",
    "identifier": "Left out identifier columns",
    "constant": "Left out constant columns",
    "ignored": "Ignored columns",
    "group": "Kept apart in the folds",
    "key": "Key for forgetting",
}
#: Every guess is shown, unless the table is very wide.
_MOST_GUESSES = 50
_MOST_IMPORTANT, _LEAST_IMPORTANCE = 8, 0.005
_LOW_RECALL = 0.2


def summary_of(model: Any, with_importances: bool = True) -> str:
    lines = [*_on_rows(model), *_on_columns(model), *_on_the_model(model)]
    if with_importances and (shares := _important(model)):
        shown = [f"{listed([name])} {share:.0%}" for name, share in shares]
        lines.append(f"Columns that matter: {', '.join(shown)}")
    return "\n".join(lines)


def summary_html(model: Any) -> str:
    title, *lines = map(escape, summary_of(model, with_importances=False).split("\n"))
    body = "\n".join(lines)
    bar = '<div style="background:#1f77b4;height:0.8em;width:{:.2f}em"></div>'
    rows = "".join(
        f"<tr><td>{escape(listed([name]))}</td><td>{share:.0%}</td>"
        f"<td>{bar.format(20 * share)}</td></tr>"
        for name, share in _important(model)
    )
    table = rows and f"<table><caption>Columns that matter</caption>{rows}</table>"
    # The classes keep MathJax from taking a user's dollar signs for formulas.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><b>{title}</b>'
        f'<pre style="white-space:pre-wrap">{body}</pre>{table}</div>'
    )


def surprises_in(model: Any, table: Table) -> Iterator[str]:
    """The cells of new rows that the model can make no use of, unlike those that it trained on."""
    if not isinstance(preparation := getattr(model, "preparation_", None), TablePreparation):
        return
    columns = model._schema().match(table)[0]
    missing = {
        name: np.isnan(reading.values(columns[name]))
        for place, (name, reading) in enumerate(preparation.readings.items())
        if (place, "missing") not in preparation.derived
    }
    unseen = {
        name: category_numbers(columns[name], preparation.vocabularies[name].keys) < 0
        for name in preparation.named("category")
    }
    for title, found in [
        ("Took the median for missing cells", missing),
        ("Met new categories", unseen),
    ]:
        if counts := [f"{name} ({cells.sum():,})" for name, cells in found.items() if cells.any()]:
            yield f"{title}: {listed(counts, _MOST_GUESSES)}"


def _important(model: Any) -> list[tuple[Hashable, float]]:
    if not affordable_rows(model):
        return []
    names, shares = _as_known(model, model.preparation_.roles), importances_of(model)
    order = np.argsort(-shares, kind="stable")[:_MOST_IMPORTANT]
    return [(names[k], shares[k]) for k in order if shares[k] >= _LEAST_IMPORTANCE]


def _on_rows(model: Any) -> Iterator[str]:
    (used, given), inner = model.rows_, model.estimator_
    kept = len(inner.sample_ids_) if hasattr(inner, "sample_ids_") else used
    what = "regression" if is_regressor(model) else "anomalies"
    what = f"{len(model.classes_)} classes" if is_classifier(model) else what
    yield f"{type(inner).__name__} on {kept:,} rows, {what}"
    yield from model._notes_
    if used < given:
        yield f"Left out {counted(given - used, 'row')} without a target"
    if kept < used:
        yield f"Forgot {counted(used - kept, 'row')}"


def _on_columns(model: Any) -> Iterator[str]:
    readings: dict[Hashable, Reading] = {}
    if model._target_ is not None:
        yield f"Target: {listed(model._target_[:1])}"
    if isinstance(preparation := model.preparation_, TablePreparation):
        readings |= preparation.readings
    if is_regressor(model):
        readings[model._target_[0] if model._target_ else "y"] = Reading(*model._target_reading_)
    elif is_classifier(model) and (alike := lookalikes(model.classes_)):
        yield f"Kept apart labels that look alike: {listed(list(map(repr, alike)))}"
    groups = defaultdict(list)
    for name, reading in readings.items():
        groups[str(reading)].append(name)
    for how, names in groups.items():
        if how:
            yield f"Read as {how}: {listed(names, _MOST_GUESSES)}"
    for role, title in _ROLES.items() if isinstance(preparation, TablePreparation) else ():
        if names := preparation.named(role):
            yield f"{title}: {listed(_as_known(model, names), _MOST_GUESSES)}"
    if names := preparation.with_wild_cells():
        yield f"Limited wild cells: {listed(_as_known(model, names), _MOST_GUESSES)}"


def _as_known(model: Any, names: Iterable[Any]) -> list[Hashable]:
    """The columns of a file in LIBSVM's format go by their indices there."""
    base = getattr(model, "index_base_", 0)
    return [name + base if base else name for name in names]


def _on_the_model(model: Any) -> Iterator[str]:
    inner = model.estimator_
    if not inner.__sklearn_is_fitted__():
        return
    # A detector's inner nu is not the user's.
    size = {} if is_outlier_detector(model) else {"C": inner.C}
    chosen = {"kernel": inner.kernel, **size, **getattr(model, "best_params_", {})}
    is_learned = getattr(model.preparation_, "curves", None) is not None
    if is_learned and isinstance(inner.kernel, Sum):
        chosen |= {
            "kernel": "laplacian + linear for the text",
            "gamma": inner.kernel.left.kernel.gamma,
        }
    shown = ", ".join(
        f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={' '.join(str(v).split())}"
        for k, v in chosen.items()
    )
    learned = " on learned columns" if is_learned else ""
    yield f"Model: {shown}{learned}; {len(inner.support_):,} support vectors"
    if is_outlier_detector(model):
        yield f"Calls the most unusual {model._share:.3g} of its first rows anomalies; nu sets that"
    else:
        yield from _on_the_scores(model)


def _on_the_scores(model: Any) -> Iterator[str]:
    scores, results = model.scores_, model._results_
    if results is not None or scores is not None:
        rows = "" if scores is None else f" on {scores['rows']:,} held-out rows"
        weighted = ", weighted by class" if (model.params or {}).get("class_weight") else ""
        tried = "it" if results is None else counted(len(results[0]["params"]), "candidate")
        yield f"Judged {tried}{rows}{weighted}"
    if model.scoring is not None or (scores is None and results is not None):
        name = model.scoring if isinstance(model.scoring, str) else "score"
        yield f"Cross-validated {name}: {model.best_score_:.4f}"
    if scores is None:
        return
    yield from score_lines(scores, "Cross-validated")
    missed = [c for c, found in scores.get("classes", {}).items() if found["recall"] < _LOW_RECALL]
    if missed and model.scoring is None and not (model.params or {}).get("class_weight"):
        yield (
            f"Seldom predicts {listed(list(map(label_text, missed)))}. To find more, rank by the "
            "probabilities, or weight the classes, or give a scoring such as balanced_accuracy"
        )
