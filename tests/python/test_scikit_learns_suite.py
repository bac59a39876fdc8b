"""scikit-learn's own SVM tests, as installed, with our classes in place of its five."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn.svm


@pytest.mark.skipif(
    not sklearn.__version__.startswith("1.9."), reason="the expected failures are those of 1.9"
)
def test_scikit_learns_svm_tests_pass(tmp_path):
    folder = Path(inspect.getfile(sklearn.svm)).parent / "tests"
    run = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "rebinding",
            "-p",
            "no:cacheprovider",
            "-c",
            os.devnull,
            "--rootdir",
            str(tmp_path),
            str(folder / "test_svm.py"),
            str(folder / "test_sparse.py"),
        ],
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert int(re.search(r"(\d+) passed", run.stdout)[1]) > 100
