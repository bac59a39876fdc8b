"""What a fit asks of a PyTorch device; and on a GPU, its time beside the engine's.

The counts are the same on any device, so they can be taken without a GPU.
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from tqdm import tqdm

import kkt
import smo
import workloads
from measure import best_time, machine, print_table
from smo._device.device import Device

LARGE = {
    "fashion-all": {"data": "fashion", "scale": "standard", "params": {"C": 10}},
    "blobs-200k": {
        "make": "blobs",
        "shape": {"rows": 200_000, "features": 768, "classes": 2, "wrong": 0.02},
        "form": "float32",
        "params": {},
    },
}
#: The judge takes rows x support vectors x features multiply-adds in NumPy.
MOST_TO_JUDGE = 1e12
aten = torch.ops.aten


class Operations(TorchDispatchMode):
    """Counts the operators that compute or copy, and the arithmetic of matrix products."""

    def __init__(self, counts: Counter[str]) -> None:
        super().__init__()
        self.counts = counts

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None):
        self.counts["operators"] += not operator.is_view
        if operator in (aten.mm.default, aten.addmm.default):
            a, b = args[-2:]
            self.counts[str(a.dtype)] += 2 * a.numel() * b.shape[1]
        return operator(*args, **(kwargs or {}))


@contextmanager
def counting() -> Iterator[Counter[str]]:
    """For work on this thread alone. Its seconds are processor time."""
    counts: Counter[str] = Counter()
    run, upload, download = Device.run, Device.upload, Device.download

    def timed_run(device: Device, work: Any) -> Any:
        start = time.thread_time()
        try:
            return run(device, work)
        finally:
            counts["outside"] -= time.thread_time() - start

    def counted_upload(device: Device, array: Any, **options: Any) -> Any:
        counts.update(uploads=1)
        return upload(device, array, **options)

    def counted_download(device: Device, tensor: Any, **options: Any) -> Any:
        counts.update(fetches=1, fetched=tensor.nbytes)
        return download(device, tensor, **options)

    wrappers = {"run": timed_run, "upload": counted_upload, "download": counted_download}
    with patch.multiple(Device, **wrappers), Operations(counts):
        counts["outside"] -= time.thread_time()
        yield counts
        counts["outside"] += time.thread_time()


def counted(name: str, work: workloads.Workload, device: torch.device) -> list[Any]:
    model = getattr(smo, work.estimator)(**work.params, device=device, n_jobs=1)
    with counting() as counts:
        model.fit(work.X, work.y)
    is_judged = work.X.size * len(model.support_) < MOST_TO_JUDGE
    return [
        name,
        len(model.support_),
        int(np.sum(model.n_iter_)),
        counts["operators"] + counts["uploads"] + counts["fetches"],
        counts["fetches"],
        counts["fetched"] / 1e6,
        counts["torch.float32"] / 1e12,
        counts["torch.float64"] / 1e12,
        counts["outside"],
        kkt.gap(model, work.X, work.y) if is_judged else f"{model.kkt_gap_:.2g} (reported)",
    ]


def timed(name: str, work: workloads.Workload, device: torch.device) -> list[Any]:
    row: list[Any] = [name]
    for place in (device, "cpu"):
        model = getattr(smo, work.estimator)(**work.params, device=place)
        row.append(best_time(lambda model=model: model.fit(work.X, work.y), 5)[0])
        row.append(best_time(lambda model=model: model.predict(work.X_test), 2)[0])
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="default: the wide group and the large two")
    parser.add_argument("--data", type=Path, help="folder with workloads.toml, for the wide group")
    parser.add_argument("--device", type=torch.device, default=torch.device("cpu"))
    options = parser.parse_args()

    listed = workloads.specifications(options.data) if options.data else {}
    specs = {name: spec for name, spec in listed.items() if spec.get("group") == "wide"} | LARGE
    if unknown := set(options.workloads) - set(specs):
        parser.error(f"no workload {', '.join(sorted(unknown))}; there are {', '.join(specs)}")
    counts, times = [], []
    with counting():  # PyTorch imports much on first use.
        smo.SVC(device=options.device, n_jobs=1).fit([[0], [1]], [0, 1])
    for name in tqdm(options.workloads or specs):
        if specs[name].get("data") == "fashion" and not workloads.FASHION.exists():
            print(f"{name}: skipped, because {workloads.FASHION} is missing")
            continue
        work = workloads.load(specs[name], options.data)
        counts.append(counted(name, work, options.device))
        if options.device.type != "cpu":
            times.append(timed(name, work, options.device))
    print(f"{machine()}; PyTorch {torch.__version__} on {options.device}\n")
    sizes = ["MB fetched", "TFLOP float32", "TFLOP float64"]
    print_table(
        ["Workload", "Vectors", "Steps", "Calls", "Fetches", *sizes, "Seconds outside", "KKT gap"],
        counts,
    )
    if times:
        print_table(["Workload", "Fit s", "Predict s", "Engine fit s", "Engine predict s"], times)


if __name__ == "__main__":
    main()
