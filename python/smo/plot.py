"""Pictures of models, searches and fits. Needs matplotlib: ``pip install smo-svm[plot]``.

Each function draws on the given axes, or on a new figure's, and returns them.
"""

import warnings
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.utils.validation import check_is_fitted

from smo._auto.targets import targets_and_weights
from smo._tables.labels import classes_of, label_text
from smo._tables.readings import Reading
from smo._types import Data
from smo._validation.inputs import rows_of

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.colors import ListedColormap
except ImportError as error:
    raise ImportError(
        "smo.plot needs matplotlib, which the extra smo-svm[plot] installs."
    ) from error

__all__ = [
    "confusion_matrix",
    "convergence",
    "decision_surface",
    "importances",
    "residuals",
    "search_scores",
]

_RESOLUTION = 300
_MOST_CLASSES_WITH_COUNTS = 20


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _literal(value: Any) -> str:
    """Matplotlib would read text between dollar signs as a formula."""
    return str(value).replace("$", r"\$")


def decision_surface(model: Any, X: Data, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw a model of two features: its regions and margins, the samples, and its support vectors.

    Samples are coloured by ``y``, or by the prediction without it. Those that are support vectors
    get a ring, so a picture of test data has none. The model may also be a search or a pipeline.
    """
    points = rows_of(X, finite=True)
    if points.shape[1] != 2:
        raise ValueError(f"A decision surface needs 2 features; X has {points.shape[1]}.")
    points = points if isinstance(points, np.ndarray) else points.toarray()
    border = 0.08 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    sides = np.linspace(points.min(axis=0) - border, points.max(axis=0) + border, _RESOLUTION)
    xs, ys = np.meshgrid(*sides.T)
    grid: Data = np.c_[xs.ravel(), ys.ravel()]
    names = list(getattr(X, "columns", ()))
    if names:
        grid = type(X)(dict(zip(names, grid.T, strict=True)))
    if (predicted := model.predict(grid)).size != xs.size:
        raise ValueError("A decision surface needs a model of one target, quantile or tag.")
    predicted = predicted.reshape(xs.shape)
    y = np.asarray(model.predict(X) if y is None else y)

    ax = _axes(ax)
    if is_regressor(model):
        filled = ax.contourf(xs, ys, predicted, levels=20, alpha=0.6)
        ax.scatter(
            points[:, 0],
            points[:, 1],
            c=y,
            vmin=min(filled.levels),
            vmax=max(filled.levels),
            s=16,
            edgecolors="white",
            linewidths=0.4,
        )
        ax.figure.colorbar(filled, ax=ax, label="prediction")
    else:
        classes = np.union1d(y, predicted)
        colours = plt.get_cmap("tab10")(np.arange(len(classes)) % 10)
        levels = np.arange(len(classes) + 1) - 0.5
        regions = np.searchsorted(classes, predicted)
        ax.contourf(xs, ys, regions, levels=levels, cmap=ListedColormap(colours), alpha=0.15)
        for label, colour in zip(classes, colours, strict=True):
            ax.scatter(
                points[y == label, 0],
                points[y == label, 1],
                color=colour,
                s=14,
                label=_literal(label),
            )
        if (scores := model.decision_function(grid)).ndim == 1:
            margins = [-1, 0, 1] if hasattr(model, "classes_") else [0]
            styles = ["--" if level else "-" for level in margins]
            ax.contour(
                xs,
                ys,
                scores.reshape(xs.shape),
                levels=margins,
                colors="0.2",
                linestyles=styles,
                linewidths=1,
            )
    if (ringed := _is_support_vector(model, X)).any():
        ax.scatter(
            points[ringed, 0],
            points[ringed, 1],
            s=70,
            facecolors="none",
            edgecolors="0.2",
            linewidths=0.7,
            label="support vector",
        )
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="small", loc="upper right")
    if names:
        ax.set(xlabel=_literal(names[0]), ylabel=_literal(names[1]))
    return ax


def _is_support_vector(model: Any, X: Data) -> Any:
    if hasattr(model, "steps"):
        return _is_support_vector(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    if hasattr(model, "preparation_"):
        return _is_support_vector(model.estimator_, model.preparation_.transform(X))
    if hasattr(model, "best_estimator_"):
        return _is_support_vector(model.best_estimator_, X)
    vectors, rows = (
        M if isinstance(M, np.ndarray) else M.toarray()
        for M in (model.support_vectors_, rows_of(X))
    )
    known = set(map(tuple, vectors.tolist()))
    return np.array([tuple(row) in known for row in rows.tolist()])


def search_scores(search: Any, x: str = "gamma", y: str = "C", *, ax: Axes | None = None) -> Axes:
    """Draw a search's mean scores as a heat map over two parameters, and star the best shown.

    It shows the candidates whose other parameters are those of the best one that has both.
    """
    check_is_fitted(search)
    results = getattr(getattr(search, "search_", search), "cv_results_", None)
    if results is None:
        raise ValueError("This model was fitted without a search.")
    scored = [
        (s, p)
        for s, p in zip(results["mean_test_score"], results["params"], strict=True)
        if all(isinstance(p.get(name), str | Real) for name in (x, y))
    ]
    if not scored:
        raise ValueError(f"No candidate has both {x!r} and {y!r}.")
    best = max(scored, key=lambda pair: np.nan_to_num(pair[0], nan=-np.inf))[1]
    others = {name: value for name, value in best.items() if name not in (x, y)}
    scored = [(s, p) for s, p in scored if p == {**others, x: p[x], y: p[y]}]
    columns, rows = (
        sorted({p[name] for _, p in scored}, key=lambda v: (isinstance(v, str), v))
        for name in (x, y)
    )
    table = np.full((len(rows), len(columns)), np.nan)
    for score, params in scored:
        table[rows.index(params[y]), columns.index(params[x])] = score

    ax = _axes(ax)
    # The colours are spent on the better scores, which differ least.
    image = ax.imshow(table, origin="lower", aspect="auto", vmin=float(np.nanpercentile(table, 20)))
    ax.figure.colorbar(image, ax=ax, label="cross-validated score", extend="min")
    ax.scatter(columns.index(best[x]), rows.index(best[y]), marker="*", s=150, color="crimson")
    for set_ticks, values in ((ax.set_xticks, columns), (ax.set_yticks, rows)):
        set_ticks(range(len(values)), [v if isinstance(v, str) else f"{v:.4g}" for v in values])
    ax.tick_params(axis="x", labelrotation=45)
    ax.set(xlabel=x, ylabel=y, title=_literal(", ".join(f"{k}={v}" for k, v in others.items())))
    return ax


def convergence(estimator: Any, X: Data, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the KKT gap against pair steps, from copies of the estimator stopped along the way."""
    if not hasattr(estimator, "max_iter"):
        raise ValueError("A convergence plot needs SVC, NuSVC, SVR, NuSVR or OneClassSVM.")
    model = clone(estimator).set_params(warm_start=False, verbose=False)
    total = max(1, int(np.max(model.fit(X, y).n_iter_)))
    steps = np.unique(np.linspace(0, total, 25).astype(int))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        gaps = [model.set_params(max_iter=int(limit)).fit(X, y).kkt_gap_ for limit in steps]
    ax = _axes(ax)
    ax.semilogy(steps, np.maximum(gaps, model.tol / 100), marker=".")
    ax.axhline(model.tol, color="0.4", linestyle="--", linewidth=1, label="tol")
    ax.set(xlabel="pair steps", ylabel="KKT gap")
    ax.legend()
    return ax


def importances(model: Any, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """Draw the ``top`` columns that matter most to a model of ``smo.train``."""
    shares = model.feature_importances_
    names = getattr(model, "feature_names_in_", range(len(shares)))
    order = np.argsort(-shares, kind="stable")[:top][::-1]
    ax = _axes(ax)
    ax.barh(range(len(order)), shares[order], tick_label=[_literal(names[k]) for k in order])
    ax.set(xlabel="share of the movement when shuffled")
    return ax


def confusion_matrix(model: Any, X: Data, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw how often each class is taken for each. Without ``y``, X has the target column."""
    if not is_classifier(model):
        raise ValueError("A confusion matrix needs a classifier; for a regressor, draw residuals.")
    predicted, column = _predictions_and_targets(model, X, y)
    found = classes_of(column, model.classes_)
    chosen, present = found.known[np.searchsorted(model.classes_, predicted)], found.numbers >= 0
    counts = np.zeros((len(found.labels),) * 2, int)
    np.add.at(counts, (found.numbers[present], chosen[present]), 1)
    names = [_literal(label_text(label)) for label in found.labels.tolist()]
    ax = _axes(ax)
    ConfusionMatrixDisplay(counts, display_labels=names).plot(
        ax=ax, cmap="Blues", include_values=len(names) <= _MOST_CLASSES_WITH_COUNTS
    )
    return ax


def residuals(model: Any, X: Data, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw each row's error against its prediction. Without ``y``, X has the target column."""
    if not is_regressor(model):
        raise ValueError("Residuals need a regressor; for a classifier, draw a confusion matrix.")
    predicted, column = _predictions_and_targets(model, X, y)
    errors = Reading(*getattr(model, "_target_reading_", [None])).values(column) - predicted
    ax = _axes(ax)
    ax.scatter(predicted[~np.isnan(errors)], errors[~np.isnan(errors)], s=10, alpha=0.5)
    ax.axhline(0, color="0.4", linestyle="--", linewidth=1)
    ax.set(xlabel="prediction", ylabel="target - prediction")
    return ax


def _predictions_and_targets(model: Any, X: Data, y: Any) -> tuple[Any, Any]:
    if hasattr(model, "preparation_"):
        X, y = model._with_targets(X, y)
    predicted = model.predict(X)
    return predicted, targets_and_weights(y, None, len(predicted))[0]
