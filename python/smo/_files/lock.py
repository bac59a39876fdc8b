"""Taking turns among processes that read a file, change what they read, and replace it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import portalocker

from smo._files.atomic import PathLike, is_stream


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Wait until no other process holds the file. One that does not exist needs no lock.

    The lock is on the file itself, so nothing is left beside it, and ends with the process.
    """
    while Path(path).exists() and not is_stream(path):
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
