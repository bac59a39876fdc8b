"""Our estimators in place of scikit-learn's, under their names in others' code."""

import sys
from contextlib import ExitStack
from types import ModuleType

from sklearn.svm import _classes  # Which a patch leaves alone.

import smo

#: scikit-learn's own classes, whether or not they are patched.
ORIGINALS = {
    name: getattr(_classes, name) for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")
}


def patch_sklearn() -> ExitStack:
    """Make ``SVC``, ``NuSVC``, ``SVR``, ``NuSVR`` and ``OneClassSVM`` of ``sklearn.svm`` smo's.

    That also holds in modules that have already imported them under those names. In a ``with``
    statement it lasts for the block; but a module that first imports them there keeps smo's.
    """
    undoing = ExitStack()
    for place, module in list(sys.modules.items()):
        # skl2onnx compares a model's class with these names to tell what to make of it.
        is_spared = place.startswith(("sklearn.svm._", "skl2onnx."))
        if is_spared or not issubclass(type(module), ModuleType):
            continue
        names = object.__getattribute__(module, "__dict__")  # Without waking a lazy module.
        for name, theirs in ORIGINALS.items():
            if names.get(name) is theirs:
                names[name] = getattr(smo, name)
                undoing.callback(names.__setitem__, name, theirs)
    return undoing
