"""smo demo: trains on scikit-learn's bundled digits, beside scikit-learn."""

from argparse import Namespace
from time import perf_counter

from sklearn import svm  # Only to race against.
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import smo


def run(options: Namespace) -> None:
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    print(
        f"{len(X)} digits to learn from and {len(X_test)} to read, with {smo.instruction_set()}\n"
    )
    print(f"{'':14}{'accuracy':>10}{'fit ms':>10}{'predict ms':>12}")
    for name, library in [("smo", smo), ("scikit-learn", svm)]:
        library.SVC().fit(X[:50], y[:50])  # So that neither is timed while it loads.
        start = perf_counter()
        model = library.SVC(C=10).fit(X, y)
        fitted = perf_counter()
        accuracy = (model.predict(X_test) == y_test).mean()
        predicted = perf_counter()
        milliseconds = f"{(fitted - start) * 1e3:10.1f}{(predicted - fitted) * 1e3:12.1f}"
        print(f"{name:14}{accuracy:10.4f}{milliseconds}")
