"""Support vector machines trained by Sequential Minimal Optimization.

Change ``from sklearn.svm import SVC`` to ``from smo import SVC``; nothing else needs to change.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

# These make smo known to the pickles of earlier releases, and to threadpoolctl.
from smo import _state, _thread_limit  # noqa: F401

if TYPE_CHECKING:
    from smo import kernels
    from smo._auto.detector import AutoOutlierDetector
    from smo._auto.estimators import AutoClassifier, AutoRegressor
    from smo._auto.several import AutoMultiTarget
    from smo._auto.train import train
    from smo._estimators.classifiers import SVC, NuSVC
    from smo._estimators.one_class import OneClassSVM
    from smo._estimators.regressors import SVR, NuSVR
    from smo._files.models import load
    from smo._incremental.estimators import IncrementalOneClassSVM, IncrementalSVC, IncrementalSVR
    from smo._installation import get_cmake_dir, get_include, instruction_set
    from smo._interchange.from_sklearn import from_sklearn
    from smo._interchange.patch_sklearn import patch_sklearn
    from smo._interchange.registration import register_skl2onnx
    from smo._search.estimators import SVCCV, SVRCV
    from smo._tables.sources import read_table

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "AutoClassifier",
    "AutoMultiTarget",
    "AutoOutlierDetector",
    "AutoRegressor",
    "IncrementalOneClassSVM",
    "IncrementalSVC",
    "IncrementalSVR",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "from_sklearn",
    "get_cmake_dir",
    "get_include",
    "instruction_set",
    "kernels",
    "load",
    "patch_sklearn",
    "read_table",
    "register_skl2onnx",
    "train",
]

# Names load on first use: importing scikit-learn takes a second, which build scripts need not pay.
_HOMES = {
    "SVC": "_estimators.classifiers",
    "NuSVC": "_estimators.classifiers",
    "SVR": "_estimators.regressors",
    "NuSVR": "_estimators.regressors",
    "OneClassSVM": "_estimators.one_class",
    "IncrementalSVC": "_incremental.estimators",
    "IncrementalSVR": "_incremental.estimators",
    "IncrementalOneClassSVM": "_incremental.estimators",
    "SVCCV": "_search.estimators",
    "SVRCV": "_search.estimators",
    "AutoClassifier": "_auto.estimators",
    "AutoRegressor": "_auto.estimators",
    "AutoMultiTarget": "_auto.several",
    "AutoOutlierDetector": "_auto.detector",
    "train": "_auto.train",
    "read_table": "_tables.sources",
    "load": "_files.models",
    "from_sklearn": "_interchange.from_sklearn",
    "patch_sklearn": "_interchange.patch_sklearn",
    "register_skl2onnx": "_interchange.registration",
    "get_cmake_dir": "_installation",
    "get_include": "_installation",
    "instruction_set": "_installation",
    "__version__": "_installation",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        globals()[name] = getattr(import_module(f"smo.{_HOMES[name]}"), name)
        return globals()[name]
    if name in ("dask", "kernels", "plot"):
        return import_module(f"smo.{name}")
    if name in ("LinearSVC", "LinearSVR"):
        # hasattr needs an AttributeError, whose message "from smo import" would replace.
        is_imported = sys._getframe(1).f_globals.get("__name__") == "importlib._bootstrap"
        raise (ImportError if is_imported else AttributeError)(
            f"smo has no {name}. Use smo.{name[-3:]}(kernel='linear'), which solves a slightly "
            f"different problem (see docs/shipping.md), or keep sklearn.svm.{name}."
        )
    raise AttributeError(f"module 'smo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
