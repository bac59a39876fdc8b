"""A pytest plugin that makes sklearn.svm's five kernel estimators ours."""

import pytest
import sklearn.svm

import smo
from problems import ESTIMATORS

for name in ESTIMATORS:
    setattr(sklearn.svm, name, getattr(smo, name))

EXPECTED_FAILURES = {}


def pytest_collection_modifyitems(items):
    # Tests of the linear estimators, which smo does not replace, would pass and show nothing.
    items[:] = [item for item in items if not any(word in item.originalname for word in NOT_OURS)]
    for item in items:
        if reason := EXPECTED_FAILURES.get(item.name) or EXPECTED_FAILURES.get(item.originalname):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


NOT_OURS = ("linearsv", "liblinear", "lsvc", "linear_svm", "crammer", "dual_auto")
