"""Writing a file so that a crash, a signal or a full disk leaves the old one whole."""

import io
import os
import secrets
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

if sys.platform == "win32":
    from smo._files import windows

PathLike: TypeAlias = str | os.PathLike[str]

_MOST_LINKS = 40  # As in Linux.
#: They stop a process without unwinding its stack. No system has all three.
_STOPS = [signal.Signals[name] for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if name in dir(signal)]


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once it is complete and on the disk.

    A pipe, a device or an open descriptor such as /dev/stdout is written to instead.
    """
    try:
        writer: AbstractContextManager[BinaryIO]
        writer = _stream(path) if is_stream(path) else _draft(Path(os.path.realpath(path)))
        with writer as file:
            yield file
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def is_stream(path: PathLike) -> bool:
    return _descriptor(path) is not None or (Path(path).exists() and not Path(path).is_file())


def _descriptor(path: PathLike) -> int | None:
    """The number of the open file that a path such as /dev/stdout stands for."""
    link = Path(path)
    for _ in range(_MOST_LINKS):
        if link.name.isdecimal() and os.path.realpath(link.parent) == os.path.realpath("/dev/fd"):
            return int(link.name)
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return None


@contextmanager
def _stream(path: PathLike) -> Iterator[BinaryIO]:
    # Through memory: a ZIP writer goes back to fill in sizes, which an appending stream ignores.
    content = io.BytesIO()
    yield content
    descriptor = _descriptor(path)
    if descriptor == 1:
        sys.stdout.flush()
    # Opening a descriptor's path again would empty the file that it may be appending to.
    with (
        Path(path).open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as out
    ):
        out.write(content.getbuffer())


@contextmanager
def _draft(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".smo-{secrets.token_hex(8)}.tmp")
    mode = 0o600 if target.exists() else 0o666  # Private until it has the old file's permissions.
    with _removed_at_the_end(draft) as opened:
        unnamed = _unnamed_file(target.parent, mode)
        descriptor = unnamed or os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        with opened.enter_context(os.fdopen(descriptor, "wb")) as file:
            if sys.platform == "win32":
                windows.copy_access_list(target, draft)
            yield file
            file.flush()
            _inherit(target, descriptor)
            os.fsync(descriptor)
            if unnamed:
                # With a folder's descriptor given, Python calls linkat, which follows the link.
                os.link(f"/proc/self/fd/{unnamed}", draft, src_dir_fd=unnamed)
        if sys.platform == "win32":
            windows.patiently(lambda: draft.replace(target))
        else:
            draft.replace(target)
    _sync_folder(target.parent)


def _unnamed_file(folder: Path, mode: int) -> int | None:
    """A file that vanishes with the process however that ends. Only Linux has them."""
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode)
    return None


@contextmanager
def _removed_at_the_end(draft: Path) -> Iterator[ExitStack]:
    """Also if the end is a signal. Give the stack the open file, which Windows cannot remove."""

    def remove_and_stop(number: int, _: object) -> None:
        with suppress(OSError, RuntimeError):  # The signal may have come during a write.
            stack.close()
        draft.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in _STOPS:
                if signal.getsignal(number) == signal.SIG_DFL:
                    stack.callback(signal.signal, number, signal.SIG_DFL)
                    signal.signal(number, remove_and_stop)
        stack.callback(draft.unlink, missing_ok=True)
        yield stack


def _inherit(target: Path, descriptor: int) -> None:
    """The old file's group, owner and permissions, as far as this user may give them."""
    if sys.platform == "win32":
        return
    try:
        old = target.stat()
    except FileNotFoundError:
        return
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    # Unlike copymode, this takes access control lists along; but also the times.
    shutil.copystat(target, descriptor)  # type: ignore[arg-type, unused-ignore]
    os.utime(descriptor)


def _sync_folder(folder: Path) -> None:
    """Puts the new name on the disk. That a folder cannot be opened or synced is no failure."""
    with suppress(OSError), ExitStack() as stack:
        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        os.fsync(descriptor)
