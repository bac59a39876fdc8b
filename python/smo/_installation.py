"""Facts about this installation."""

from importlib.metadata import version
from pathlib import Path

from smo import _core

__version__ = version("smo-svm")


def get_include() -> str:
    """Return the folder to put on a C++ compiler's include path for ``<smo/smo.hpp>``."""
    return str(Path(_core.__file__).parent / "include")


def get_cmake_dir() -> str:
    """Return the value of ``smo_DIR`` with which CMake's ``find_package(smo)`` finds the engine."""
    return str(Path(_core.__file__).parent / "share" / "cmake" / "smo")


def instruction_set() -> str:
    """Return the vector instructions in use, such as "avx512vnni", "avx2" or "neon"."""
    return _core.instruction_set()
