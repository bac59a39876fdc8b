"""Locks on estimators; and threads, Ctrl-C and progress bars for calls into the engine."""

import math
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from weakref import WeakValueDictionary

from smo import _core
from smo._thread_limit import default_threads
from smo._validation.parameters import check_parameter

_MOST_THREADS = 1024


class _Locks:
    """A lock for each object, which exists only while some thread holds it or waits for it."""

    def __init__(self) -> None:
        self._clear()
        if sys.platform != "win32":  # A child process lacks the threads that would release them.
            os.register_at_fork(after_in_child=self._clear)

    def _clear(self) -> None:
        self._guard = threading.RLock()
        self._by_id: WeakValueDictionary[int, threading.RLock] = WeakValueDictionary()

    def of(self, owner: object) -> AbstractContextManager[bool]:
        with self._guard:
            return self._by_id.setdefault(id(owner), threading.RLock())


#: ``with lock_of(estimator):`` lets in one thread at a time. The lock is no attribute of the
#: estimator, which therefore stays a plain value that can be copied and pickled.
lock_of = _Locks().of


def thread_count(n_jobs: int | None) -> int:
    """Count threads as joblib does, except that None means all."""
    if n_jobs is None:
        return default_threads()
    check_parameter("n_jobs", n_jobs)
    if n_jobs > 0:
        return min(int(n_jobs), _MOST_THREADS)
    return max(1, thread_count(None) + 1 + int(n_jobs))


def _let_signals_in(solved: int, problems: int, gap: float) -> None:
    """Python runs its signal handlers whenever it enters a function, and so in here."""


def runner(n_jobs: int | None) -> _core.Runner:
    on_main_thread = threading.current_thread() is threading.main_thread()
    return _core.Runner(thread_count(n_jobs), _let_signals_in if on_main_thread else None)


@contextmanager
def fit_runner(n_jobs: int | None, verbose: bool, title: str, tol: float) -> Iterator[_core.Runner]:
    """A runner that, if verbose, shows how far a fit has come."""
    if not verbose:
        yield runner(n_jobs)
        return

    from tqdm.auto import tqdm

    with tqdm(total=1000, desc=title, bar_format="{l_bar}{bar}| {elapsed}{postfix}") as bar:
        widest = 0.0

        def observe(solved: int, problems: int, gap: float) -> None:
            nonlocal widest
            done = solved / max(1, problems)
            if problems == 1 and tol < gap < math.inf:
                # The gap falls about geometrically, so the digits gained measure progress.
                widest = max(widest, gap)
                done = math.log(widest / gap) / math.log(widest / tol)
            pairs = f"{solved}/{problems} pairs, " if problems > 1 else ""
            bar.set_postfix_str(f"{pairs}gap {gap:.2g}", refresh=False)
            bar.update(max(0, int(999 * done) - bar.n))
            bar.refresh()

        yield _core.Runner(thread_count(n_jobs), observe)
        bar.set_postfix_str("", refresh=False)
        bar.update(1000 - bar.n)
