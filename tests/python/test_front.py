"""What a user meets before any data: the import, the version, and an editor's completions."""

import subprocess
import sys
from importlib.machinery import BuiltinImporter, FrozenImporter, PathFinder
from pathlib import Path

import jedi
import pytest

import smo
from smo._command import main


def test_importing_smo_loads_no_large_library():
    script = "import smo, sys; print(*{'numpy', 'sklearn'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""


def test_the_command_prints_its_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"smo {smo.__version__}\n"


@pytest.mark.parametrize(
    "call",
    [
        "SVC().fit(X, y)",
        "OneClassSVM().fit(X)",
        "IncrementalSVR().fit(X, y).partial_fit(X, y).forget([0])",
        "IncrementalSVC().partial_fit(X, y)",
        "AutoRegressor().fit(X, y)",
    ],
)
def test_editors_complete_the_methods_of_a_fitted_estimator(call, tmp_path, monkeypatch):
    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path))
    # Jedi cannot read through the import hook of an editable install, which a wheel does not have.
    monkeypatch.setattr(sys, "meta_path", [BuiltinImporter, FrozenImporter, PathFinder])
    project = jedi.Project(Path(smo.__file__).parents[1])
    script = jedi.Script(
        f"import smo\nsmo.{call}.pre", project=project, environment=jedi.InterpreterEnvironment()
    )
    assert "predict" in [found.name for found in script.complete()]
