"""Includes and imports point one way, and the product calls no other SVM solver."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2]
BELOW = {
    "base": set(),
    "simd": {"base"},
    "data": {"base"},
    "dual": {"base", "simd", "data"},
    "precision": {"base", "simd", "dual"},
    "kernel": {"base", "simd", "data", "dual", "precision"},
    "solver": {"base", "simd", "dual", "precision"},
    "model": {"base", "simd", "data", "dual", "precision", "kernel"},
    "files": {"base", "data", "kernel", "model"},
    "train": {"base", "simd", "data", "dual", "precision", "kernel", "solver", "model"},
}

PACKAGE = ROOT / "python" / "smo"
#: From the bottom up. A module imports from its own folder, and from the rows before its own.
ROWS = [
    {"_types"},
    {"_core"},
    {"_installation", "_validation", "_state", "_thread_limit"},
    {"_threads", "_tables"},
    {"_device"},
    {"kernels"},
    {"_engine"},
    {"_estimators"},
    {"_incremental"},
    {"_search"},
    {"_auto"},
    {"_interchange"},
    {"_files"},
    {"_command", "dask", "plot"},
    {"__main__"},
]
#: A method that calls upwards, and imports what it needs when it is called.
UPWARDS = {("smo._estimators.stateful", "smo._files.models")}


def python_imports():
    """For each module but the package's front, the modules of smo that it imports."""
    paths = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
        for path in PACKAGE.rglob("*.py*")
        if path.suffix in (".py", ".pyi")
    }
    paths = {name.removesuffix(".__init__"): path for name, path in paths.items()}
    del paths["smo"]
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, module
                named = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[module] |= {name if name in paths else node.module for name in named}
    return {
        module: {other for other in others & paths.keys() if (module, other) not in UPWARDS}
        for module, others in graph.items()
    }


def test_imports_point_down():
    row = {part: number for number, parts in enumerate(ROWS) for part in parts}
    for module, others in python_imports().items():
        own = module.split(".")[1]
        assert own in row, module
        for other in others:
            part = other.split(".")[1]
            assert part == own or row[part] < row[own], f"{module} imports {other}"


def test_imports_form_no_circle():
    graph = python_imports()
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


def test_the_top_of_the_package_has_few_modules():
    assert len(list(PACKAGE.glob("*.py"))) <= 8


def test_includes_point_down():
    headers = list(ROOT.glob("cpp/include/smo/*/*"))
    assert {header.parent.name for header in headers} == set(BELOW)
    for header in headers:
        layer = header.parent.name
        for other in re.findall(r'#include "smo/(\w+)/', header.read_text("utf-8")):
            assert other == layer or other in BELOW[layer], header


def test_no_other_solver_is_imported():
    others = ("demo.py", "patch_sklearn.py")  # One races scikit-learn, and one takes its place.
    sources = [path for path in ROOT.glob("python/smo/**/*.py") if path.name not in others]
    assert sources
    for source in sources:
        assert not re.search(
            r"^\s*(from|import) (sklearn(\.| import )svm|libsvm)", source.read_text("utf-8"), re.M
        ), source
