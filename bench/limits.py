"""How near smo runs to the machine's limits, and how it scales. The default is all measurements."""

import os
import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, LinearSVC

import engine
import kkt
import smo
import workloads
from contenders import CONTENDERS
from measure import best_time, giving_up_after, in_own_process, peak_growth, print_table, run_chosen
from smo import _core
from smo._engine.training import engine_parameters
from workloads import named

#: Platt's problems, and the powers of the number of rows that his times grew by.
PLATT = [
    ("adult", {"kernel": "linear", "C": 0.05}, 1.9),
    ("adult", {"gamma": 0.05, "C": 1}, 2.1),
    ("web", {"kernel": "linear", "C": 1}, 1.6),
    ("web", {"gamma": 0.05, "C": 5}, 1.7),
]
#: Workloads of two classes, with gamma and C.
PRECOMPUTED = [
    ("adult", 0.05, 1),
    ("magic-large-c", 0.1, 1),
    ("usps-standard", 1 / 256, 10),
    ("glosses-binary", 1, 10),
]
MILLION = {"make": "clusters", "shape": {"rows": 1_000_000, "separation": 4.7}, "params": {}}
LIBLINEAR_SECONDS = 60
#: Unusual cases that take the short cuts which the usual workloads seldom do.
FOR_RARE_SHORT_CUTS = ["text-linear", "codrna-huge-c", "letter-linear-huge-c"]
#: A fit without a short cut is stopped at this many times the usual time.
GREATEST_RATIO = 10


def _fit(work: workloads.Workload, seconds: float = 1, **changes: Any) -> tuple[float, Any]:
    make = getattr(smo, work.estimator)
    return best_time(lambda: make(**{**work.params, **changes}).fit(work.X, work.y), seconds)


def _exponent(rows: list[int], seconds: list[float]) -> float:
    return float(np.polyfit(np.log(rows), np.log(seconds), 1)[0])


def floor(folder: Path) -> None:
    """A fit against the time of the tile for rows x support vectors kernel values."""
    rows = []
    for name in workloads.specifications(folder):
        work = named(folder, name)
        seconds, model = _fit(work, 0.5)
        least = engine.tile_seconds(model, work.X, work.y)
        rows.append([name, seconds, least, seconds / least])
    rows.append(["median", "", "", median(row[3] for row in rows)])
    print_table(["Workload", "Fit s", "Floor s", "Ratio"], rows)


def _engine_fit(
    work: workloads.Workload, forbidden: list[_core.ShortCut], max_time: float
) -> tuple[float, _core.Fit]:
    """Times the call that the estimator makes into the engine, with some short cuts forbidden."""

    def restricted(estimator: Any) -> _core.Parameters:
        parameters = engine_parameters(estimator)
        parameters.max_seconds = max_time
        for short_cut in forbidden:
            parameters.forbid(short_cut)
        return parameters

    calls = []

    def timed(*arguments: Any, fit_path: Any = _core.fit_path) -> Any:
        calls.append(best_time(lambda: fit_path(*arguments), 0.3))
        return calls[0][1]

    with (
        patch("smo._estimators.fit.engine_parameters", restricted),
        patch.object(_core, "fit_path", timed),
        warnings.catch_warnings(action="ignore"),
    ):
        getattr(smo, work.estimator)(**work.params).fit(work.X, work.y)
    ((seconds, (fit,)),) = calls
    assert not any(map(fit.took, forbidden))
    return seconds, fit


def short_cuts(folder: Path) -> None:
    """Fit times with each short cut forbidden in turn, in times those with all of them."""
    unusual = workloads.specifications(folder, unusual=True)
    specs = workloads.specifications(folder) | {name: unusual[name] for name in FOR_RARE_SHORT_CUTS}
    ratios: dict[str, dict[str, float]] = {name: {} for name in _core.ShortCut.__members__}
    for name, spec in specs.items():
        work = workloads.load(spec, folder)
        seconds, fit = _engine_fit(work, [], np.inf)
        for short_cut in filter(fit.took, _core.ShortCut.__members__.values()):
            without = _engine_fit(work, [short_cut], GREATEST_RATIO * seconds)[0]
            ratios[short_cut.name][name] = without / seconds
    rows = [
        [
            name,
            len(found),
            geometric_mean(found.values()),
            min(found.values()),
            f"{max(found.values()):.3g} ({max(found, key=found.get)})",
        ]
        for name, found in ratios.items()
        if found
    ]
    print_table(["Without", "Workloads that take it", "Geometric mean", "Least", "Greatest"], rows)


