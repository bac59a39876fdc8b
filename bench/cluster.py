"""smo.dask.fit on a cluster of one worker process for each core, on generated rows."""

import argparse
import time
from typing import Any

import dask.array as da
import numpy as np
import psutil
from dask import delayed
from distributed import Client, LocalCluster, wait

import generated
import smo
import smo.dask
from measure import best_time, machine, peak_growth, print_table

MACHINE = machine()
CORES = smo._core.available_threads()  # Before a local cluster sets OMP_NUM_THREADS to 1.
FEATURES = 10
ROWS_IN_A_PARTITION = 250_000


def collections(rows: int, separation: float) -> tuple[Any, Any]:
    """X and y, which the workers generate and keep."""
    size = min(rows, ROWS_IN_A_PARTITION)
    make = delayed(generated.clusters, nout=2)
    parts = [make(size, FEATURES, separation, seed) for seed in range(rows // size)]
    X = da.concatenate([da.from_delayed(X, (size, FEATURES), float) for X, _ in parts])
    y = da.concatenate([da.from_delayed(y, (size,), np.int64) for _, y in parts])
    X, y = Client.current().persist([X, y])
    wait([X, y])
    return X, y


def loopback_bytes() -> int:
    counters = psutil.net_io_counters(pernic=True)
    return sum(found.bytes_sent for name, found in counters.items() if name.startswith("lo"))


def trial(rows: int, separation: float, in_memory: bool) -> tuple[list[Any], list[smo.dask.Round]]:
    X, y = collections(rows, separation)
    rounds: list[smo.dask.Round] = []
    resident = psutil.Process().memory_info().rss / 2**20
    sent, began = loopback_bytes(), time.perf_counter()
    growth, model = peak_growth(
        lambda: smo.dask.fit(smo.SVC(n_jobs=CORES), X, y, callback=rounds.append)
    )
    seconds, sent = time.perf_counter() - began, loopback_bytes() - sent
    counts = [len(model.support_), rounds[-1].candidates, len(rounds)]
    row = [rows, X.nbytes / 2**20, *counts, sent / 2**20, resident + growth, seconds]
    if not in_memory:
        return [*row, "", ""], rounds
    whole = X.compute(), y.compute()
    plain, expected = best_time(lambda: smo.SVC(n_jobs=CORES).fit(*whole), 3)
    if abs(model.objective_ / expected.objective_ - 1) > 1e-6:
        raise RuntimeError(f"The objectives differ: {model.objective_}, {expected.objective_}")
    return [*row, plain, seconds / plain], rounds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000, help="of the largest trial")
    options = parser.parse_args()
    places = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=CORES, threads_per_worker=1, **places) as cluster,
        Client(cluster),
    ):
        smo.dask.fit(
            smo.SVC(n_jobs=CORES), *collections(2 * ROWS_IN_A_PARTITION, 10)
        )  # Workers import smo.
        # The largest is first, before any fit in memory has enlarged the driver.
        largest, rounds = trial(options.rows, 7, in_memory=False)
        others = [
            trial(*case, in_memory=True)[0] for case in [(10**6, 7), (10**6, 4.7), (100_000, 1)]
        ]
    print(f"{MACHINE}\n")
    sizes = ["Rows", "X MB", "Vectors", "Candidates", "Rounds", "Moved MB", "Driver MB"]
    print_table([*sizes, "Fit s", "In memory s", "Ratio"], [largest, *others])
    print_table(
        ["Round", "Share", "Violators", "Candidates", "Vectors", "Screening s", "Solving s"],
        [list(done) for done in rounds],
    )


if __name__ == "__main__":
    main()
