"""Draws the pictures in docs/images."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs, make_moons
from sklearn.model_selection import train_test_split

import smo

IMAGES = Path(__file__).parent / "images"


def pair_of_axes():
    return plt.subplots(1, 2, figsize=(10, 4), layout="constrained")


def training_and_test(name, model, X, y):
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
    model.fit(X, y)
    figure, (left, right) = pair_of_axes()
    for ax, title, data in [(left, "Training", (X, y)), (right, "Test", (X_test, y_test))]:
        smo.plot.decision_surface(model, *data, ax=ax)
        ax.set_title(f"{title}, {name} kernel: {model.score(*data):.0%} right")
    figure.savefig(IMAGES / f"{name.lower()}.png", dpi=80)


IMAGES.mkdir(exist_ok=True)
separable = make_blobs(200, centers=[(-2, -1.5), (2, 1.5)], cluster_std=0.8, random_state=0)
training_and_test("linear", smo.SVC(kernel="linear", C=100), *separable)
moons = make_moons(400, noise=0.25, random_state=0)
training_and_test("Gaussian", smo.SVC(C=10, gamma=1), *moons)

figure, (left, right) = pair_of_axes()
grid = {"C": 4.0 ** np.arange(-3, 6), "gamma": 4.0 ** np.arange(-4, 4)}
smo.plot.search_scores(smo.SVCCV(grid).fit(*moons), ax=left)
smo.plot.convergence(smo.SVC(C=10, gamma=1), *moons, ax=right)
figure.savefig(IMAGES / "search.png", dpi=80)
