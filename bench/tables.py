"""The cost of reading tables: python bench/tables.py

Each figure is the best of two fresh processes, start-up included, on generated files.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

ROUNDS = 2
THROUGH_PANDAS = """import sys, pandas, smo
smo.train(pandas.read_csv(sys.argv[1]), target="y", tune=False, quiet=True).save(sys.argv[2])"""


def long_table(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    """Its classes lie apart, so that the fit is short and hides little of the reading."""
    y = rng.random(rows) < 0.5
    numbers = pd.DataFrame((rng.standard_normal((rows, 6)) + 4 * y[:, None]).round(4))
    colours = rng.choice(["red", "green", "blue"], rows)
    return numbers.add_prefix("x").assign(colour=colours, y=np.where(y, "yes", "no"))


def text_table(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    codes = rng.integers(200, size=(rows, 30))
    words = pd.DataFrame(np.char.add("value", codes.astype(str))).add_prefix("c")
    return words.assign(y=np.where(codes[:, 0] < 100, "yes", "no"))


def wide_table(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    numbers = pd.DataFrame(rng.standard_normal((rows, 5000)).round(4)).add_prefix("x")
    return pd.concat([numbers, (numbers["x0"] > 0).rename("y")], axis=1)


TABLES = {
    "40 rows: start-up": (long_table, 40),
    "1,000,000 rows of 6 numbers and 2 words": (long_table, 1_000_000),
    "30,000 rows of 30 text columns, 200 values each": (text_table, 30_000),
    "500 rows of 5,000 numbers": (wide_table, 500),
}


def cost(*arguments: str | Path) -> tuple[float, float]:
    """The seconds and the peak resident megabytes of a Python process."""
    start = perf_counter()
    with subprocess.Popen([sys.executable, *arguments]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    return perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure(name: str, folder: Path) -> str:
    data, model = folder / "table.csv", folder / "model"
    # Another process writes it, since a child's peak memory starts from its parent's.
    cost(__file__, "--write", name, data)
    ours, theirs = np.min(
        [
            [cost("-m", "smo", "train", "-q", data, model), cost("-c", THROUGH_PANDAS, data, model)]
            for _ in range(ROUNDS)
        ],
        axis=0,
    )
    figures = f"{ours[0]:.2f} | {theirs[0]:.2f} | {ours[0] / theirs[0]:.2f}"
    return f"| {name} | {data.stat().st_size / 2**20:.0f} | {figures} | {ours[1]:.0f} |"


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        make, rows = TABLES[sys.argv[2]]
        make(np.random.default_rng(0), rows).to_csv(sys.argv[3], index=False)
        sys.exit()
    print("| Table | File, MB | Command, s | Through pandas, s | Ratio | Command's peak, MB |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for table in TABLES:
            if all(word in table for word in sys.argv[1:]):
                print(measure(table, Path(scratch)), flush=True)
