"""Estimators that add and forget samples. An update happens in ``update.py``."""

# The pickles of smo 0.1.0 look for these here.
from smo._incremental.estimators import IncrementalOneClassSVM, IncrementalSVC, IncrementalSVR

__all__ = ["IncrementalOneClassSVM", "IncrementalSVC", "IncrementalSVR"]
