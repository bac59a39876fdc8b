"""How good predictions are, beside the best that can be done without looking at the rows.

Scores are a dict of plain values, as ``scores_`` shows them.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from smo._tables.labels import label_text
from smo._tables.table import counted, listed
from smo._types import Floats, Integers, Labels

Scores: TypeAlias = dict[str, Any]
#: Of more classes than this, those with the lowest recall are shown.
_MOST_SHOWN = 30


def class_scores(
    labels: Labels, truth: Integers, predicted: Integers, weights: Floats, ranks: Floats | None
) -> Scores:
    """`truth` and `predicted` are places in `labels`. `ranks` rise with the second of two."""
    sizes, chosen, right = (
        np.bincount(numbers, each, len(labels))
        for numbers, each in [
            (truth, weights),
            (predicted, weights),
            (truth, weights * (truth == predicted)),
        ]
    )
    scores = {
        "rows": len(truth),
        "accuracy": float(right.sum() / sizes.sum()),
        "baseline": float(sizes.max() / sizes.sum()),
    }
    if ranks is not None and len(labels) == 2 and sizes.all():
        scores["auc"] = auc_of(truth, ranks, weights)
    with np.errstate(invalid="ignore"):
        parts = np.bincount(truth, None, len(labels)), right / sizes, right / chosen
    each = zip(labels.tolist(), *(part.tolist() for part in parts), strict=True)
    classes = {label: {"rows": n, "recall": r, "precision": p} for label, n, r, p in each}
    return {**scores, "classes": classes}


def auc_of(truth: Integers, ranks: Floats, weights: Floats) -> float:
    """A search asks for dozens, and scikit-learn's checks take longer than a small fit."""
    places = np.unique(ranks, return_inverse=True)[1]
    first, second = (np.bincount(places, weights * (truth == k)) for k in (0, 1))
    pairs = first.sum() * second.sum()
    return float(second @ (first.cumsum() - first / 2) / pairs) if pairs else 0.5


def r2_of(truth: Floats, predicted: Floats, weights: Floats) -> float:
    """As scikit-learn's, whose checks would take longer than a small candidate's fits."""
    gaps = np.array([truth - predicted, truth - np.average(truth, weights=weights)])
    # Squares must stay within the range of floats.
    error, spread = (gaps / (np.abs(gaps[1]).max() or 1)) ** 2 @ weights
    return float(1 - error / spread if spread else error == 0)


def value_scores(truth: Floats, predicted: Floats, weights: Floats) -> Scores:
    unit = np.abs(truth).max() or 1.0  # Sums must stay within the range of floats.
    truth, predicted = truth / unit, predicted / unit
    mean = np.average(truth, weights=weights)
    errors = np.average(np.abs([truth - predicted, truth - mean]), axis=1, weights=weights) * unit
    return {
        "rows": len(truth),
        "r2": r2_of(truth, predicted, weights) if len(truth) > 1 else np.nan,
        "mean_error": float(errors[0]),
        "baseline": float(errors[1]),
    }


def score_lines(scores: Scores, title: str) -> Iterator[str]:
    """`title` goes before the name of the main score."""
    if "r2" in scores:
        yield (
            f"{title} R^2: {scores['r2']:.4f}; mean error {scores['mean_error']:.4g}, against "
            f"{scores['baseline']:.4g} for always the mean"
        )
        return
    auc = f"; AUC {scores['auc']:.4f}" if "auc" in scores else ""
    yield (
        f"{title} accuracy: {scores['accuracy']:.4f}, against {scores['baseline']:.4f} for always "
        f"the commonest class{auc}"
    )
    classes = scores["classes"]
    worst = set(sorted(classes, key=lambda c: np.nan_to_num(classes[c]["recall"]))[:_MOST_SHOWN])
    names = {label: listed([label_text(label)]) for label in classes if label in worst}
    width = max(map(len, names.values()), default=0)
    for label, name in names.items():
        recall, precision = (f"{classes[label][part]:.3f}" for part in ("recall", "precision"))
        figures = f"recall {recall}, precision {precision}".replace("nan", "  -  ")
        yield f"  {name:<{width}}  {figures}, {counted(classes[label]['rows'], 'row')}"
    if len(names) < len(classes):
        yield f"  and {len(classes) - len(names):,} more classes, whose recall is no lower"
