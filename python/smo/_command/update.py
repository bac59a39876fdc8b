"""smo update"""

import sys
from argparse import Namespace

from sklearn.base import is_classifier, is_outlier_detector

import smo
from smo._command.data import about, for_model, read, whole_labels
from smo._files.libsvm_data import Indexed
from smo._files.lock import locked


def run(options: Namespace) -> None:
    with locked(options.model):  # From loading to saving, or a second update's rows would be lost.
        _update(options)


def _update(options: Namespace) -> None:
    model = smo.load(options.model)
    if not hasattr(model, "partial_fit"):
        raise ValueError(
            f"{options.model}: it keeps no rows to update; train it with --incremental"
        )
    learner = getattr(model, "estimator_", model)
    with about(options.data):
        data = read(options.data, options.header, model)
        if isinstance(data, Indexed) and is_classifier(model):
            whole_labels(data)
        X, y = for_model(data, model)
        if y is None and not is_outlier_detector(model):
            raise ValueError("it lacks the target column")
        learner.verbose = sys.stderr.isatty() and not options.quiet
        model.partial_fit(X, y)
    model.save(options.model)
    if not options.quiet:
        update = learner.last_update_
        print(
            f"Screened {update.screened:,} rows, of which {update.violated:,} violated the model; "
            f"{update.support_gained:,} became support vectors and "
            f"{update.support_lost:,} ceased to be"
        )
