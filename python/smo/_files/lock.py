"""Taking turns among processes that read a file, change what they read, and replace it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import portalocker

from smo._files.atomic import PathLike, is_stream

if sys.platform == "win32":
    from smo._files import windows


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Wait until no other process holds the file. One that does not exist needs no lock.

    The lock ends with the process, and leaves nothing behind.
    """
    while Path(path).exists() and not is_stream(path):
        if sys.platform == "win32":  # Where a lock on the file itself would forbid replacing it.
            with windows.locked_beside(Path(os.path.realpath(path))):
                yield
            return
        # NFS locks only files that are open for writing.
        with Path(path).open("r+b" if os.access(path, os.W_OK) else "rb") as file:
            try:
                portalocker.lock(file, portalocker.LOCK_EX)
            except portalocker.LockException as error:
                raise OSError(f"{os.fspath(path)}: it cannot be locked: {error}") from error
            # The last holder may have put a new file in the place of this one.
            if os.path.samestat(os.fstat(file.fileno()), Path(path).stat()):
                yield
                return
    yield
