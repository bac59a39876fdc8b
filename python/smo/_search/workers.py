"""Runs the tasks of a search through joblib, and leaves none running when it is interrupted."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from smo import _core


class _Stopped(Exception):
    pass


class _Workers:
    """The threads that each task may use, and the signal for all tasks to stop.

    Another process gets one thread, since its owner runs a task on each core, and no signal.
    """

    def __init__(self, threads: int = 1) -> None:
        self._threads = threads
        self._changed = threading.Condition()
        self._running: set[int] = set()
        self._is_stopped = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _Workers, ()

    def run(self, task: Callable[..., Any], *arguments: Any) -> Any:
        def observe(solved: int, problems: int, gap: float) -> None:
            if self._is_stopped:
                raise _Stopped

        try:
            with self._changed:
                observe(0, 0, 0)
                self._running.add(threading.get_ident())
            return task(self._threads, _core.Runner(self._threads, observe), *arguments)
        finally:
            with self._changed:
                self._running.discard(threading.get_ident())
                self._changed.notify_all()

    def stop(self) -> None:
        """Wait for the tasks to end. Should a scorer or kernel hang, Ctrl-C ends the wait."""
        self._is_stopped = True
        with self._changed:
            while self._running - {threading.get_ident()}:
                self._changed.wait(0.05)  # On Windows, Ctrl-C cannot end a wait for a lock.


@contextmanager
def results_of(
    task: Callable[..., Any], arguments: Sequence[tuple[Any, ...]], threads: int, most_at_once: int
) -> Iterator[Iterator[Any]]:
    """The results, in order, of ``task(its threads, its runner, *its arguments)``.

    `most_at_once` limits the tasks in this process, among which the `threads` are divided.
    """
    backend, _ = get_active_backend(prefer="threads")
    count = min(threads, len(arguments))
    if getattr(backend, "uses_threads", False):
        count = min(count, most_at_once)
    workers = _Workers(threads // count)
    return_as = "generator" if backend.supports_return_generator else "list"
    try:
        parallel = Parallel(count, prefer="threads", return_as=return_as, batch_size=1)
        yield iter(parallel(delayed(workers.run)(task, *each) for each in arguments))
    finally:
        workers.stop()
