"""Fixtures that several files share."""

import signal

import pytest

from smo._command import main

# A shell's background job ignores Ctrl-C, and the fits that tests interrupt would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a line of the command in a folder of the test's own, and returns its output."""
    monkeypatch.chdir(tmp_path)

    def run(line, fails_with=None):
        status, shown = main(line.split()), capsys.readouterr()
        assert status == (fails_with is not None), shown.err
        if fails_with is not None:
            assert fails_with in shown.err
            assert shown.err.count("\n") == 1
        return shown.out

    return run
