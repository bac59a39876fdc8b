"""smo predict"""

import csv
import io
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_regressor

import smo
from smo._auto.targets import has_target
from smo._command.data import about, for_model, read
from smo._files.atomic import replacing
from smo._files.tables import Frame
from smo._types import Floats, Labels


def run(options: Namespace) -> None:
    if (
        options.out
        and Path(options.out).exists()
        and any(map(Path(options.out).samefile, (options.data, options.model)))
    ):
        raise ValueError(f"{options.out}: the predictions would overwrite an input")
    model = smo.load(options.model)
    if options.probability and not hasattr(model, "predict_proba"):
        raise ValueError(
            f"{options.model}: it has no class probabilities; train a classifier with -b 1"
        )
    with about(options.data):
        data = read(options.data, options.header, model)
        X, y = for_model(data, model)
        probabilities = model.predict_proba(X) if options.probability else None
        predicted = (
            model.predict(X)
            if probabilities is None
            else model.classes_[probabilities.argmax(axis=1)]
        )

    text = (_as_table if isinstance(data, Frame) else _as_libsvm)(model, predicted, probabilities)
    if options.out is None:
        sys.stdout.write(text)
    else:
        with replacing(options.out) as file:
            file.write(text.encode())
    if y is not None and not options.quiet:
        known = has_target(y)
        print(
            _score(model, predicted[known], y[known]),
            file=sys.stdout if options.out else sys.stderr,
        )


def _as_libsvm(model: Any, predicted: Labels, probabilities: Floats | None) -> str:
    lines = [
        f"{value:.17g}" if isinstance(value, float) else str(value) for value in predicted.tolist()
    ]
    if probabilities is not None:
        lines = [
            " ".join([line, *(f"{p:g}" for p in row)])
            for line, row in zip(lines, probabilities.tolist(), strict=True)
        ]
        lines.insert(0, " ".join(["labels", *map(_cell, model.classes_.tolist())]))
    return "".join(f"{line}\n" for line in lines)


def _as_table(model: Any, predicted: Labels, probabilities: Floats | None) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    classes = [] if probabilities is None else model.classes_.tolist()
    writer.writerow(["prediction", *(f"P({_cell(label)})" for label in classes)])
    extras = [()] * len(predicted) if probabilities is None else probabilities.tolist()
    writer.writerows(
        [_cell(value), *row] for value, row in zip(predicted.tolist(), extras, strict=True)
    )
    return text.getvalue()


def _cell(value: Any) -> str:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    if isinstance(value, str):
        return f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
    return (
        str(int(value))
        if isinstance(value, float) and value.is_integer() and abs(value) < 1e15
        else str(value)
    )


def _score(model: Any, predicted: Labels, y: Labels) -> str:
    """In svm-predict's words."""
    if not is_regressor(model):
        right = int(np.sum(predicted == y))
        return f"Accuracy = {100 * right / max(1, len(y)):g}% ({right}/{len(y)}) (classification)"
    varies = len(y) > 1 and np.ptp(predicted) > 0 and np.ptp(y) > 0
    correlation = np.corrcoef(predicted, y)[0, 1] if varies else np.nan
    return (
        f"Mean squared error = {np.mean((predicted - y) ** 2):g} (regression)\n"
        f"Squared correlation coefficient = {correlation**2:g} (regression)"
    )
