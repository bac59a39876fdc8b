"""Makes the engine known to threadpoolctl, so that ``threadpool_limits`` caps its default threads.

A limit reaches only the libraries that are loaded when it is set, so ``import smo`` imports this.
"""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import ClassVar

import threadpoolctl

from smo import _core


@cache
def _within_quota(cores: int) -> int:
    """joblib also knows a container's CPU quota, but takes longer to read it than a small fit."""
    return min(cores, int(import_module("joblib").cpu_count()))


class _Controller(threadpoolctl.LibController):
    user_api = internal_api = "smo"
    filename_prefixes = (Path(_core.__file__).name.lower(),)
    check_symbols = ("smo_engine",)

    limit: ClassVar[int | None] = None  #: For the whole process, as a BLAS library's is.

    def get_num_threads(self) -> int:
        return default_threads()

    def set_num_threads(self, num_threads: int) -> None:
        # Leaving a limit sets the earlier count again, which must not stay as a limit.
        is_limit = num_threads < _within_quota(_core.available_threads())
        _Controller.limit = max(1, num_threads) if is_limit else None

    def get_version(self) -> str:
        return str(import_module("smo").__version__)


threadpoolctl.register(_Controller)


def default_threads() -> int:
    cores = _within_quota(_core.available_threads())
    return cores if _Controller.limit is None else min(cores, _Controller.limit)
