"""Where a saved file goes, whose it is, and what is left if saving is cut short."""

import os
import signal
import stat
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import smo
from problems import blobs, posix_only
from smo._files import atomic


@pytest.fixture(scope="module")
def model():
    return smo.SVC().fit(*blobs())


@pytest.fixture(params=["unnamed", "named"])
def path(request, tmp_path, monkeypatch):
    """An old file. Its replacement starts without a name, or as on systems that lack those."""
    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    (tmp_path / "m").write_bytes(b"old")
    return tmp_path / "m"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(model, path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=f"No space.*{path.name}"):
        model.save(path)
    assert [p.read_bytes() for p in path.parent.iterdir()] == [b"old"]


@posix_only
def test_the_new_file_has_the_old_ones_owner_permissions_and_links_to_it(model, path):
    owner = (1234, 4321) if os.geteuid() == 0 else (os.getuid(), os.getgid())
    os.chown(path, *owner)
    os.utime(path, (0, 0))
    path.chmod(0o640)
    path.with_name("link").symlink_to(path)
    model.save(path.with_name("link"))
    found = path.stat()
    assert (found.st_uid, found.st_gid, stat.S_IMODE(found.st_mode)) == (*owner, 0o640)
    assert found.st_mtime > 0
    assert type(smo.load(path)) is smo.SVC


def test_a_file_that_a_reader_has_open_is_replaced(model, path):
    """Windows allows that only once the reader has closed it."""
    reader = path.open("rb")
    closing = threading.Timer(0.2, reader.close)
    closing.start()
    model.save(path)
    closing.join()
    assert type(smo.load(path)) is smo.SVC
    assert list(path.parent.iterdir()) == [path]


def test_any_name_that_the_system_allows_gets_a_file_like_any_other(model, path):
    longest = path.with_name("模" * 85)
    model.save(longest)
    assert sorted(path.parent.iterdir()) == [path, longest]
    assert longest.stat().st_mode == path.stat().st_mode


@posix_only
def test_the_file_and_then_its_folder_are_synced(model, path, monkeypatch):
    synced = []

    def note(descriptor):
        synced.append((stat.S_ISDIR(os.fstat(descriptor).st_mode), path.read_bytes() == b"old"))

    monkeypatch.setattr(os, "fsync", note)
    model.save(path)
    assert synced == [(False, True), (True, False)]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize(
    "number", [signal.SIGTERM, getattr(signal, "SIGHUP", None) or signal.SIGBREAK]
)
def test_a_signal_during_the_write_leaves_the_old_file_and_nothing_else(path, number):
    script = f"""
import os, signal, sys
from smo._files.atomic import replacing
signal.signal({number}, signal.SIG_DFL)
if not {hasattr(os, "O_TMPFILE")}:
    vars(os).pop("O_TMPFILE", None)
with replacing(sys.argv[1]) as file:
    file.write(b"new")
    signal.raise_signal({number})
"""
    status = subprocess.run([sys.executable, "-c", script, path]).returncode
    assert status == (3 if sys.platform == "win32" else -number)
    assert [p.read_bytes() for p in path.parent.iterdir()] == [b"old"]


@posix_only
@pytest.mark.parametrize("mode", ["wb", "ab"])
def test_standard_output_that_is_a_file_is_written_to(mode, tmp_path):
    script = """
from smo._files.atomic import replacing
print("before")
with replacing("/dev/stdout") as file:
    file.write(b"model\\n")
print("after")
"""
    with (tmp_path / "out").open(mode) as out:
        out.write(b"earlier\n")
        out.flush()
        subprocess.run([sys.executable, "-c", script], stdout=out, check=True)
    assert (tmp_path / "out").read_text().split() == ["earlier", "before", "model", "after"]


@posix_only
def test_a_model_appended_through_a_descriptor_is_whole(model, tmp_path):
    model.save(tmp_path / "plain")
    with (tmp_path / "out").open("ab") as out:
        assert atomic.is_stream(Path(f"/dev/fd/{out.fileno()}"))
        model.save(f"/dev/fd/{out.fileno()}")
    assert (tmp_path / "out").read_bytes() == (tmp_path / "plain").read_bytes()
