"""smo info"""

from argparse import Namespace
from typing import Any

import smo
from smo._tables.labels import label_text
from smo._tables.table import listed


def run(options: Namespace) -> None:
    print(describe(smo.load(options.model)))


def describe(model: Any) -> str:
    inner = vars(model).get("estimator_") or vars(model).get("best_estimator_") or model
    if not inner.__sklearn_is_fitted__():
        return f"{type(inner).__name__} that has forgotten all its samples"
    if hasattr(model, "summary"):
        lines = [model.summary()]
    else:
        kernel = " ".join(repr(getattr(inner, "kernel_", inner.kernel)).split())
        lines = [
            f"{type(inner).__name__} on {inner.n_features_in_:,} features, with the kernel {kernel}"
        ]
        lines.append(f"{len(inner.support_):,} support vectors")
    if hasattr(model, "classes_"):
        lines.append(f"Classes: {listed(list(map(label_text, model.classes_.tolist())), 20)}")
    if hasattr(model, "index_base_"):
        lines.append(f"Feature indices start at {model.index_base_}")
    if hasattr(model, "partial_fit"):
        lines.append(f"Keeps {len(inner.sample_ids_):,} rows, and can be updated")
    if hasattr(inner, "objective_"):  # A LIBSVM file does not say.
        rho = f", rho = {-inner.intercept_[0]:.6f}" if len(inner.intercept_) == 1 else ""
        lines.append(f"obj = {inner.objective_:.6f}{rho}, KKT gap = {inner.kkt_gap_:.3g}")
    return "\n".join(lines)
