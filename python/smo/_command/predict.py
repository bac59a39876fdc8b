"""smo predict"""

import csv
import io
import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

import smo
from smo._auto.summary import surprises_in
from smo._command.data import indexed_for, options_of, read, table_for
from smo._command.outputs import check_predictions_path
from smo._command.scores import measures, outcomes, report
from smo._files.atomic import replacing
from smo._tables.labels import label_text
from smo._tables.sources import about, column_of
from smo._tables.table import Table, counted
from smo._types import Floats, Labels

#: What a spreadsheet would run. A signed number and a lone sign are no formulas.
_FORMULA = re.compile(r"[=@\t\r]|[-+](?!$|[\d.,]+$)")


def run(options: Namespace) -> None:
    model = smo.load(options.model)
    quantile = getattr(vars(model).get("best_estimator_", model), "quantile_", 0)
    if getattr(model, "n_outputs_", 1) > 1 or np.ndim(quantile):
        raise ValueError(
            f"{options.model}: it has several targets, quantiles or tags; predict with it in Python"
        )
    if options.probability and not hasattr(model, "predict_proba"):
        raise ValueError(
            f"{options.model}: it has no class probabilities; train a classifier with -b 1"
        )
    with about(options.data):
        data = read(options.data, options_of(options), model)
    if options.out:
        labels = None if isinstance(data, Table) else set(map(str, getattr(model, "classes_", ())))
        check_predictions_path(Path(options.out), [options.data, options.model], labels)
    with about(options.data):
        X, y = table_for(data, model) if isinstance(data, Table) else indexed_for(data, model)
        if options.probability:
            classes, probabilities = _probabilities(model, X)
            # As in svm-predict the likeliest class wins, unless the model has its own threshold.
            has_threshold = getattr(model, "scoring", None) and hasattr(model, "preparation_")
            predicted = model.predict(X) if has_threshold else classes[probabilities.argmax(axis=1)]
        else:
            classes, probabilities, predicted = None, None, model.predict(X)
        scores = []
        if y is not None and not options.quiet:
            scores = _scores(outcomes(model, predicted, column_of(y)), len(predicted))
            scores += report(model, X, predicted, column_of(y)) if isinstance(data, Table) else ()
        if not isinstance(data, Table):
            text = _as_libsvm(predicted, classes, probabilities)
        elif isinstance(model, smo.AutoOutlierDetector):
            text = _as_table(predicted, ["score"], model.decision_function(X)[:, None])
        else:
            names = [] if classes is None else [f"P({_cell(label)})" for label in classes.tolist()]
            text = _as_table(predicted, names, probabilities)

    if options.out is None:
        sys.stdout.write(text)
    else:
        with replacing(options.out) as file:
            file.write(text.encode())
    if isinstance(data, Table) and not options.quiet:
        print(*data.source.notes, *surprises_in(model, data), sep="\n", file=sys.stderr)
    if scores:
        print(*scores, sep="\n", file=sys.stdout if options.out else sys.stderr)


def _probabilities(model: Any, X: Any) -> tuple[Any, Floats]:
    """The classes and their probabilities, in the order of a LIBSVM model's file."""
    order = getattr(getattr(model, "_model_", None), "vote_order", None)
    order = slice(None) if order is None else order
    return model.classes_[order], model.predict_proba(X)[:, order]


def _as_libsvm(predicted: Labels, classes: Any, probabilities: Floats | None) -> str:
    lines = [
        f"{value:.17g}" if isinstance(value, float) else str(value) for value in predicted.tolist()
    ]
    if probabilities is not None:
        lines = [
            " ".join([line, *(f"{p:g}" for p in row)])
            for line, row in zip(lines, probabilities.tolist(), strict=True)
        ]
        lines.insert(0, " ".join(["labels", *map(_cell, classes.tolist())]))
    return "".join(f"{line}\n" for line in lines)


def _as_table(predicted: Labels, names: list[str], columns: Floats | None) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["prediction", *names])
    extras = [()] * len(predicted) if columns is None else columns.tolist()
    writer.writerows(
        [_cell(value), *row] for value, row in zip(predicted.tolist(), extras, strict=True)
    )
    return text.getvalue()


def _cell(value: Any) -> str:
    """An apostrophe keeps text that starts like a formula text."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else label_text(value)


def _scores(found: Floats, rows: int) -> list[str]:
    ending = "regression" if found.ndim == 2 else f"{found.sum():.0f}/{len(found)}) (classification"
    lines = [f"{name} = {value} ({ending})" for name, value in measures(found).items()]
    if len(found) < rows:
        lines.append(
            f"Predicted but did not score {counted(rows - len(found), 'row')} without a target"
        )
    return lines
