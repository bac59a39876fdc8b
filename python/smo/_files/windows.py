"""Files on Windows, where an open one cannot be replaced, and access lists stand for modes."""

import ctypes
import hashlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import wintypes
from pathlib import Path
from typing import TypeVar

assert sys.platform == "win32"  # Type checkers for other systems stop here.

_T = TypeVar("_T")

#: Seconds to wait for a reader, or a virus scanner, to let go of a file.
_PATIENCE = 5.0
_PAUSE = 0.02

_SHARING_VIOLATION = 32
_GENERIC_WRITE = 0x40000000
_OPEN_ALWAYS = 4
_DELETE_ON_CLOSE = 0x04000000
_ACCESS_LIST = 4  # DACL_SECURITY_INFORMATION

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.restype = wintypes.HANDLE
_security = ctypes.WinDLL("advapi32", use_last_error=True)


def patiently(action: Callable[[], _T]) -> _T:
    """Windows denies access while another process has the file open, which seldom lasts."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            return action()
        except PermissionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(_PAUSE)


def copy_access_list(old: Path, new: Path) -> None:
    """As far as the file system has such lists, and this user may read and give them."""
    size = wintypes.DWORD()
    _security.GetFileSecurityW(str(old), _ACCESS_LIST, None, 0, ctypes.byref(size))
    access = ctypes.create_string_buffer(size.value)
    if _security.GetFileSecurityW(str(old), _ACCESS_LIST, access, size, ctypes.byref(size)):
        _security.SetFileSecurityW(str(new), _ACCESS_LIST, access)


@contextmanager
def locked_beside(target: Path) -> Iterator[None]:
    """Holds a file beside the target, which only one process can open and which goes with it."""
    name = hashlib.sha256(os.fsencode(os.path.normcase(target.name))).hexdigest()[:16]
    path = str(target.with_name(f".smo-{name}.lock"))

    def take() -> int | None:
        handle: int = _kernel.CreateFileW(
            path, _GENERIC_WRITE, 0, None, _OPEN_ALWAYS, _DELETE_ON_CLOSE, None
        )
        if handle != wintypes.HANDLE(-1).value:
            return handle
        if (code := ctypes.get_last_error()) != _SHARING_VIOLATION:
            raise OSError(0, f"it cannot be locked: {ctypes.FormatError(code)}", str(target), code)
        return None

    while (handle := patiently(take)) is None:
        time.sleep(_PAUSE)
    try:
        yield
    finally:
        _kernel.CloseHandle(wintypes.HANDLE(handle))
