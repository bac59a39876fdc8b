"""``SVCCV`` and ``SVRCV``: the search for a kernel and its parameters."""

# The pickles of smo 0.1.0 look for these here.
from smo._search.estimators import SVCCV, SVRCV

__all__ = ["SVCCV", "SVRCV"]
