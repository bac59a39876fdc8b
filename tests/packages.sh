#!/usr/bin/env bash
# Each way to install smo gives a package that trains, and has its headers, outside the checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

python -m build --outdir "$scratch/dist" "$checkout"
cd "$scratch"
# That wheel was built from the sdist. The other two builds need only show that no file is missing.
export SKBUILD_CMAKE_DEFINE=CMAKE_CXX_FLAGS_RELEASE=-O0
for source in dist/*.whl dist/*.tar.gz "git+file://$checkout"; do
    python -m venv --clear environment
    environment/bin/pip install --quiet --no-cache-dir --no-compile "$source"
    environment/bin/python - <<'END'
from pathlib import Path

import smo
from sklearn.datasets import load_digits

X, y = load_digits(return_X_y=True)
assert smo.SVC().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.97
assert Path(smo.get_include(), "smo", "smo.hpp").is_file()
assert Path(smo.get_cmake_dir(), "smoConfig.cmake").is_file()
END
    echo "installs and trains: $source"
done
