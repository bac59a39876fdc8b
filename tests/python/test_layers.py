"""The engine's includes point one way, and the product calls no other SVM solver."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
BELOW = {
    "base": set(),
    "simd": {"base"},
    "data": {"base"},
    "kernel": {"base", "simd", "data"},
    "solver": {"base", "simd", "kernel"},
    "model": {"base", "simd", "data", "kernel"},
    "train": {"base", "simd", "data", "kernel", "solver", "model"},
}


def test_includes_point_down():
    headers = list(ROOT.glob("cpp/include/smo/*/*"))
    assert {header.parent.name for header in headers} == set(BELOW)
    for header in headers:
        layer = header.parent.name
        for other, name in re.findall(r'#include "smo/(\w+)/(\w+)', header.read_text("utf-8")):
            assert other == layer or other in BELOW[layer], header
            if (layer, other) == ("solver", "kernel"):
                assert name in ("gram", "row_cache"), header


def test_no_other_solver_is_imported():
    sources = [path for path in ROOT.glob("python/smo/**/*.py") if path.name != "demo.py"]
    assert sources
    for source in sources:
        assert not re.search(
            r"^\s*(from|import) (sklearn(\.| import )svm|libsvm)", source.read_text("utf-8"), re.M
        ), source
