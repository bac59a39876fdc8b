"""The main table as a picture."""

from pathlib import Path

from matplotlib.figure import Figure


def draw(ratios: dict[str, tuple[float, float]], title: str, path: Path) -> None:
    """`ratios` holds, for each workload, the fastest peer's fit and predict times over ours."""
    names = sorted(ratios, key=lambda name: ratios[name][0])
    figure = Figure(figsize=(9, 1.3 + 0.27 * len(names)), layout="constrained")
    for column, (axes, call) in enumerate(
        zip(figure.subplots(1, 2, sharey=True), ("Fit", "Predict"), strict=True)
    ):
        values = [ratios[name][column] for name in names]
        bars = axes.barh(names, [value - 1 for value in values], left=1, color=f"C{column}")
        axes.bar_label(bars, [f"{value:.3g}" for value in values], padding=3, fontsize=8)
        axes.set(xscale="log", xlim=(min(1, *values), 2 * max(values)), title=call)
        axes.set_xlabel("Times faster than the fastest peer")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(title, fontsize=9)
    figure.savefig(path, dpi=100)
