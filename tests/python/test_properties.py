"""Random problems of every kind end feasible and optimal, or say truthfully why not.

SMO_EXAMPLES sets how many each test draws, and SMO_SEED which.
"""

import os
import warnings
from dataclasses import dataclass

import clarabel
import numpy as np
import scipy.sparse as sp
from hypothesis import HealthCheck, event, example, given, seed, settings
from hypothesis import strategies as st

import kkt
import smo
from problems import ESTIMATORS, assert_optimal, coefficient_mass

EXAMPLES = int(os.environ.get("SMO_EXAMPLES", "400"))
EPSILON = np.finfo(float).eps


def seeded(test):
    quiet = settings(
        max_examples=EXAMPLES, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    return seed(int(os.environ.get("SMO_SEED", "0")))(quiet(test))


@dataclass
class Case:
    name: str
    params: dict
    rows: int
    features: int
    classes: int
    scale: float
    sparse: bool
    weighted: bool
    duplicates: bool
    seed: int

    def data(self):
        rng = np.random.default_rng(self.seed)
        y = np.arange(self.rows) % self.classes
        X = rng.standard_normal((self.rows, self.features)) + rng.uniform(0, 2) * y[:, None]
        if self.name.endswith("SVR"):
            y = X[:, 0] + rng.standard_normal(self.rows)
        if self.sparse:
            X = np.hstack([X, rng.random((self.rows, 30)) * (rng.random((self.rows, 30)) < 0.05)])
        if self.duplicates:
            X = X[rng.integers(max(1, self.rows // 2), size=self.rows)]
        if self.params["kernel"] in ("chi2", "intersection"):
            X = np.abs(X)
        weights = None
        if self.weighted:
            weights = rng.choice([0, 0.01, 1, 2, 30], self.rows)
            weights[: self.classes] = 1
        return X * self.scale, y, weights


def powers(low, high):
    return st.integers(low, high).map(lambda power: 10.0**power)


@st.composite
def cases(draw, most_rows, scales, costs, kernels):
    name = draw(st.sampled_from(ESTIMATORS))
    params = {
        "kernel": draw(st.sampled_from(kernels)),
        "gamma": draw(st.sampled_from(["scale", "scale", "auto"])),
    }
    params |= {"degree": draw(st.integers(1, 3)), "coef0": draw(st.sampled_from([0, 1]))}
    if name in ("SVC", "SVR", "NuSVR"):
        params["C"] = draw(costs)
    if name not in ("SVC", "SVR"):
        params["nu"] = draw(st.sampled_from([0.05, 0.3, 0.6, 1]))
    sizes = st.integers(4, most_rows), st.integers(1, 6), st.integers(2, 3)
    flags = (st.booleans(),) * 3
    return Case(name, params, *map(draw, (*sizes, scales, *flags, st.integers(0, 2**31))))


def fit(case):
    """The model, or None where the problem has none and the error says so."""
    X, y, weights = case.data()
    model = getattr(smo, case.name)(**case.params)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model.fit(sp.csr_array(X) if case.sparse else X, y, weights)
        except ValueError as error:
            assert case.name == "NuSVC"
            assert "infeasible" in str(error) or "vanished" in str(error)
            event("refused")
            return None
    assert (model.fit_status_ == 1) == any("cannot resolve" in str(w.message) for w in caught)
    return model


def gram(model, X):
    return kkt.kernel_values(
        X, X, model.kernel, getattr(model, "gamma_", 0), model.degree, model.coef0
    )


CONVEX = ["linear", "rbf", "poly", "laplacian", "chi2", "intersection"]


FLAT = {"kernel": "poly", "gamma": "auto", "degree": 3, "coef0": 0, "C": 0.1, "nu": 0.6}


@seeded
@example(Case("NuSVR", FLAT, 105, 6, 3, 1e-4, False, False, True, 499))
@given(cases(120, powers(-6, 6), powers(-4, 6), [*CONVEX, "sigmoid"]))
def test_converged_means_optimal_and_only_float64_stops_a_fit_short(case):
    if (model := fit(case)) is None:
        return
    X, y, weights = case.data()
    mass = max(coefficient_mass(model, dual) for dual in kkt.duals(model, X, y, weights))
    rounding = EPSILON * np.abs(gram(model, X)).max() * mass
    if model.fit_status_ == 0:
        event("converged")
        assert assert_optimal(model, X, y, weights) <= model.kkt_gap_ + 1e-7 + 20 * rounding
    else:
        event("beyond float64")
        assert rounding > model.tol / 1000


def clarabel_objective(dual, K):
    size, groups = len(dual.b), len(dual.sums)
    constraints = np.vstack([dual.group == np.arange(groups)[:, None], np.eye(size), -np.eye(size)])
    options = clarabel.DefaultSettings()
    options.verbose = False
    return clarabel.DefaultSolver(
        sp.csc_matrix(np.triu(K[np.ix_(dual.rows, dual.rows)])),
        -dual.t,
        sp.csc_matrix(constraints),
        np.r_[dual.sums, dual.upper, -dual.lower],
        [clarabel.ZeroConeT(groups), clarabel.NonnegativeConeT(2 * size)],
        options,
    ).solve()


@seeded
@given(cases(25, powers(-1, 0), powers(-2, 2), CONVEX))
def test_the_objective_is_a_general_solvers(case):
    case.params["tol"] = 1e-6
    if (model := fit(case)) is None or model.fit_status_ != 0:
        return
    X, y, weights = case.data()
    for dual in kkt.duals(model, X, y, weights):
        solution = clarabel_objective(dual, gram(model, X))
        if str(solution.status) == "Solved":
            event("compared")
            slack = 1e-6 * (1 + abs(solution.obj_val) + (dual.upper - dual.lower).sum())
            assert abs(dual.objective() - solution.obj_val) <= slack