def cpp(folder: Path) -> None:
    """The same fit, and prediction of its rows, from Python and from C++."""
    rows = []
    for name in ("small", "adult", "codrna", "usps-poly"):
        work = named(folder, name)
        fit, model = _fit(work, 0.5)
        predict = best_time(lambda: model.predict(work.X), 0.5)[0]  # noqa: B023
        native_fit, native_predict = engine.call_seconds(model, work.X, work.y)
        rows.append([name, fit, native_fit, predict, native_predict])
    print_table(["Workload", "Fit s: Python", "C++", "Predict s: Python", "C++"], rows)


def _fit_times(folder: Path, instruction_set: str) -> list[float]:
    os.environ["SMO_ISA"] = instruction_set
    return [_fit(named(folder, name), 0.5)[0] for name in workloads.specifications(folder)]


def instruction_sets(folder: Path) -> None:
    """Fits on each instruction set that this processor has, in times the best one's."""
    *others, best = smo._core.supported_instruction_sets()[1:] or [smo.instruction_set()]
    least = np.array(in_own_process(_fit_times, folder, best))
    names, rows = list(workloads.specifications(folder)), []
    for other in others:
        ratios = in_own_process(_fit_times, folder, other) / least
        worst = f"{ratios.max():.3g} ({names[ratios.argmax()]})"
        rows.append([other, geometric_mean(ratios), float(ratios.min()), worst])
    print_table(["Instruction set", "Geometric mean", "Least", "Greatest"], rows)


def threads(folder: Path) -> None:
    """Speed-ups over one thread, and the serial share that they imply."""
    counts = [2**k for k in range(1, smo._core.available_threads().bit_length())] or [2]
    usual = workloads.specifications(folder)
    unusual = workloads.specifications(folder, unusual=True)
    specs = {
        **usual,
        "fashion, all rows": {**usual["fashion"], "rows": 60_000},
        "a million rows": MILLION,
        **{name: unusual[name] for name in ("text", "friedman-svr", "housing-huge-c")},
        "linear, a million rows": {
            "make": "plane",
            "shape": {"features": 50, "rows": 1_000_000},
            "params": {"kernel": "linear"},
        },
    }
    rows = []
    for name, spec in specs.items():
        work = workloads.load(spec, folder)
        one, *more = (_fit(work, 1.5, n_jobs=count)[0] for count in [1, *counts])
        # By Amdahl's law, from the most threads. It counts contention for memory as serial too.
        serial = (counts[-1] * more[-1] / one - 1) / (counts[-1] - 1)
        rows.append([name, one, *(one / seconds for seconds in more), f"{max(0, serial):.0%}"])
    print_table(
        ["Workload", "One thread s", *(f"{count} threads" for count in counts), "Serial share"],
        rows,
    )


def _peer_fit(spec: dict[str, Any], folder: Path, library: str) -> float:
    work, contender = workloads.load(spec, folder), CONTENDERS[library]
    make, X = contender.maker(work.estimator, work.params), contender.prepare(work.X)
    return best_time(lambda: make().fit(X, work.y), 1e-9)[0]


def precomputed(folder: Path) -> None:
    """Two classes on an RBF matrix of 6,000 rows, beside scikit-learn."""
    rows = []
    for name, gamma, c in PRECOMPUTED:
        work = named(folder, name, rows=6000)
        matrix = rbf_kernel(work.X, gamma=gamma)
        ours = smo.SVC(kernel="precomputed", C=c)
        theirs = SVC(kernel="precomputed", C=c, cache_size=2000)
        times = [best_time(partial(model.fit, matrix, work.y), 1)[0] for model in (ours, theirs)]
        rows.append([name, len(ours.support_), *times, times[1] / times[0]])
    print_table(["Data", "Vectors", "Fit s", "scikit-learn s", "Ratio"], rows)


