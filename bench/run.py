"""Fit and predict every workload with smo and its peers, each in a process of its own."""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from sklearn.metrics import r2_score
from tqdm import tqdm

import chart
import kkt
import workloads
from contenders import CONTENDERS
from measure import best_time, giving_up_after, in_own_process, machine, peak_growth, print_table

Result = dict[str, Any]

UNUSUAL_PATIENCE = 10


def trial(
    spec: dict[str, Any], folder: Path | None, name: str, limit: float, brief: bool
) -> Result | None:
    """A brief trial repeats less, and does not check a peer's gap."""
    repeat = 0.5 if brief else 2
    contender = CONTENDERS[name]
    work = workloads.load(spec, folder)
    make = contender.maker(work.estimator, work.params)
    if make is None or (contender.solver == "platt" and work.estimator.startswith("Nu")):
        return None
    X, X_test = contender.prepare(work.X), contender.prepare(work.X_test)

    def fit() -> Any:
        return make().fit(X, work.y)

    with giving_up_after(limit):
        memory, (seconds, model) = peak_growth(lambda: best_time(fit, seconds=1e-9))
    if seconds < repeat:
        seconds = min(seconds, best_time(fit, repeat)[0])
    predict_seconds, predicted = best_time(lambda: model.predict(X_test), repeat / 2)
    if work.estimator.endswith("SVR"):
        score = r2_score(work.y_test, predicted)
    else:
        score = np.mean(predicted == (1 if work.estimator == "OneClassSVM" else work.y_test))
    at_bound = 1e-5 if contender.dtype is np.float32 else kkt.AT_BOUND
    gap = None
    if contender.is_ours or not brief:
        gap = kkt.gap(model, work.X, work.y, kind=work.estimator, at_bound=at_bound)
    return {
        "fit": seconds,
        "predict": predict_seconds,
        "memory": memory,
        "score": float(score),
        "vectors": len(model.support_),
        "gap": gap,
    }


def report(
    results: dict[str, dict[str, Result]], groups: dict[str, str], picture: Path | None
) -> None:
    print(f"{machine()}\n")
    print_table(
        ["Workload", "Library", "Fit s", "Predict s", "Peak MB", "Score", "Vectors", "KKT gap"],
        [
            [
                workload,
                name,
                r["fit"],
                r["predict"],
                r["memory"],
                f"{r['score']:.4f}",
                r["vectors"],
                r["gap"],
            ]
            for workload, found in results.items()
            for name, r in found.items()
        ],
    )
    rows, unmatched = [], []
    for workload, found in results.items():
        peers = {name: r for name, r in found.items() if not CONTENDERS[name].is_ours}
        if "smo" not in found:
            continue
        if not peers:
            unmatched.append(workload)
            continue
        row: list[Any] = [workload]
        for call in ("fit", "predict"):
            best, name = min((r[call], name) for name, r in peers.items())
            row += [found["smo"][call], best, name, best / found["smo"][call]]
        rows.append(row)
    if unmatched:
        print(f"No peer finished in time: {', '.join(unmatched)}\n")
    if rows and picture:
        chart.draw({row[0]: (row[4], row[8]) for row in rows}, machine(), picture)
    if rows:
        members = {"all": list(rows)}
        for row in rows:
            members.setdefault(groups[row[0]], []).append(row)
        for group in (
            sorted(members, key=lambda name: name == "all") if len(members) > 2 else ["all"]
        ):
            fit, predict = (geometric_mean(row[k] for row in members[group]) for k in (4, 8))
            rows.append([f"geometric mean, {group}", "", "", "", fit, "", "", "", predict])
        against = ["Peer s", "Fastest peer", "Ratio"]
        print_table(["Workload", "Fit s", *against, "Predict s", *against], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="default: all")
    parser.add_argument(
        "--data", type=Path, help="folder with workloads.toml; default: generated data"
    )
    parser.add_argument(
        "--libraries",
        nargs="+",
        choices=CONTENDERS,
        default=[n for n in CONTENDERS if n != "smo-platt"],
    )
    parser.add_argument(
        "--patience",
        type=float,
        default=2,
        help="give up a fit at this many times the fastest peer's so far",
    )
    parser.add_argument(
        "--unusual",
        action="store_true",
        help=f"run unusual.toml briefly, and give up a peer at {UNUSUAL_PATIENCE} times smo's time",
    )
    parser.add_argument("--chart", type=Path, help="also draw the ratios here")
    parser.add_argument("--json", type=Path, help="also write the results here")
    options = parser.parse_args()

    specs = workloads.specifications(options.data, options.unusual)
    if unknown := set(options.workloads) - set(specs):
        parser.error(f"no workload {', '.join(sorted(unknown))}; there are {', '.join(specs)}")
    results: dict[str, dict[str, Result]] = {name: {} for name in options.workloads or specs}
    trials = tqdm([(workload, name) for workload in results for name in options.libraries])
    for workload, name in trials:
        trials.set_description(f"{workload}: {name}")
        peers = [r["fit"] for n, r in results[workload].items() if not CONTENDERS[n].is_ours]
        limit = options.patience * min(peers, default=3600)
        if options.unusual and "smo" in results[workload]:
            limit = min([UNUSUAL_PATIENCE * results[workload]["smo"]["fit"], *peers])
        if specs[workload].get("data") == "fashion" and not workloads.FASHION.exists():
            trials.write(f"{workload}: skipped, because {workloads.FASHION} is missing")
        elif not CONTENDERS[name].is_installed():
            trials.write(f"{name}: skipped, because it is not installed")
        elif result := in_own_process(
            trial, specs[workload], options.data, name, limit + 0.3, options.unusual
        ):
            results[workload][name] = result
        else:
            trials.write(f"{workload}: {name} does not offer it, or is too slow to matter")
    report(results, {name: specs[name].get("group", "other") for name in results}, options.chart)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1), encoding="utf-8")


if __name__ == "__main__":
    main()
