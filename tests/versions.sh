#!/usr/bin/env bash
# Builds smo in a fresh environment and runs the Python tests there.
#
#   lowest   with the lowest version of everything that pyproject.toml allows
#   newest   with the newest versions, on the Python that $PYTHON names; ONNX Runtime lags
set -euo pipefail
cd "$(dirname "$0")/.."
environment=$PWD/build/versions-$1
"${PYTHON:-python3}" -m venv --clear "$environment"
python=$environment/bin/python
unset PYTHONDONTWRITEBYTECODE  # Modules are compiled on first import.

"$python" - "$1" > "$environment/requirements.txt" <<'END'
import sys
import tomllib

with open("pyproject.toml", "rb") as file:
    settings = tomllib.load(file)
project, extras = settings["project"], settings["project"]["optional-dependencies"]
needs = [*settings["build-system"]["requires"], *project["dependencies"]]
needs += [*extras["plot"], *extras["dask"]]
tools = settings["dependency-groups"]["test"]
if sys.argv[1] == "lowest":
    needs += extras["onnx"]
    tools.append("onnxruntime")
    # Of two floors for one package, an extra's comes later and is the higher.
    needs = {need.partition(">=")[0]: need.replace(">=", "==") for need in needs}.values()
print(*needs, *(tool for tool in tools if not tool.startswith("scikit-learn")), sep="\n")
END
"$python" -m pip install --quiet --no-compile --requirement "$environment/requirements.txt" cmake ninja
PATH=$environment/bin:$PATH "$python" -m pip install --quiet --no-build-isolation --no-deps .
"$python" --version
"$python" -m pip freeze | xargs
"$python" -m pytest -q
[ "$1" = newest ] || "$python" -m pytest -q tests/shipping/test_onnx.py