def outputs(folder: Path) -> None:
    """Float64 outputs on wide data, beside NumPy's product of the rows and the support vectors."""
    rows = []
    for name, spec in workloads.specifications(folder).items():
        if spec.get("group") != "wide" or spec["params"].get("kernel") == "linear":
            continue
        work = workloads.load(spec, folder)
        model = _fit(work, 1e-9)[1]
        decide = getattr(model, "decision_function", model.predict)
        seconds = best_time(partial(decide, work.X_test), 1)[0]
        factors = (np.asarray(part, float) for part in (work.X_test, model.support_vectors_.T))
        product = best_time(partial(np.matmul, *factors), 1)[0]
        rows.append([name, seconds, product, seconds / product])
    print_table(["Workload", "Outputs s", "NumPy s", "Ratio"], rows)


def _large(spec: dict[str, Any], folder: Path) -> list[Any]:
    work = workloads.load(spec, folder)
    growth, (first, model) = peak_growth(lambda: _fit(work, 1e-9))
    return [len(work.y), len(model.support_), growth, min(first, _fit(work, 1e-9)[0])]


def large(folder: Path) -> None:
    """All of fashion, and generated rows of 10 features; the peak is beyond the input."""
    fashion = {**workloads.specifications(folder)["fashion"], "rows": 60_000}
    ours = in_own_process(_large, fashion, folder)
    theirs = in_own_process(_peer_fit, fashion, folder, "intelex-32")
    rows = [["fashion", *ours, theirs, theirs / ours[-1]]]
    for count, cache_size in [(250_000, 200), (1_000_000, 200), (1_000_000, 5)]:
        spec = {**MILLION, "shape": {**MILLION["shape"], "rows": count}}
        spec["params"] = {"cache_size": cache_size}
        name = f"generated, cache_size={cache_size}"
        rows.append([name, *in_own_process(_large, spec, folder), "", ""])
    print_table(["Data", "Rows", "Vectors", "Peak MB", "Fit s", "intelex-32 s", "Ratio"], rows)


def _liblinear(spec: dict[str, Any]) -> float:
    work = workloads.load(spec, None)
    model = LinearSVC(loss="hinge", tol=1e-3, max_iter=10**9)
    with giving_up_after(LIBLINEAR_SECONDS), warnings.catch_warnings(action="error"):
        return best_time(lambda: model.fit(work.X, work.y), 1e-9)[0]


def linear(folder: Path) -> None:
    """The linear kernel on generated rows, beside LIBLINEAR's hinge-loss solver at the same tol."""
    counts, rows = [62_500, 250_000, 1_000_000], []
    for name, make, shape in [
        ("dense, 50 features", "plane", {"features": 50}),
        ("sparse, 40 words of 100,000", "words", {"features": 100_000, "length": 40}),
    ]:
        times = []
        for count in counts:
            spec = {"make": make, "shape": {**shape, "rows": count}, "params": {"kernel": "linear"}}
            work = workloads.load(spec, None)
            seconds, model = _fit(work, 4)
            times.append(seconds)
        gap = kkt.gap(model, work.X, work.y)
        theirs = in_own_process(_liblinear, spec) or f"over {LIBLINEAR_SECONDS}"
        rows.append([name, *times, f"n^{_exponent(counts, times):.2f}", gap, theirs])
    sizes = [f"{count:,} rows" for count in counts]
    print_table(["Data", *sizes, "Growth", "KKT gap", "LIBLINEAR"], rows)


def growth(folder: Path) -> None:
    """Seconds for a sixteenth, a quarter and all of the rows of Platt's problems."""
    rows = []
    for name, params, exponent in PLATT:
        spec = {"data": name, "params": params}
        whole = len(workloads.load(spec, folder).y)
        counts = [whole // 16, whole // 4, whole]
        works = [workloads.load({**spec, "rows": count}, folder) for count in counts]
        row = [name, params.get("kernel", "rbf"), f"n^{exponent}"]
        for solver in ("auto", "platt"):
            times = [_fit(work, 0.4, solver=solver)[0] for work in works]
            row += [f"n^{_exponent(counts, times):.1f}", times[-1]]
        rows.append([*row, in_own_process(_peer_fit, spec, folder, "scikit-learn")])
    solvers = ['"auto"', "All rows s", '"platt"', "All rows s", "scikit-learn s"]
    print_table(["Data", "Kernel", "Platt's paper", *solvers], rows)


if __name__ == "__main__":
    of_one_fit = [floor, short_cuts, cpp, instruction_sets, threads, precomputed, outputs]
    run_chosen(__doc__, [*of_one_fit, large, linear, growth])
