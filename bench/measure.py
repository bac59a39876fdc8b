"""Clocks, memory and separate processes."""

import argparse
import multiprocessing
import os
import platform
import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import smo
from smo._threads import thread_count

REPEAT_SECONDS = 2.0
MOST_REPEATS = 200


def best_time(action: Callable[[], Any], seconds: float = REPEAT_SECONDS) -> tuple[float, Any]:
    """The least time of as many runs as fit in `seconds`, and the last result."""
    times: list[float] = []
    while sum(times) < seconds and len(times) < MOST_REPEATS:
        start = time.perf_counter()
        result = action()
        times.append(time.perf_counter() - start)
    return min(times), result


def _status_megabytes(field: str) -> float:
    found = re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) / 1024 if found else float("nan")


def peak_growth(action: Callable[[], Any]) -> tuple[float, Any]:
    """How many megabytes the process's peak rises above its present size; NaN except on Linux."""
    if platform.system() != "Linux":
        return float("nan"), action()
    import ctypes

    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)  # Or the action would reuse freed pages, uncounted.
    Path("/proc/self/clear_refs").write_text("5")
    before = _status_megabytes("VmRSS")
    result = action()
    return _status_megabytes("VmHWM") - before, result


def in_own_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """function(*arguments) from a fresh interpreter, or None if that gives up."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(function, *arguments).result()
        except BrokenProcessPool:
            return None


@contextmanager
def giving_up_after(seconds: float) -> Iterator[None]:
    """Ends this process, since the peers cannot be interrupted."""
    timer = threading.Timer(seconds, os._exit, [1])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def machine() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    found = re.search(r"cpu family\s*: (\d+).*?model name\s*: (.*?)\n", text, re.DOTALL)
    name = f"{found[2]} (family {found[1]})" if found else platform.processor()
    return f"{name}, {thread_count(None)} cores, {smo.instruction_set()}"


def print_table(header: list[str], rows: list[list[Any]]) -> None:
    """As Markdown, with three significant digits."""

    def text(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        return f"{value:,}" if isinstance(value, int) else str(value)

    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(text, row)) + " |")
    print(flush=True)


def run_chosen(description: str | None, measurements: list[Callable[[Path], None]]) -> None:
    """A command that runs the measurements that it is given by name, or all."""
    by_name = {function.__name__: function for function in measurements}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", help=", ".join(by_name))
    parser.add_argument("--data", type=Path, required=True, help="folder with workloads.toml")
    options = parser.parse_args()
    if unknown := set(options.names) - set(by_name):
        parser.error(f"no measurement {', '.join(sorted(unknown))}")
    print(f"{machine()}\n")
    for name in options.names or by_name:
        print(f"{name}: {by_name[name].__doc__}\n")
        by_name[name](options.data.resolve())
