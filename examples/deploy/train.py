"""Trains in Python, and saves the model that predict.cpp loads."""

from sklearn.datasets import load_iris

import smo

X, y = load_iris(return_X_y=True)
smo.SVC(C=10, probability=True, random_state=0).fit(X, y).save("iris.libsvm", format="libsvm")
