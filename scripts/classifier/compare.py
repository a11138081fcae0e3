"""Compares the models, the guesses and the rules, always leaving a whole kernel out."""
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from features import Labels, Matrix

SHIPPED = "k-NN"
NEIGHBOURS, LEAST_DISTANCE = 7, 0.1

MODELS = {name: make_pipeline(StandardScaler(), model) for name, model in {
    "Decision tree": DecisionTreeClassifier(min_samples_leaf=3, random_state=0),
    "k-NN": KNeighborsClassifier(NEIGHBOURS, weights=lambda gap: 1 / (gap + LEAST_DISTANCE)),
    "Logistic regression": LogisticRegression(C=10, max_iter=2000),
    "Random forest": RandomForestClassifier(50, min_samples_leaf=2, random_state=0),
    "SVM": SVC(C=10),
    "MLP": MLPClassifier((16,), alpha=1, solver="lbfgs", max_iter=2000, random_state=0),
}.items()}

# The published task. Kernels of the other limits take no part in it.
SIDES = {"compute": "compute", "cache-bandwidth": "bandwidth", "dram-bandwidth": "bandwidth"}


def held_out(model: Any, labels: Labels, kernels: Labels, views: list[Matrix],
             method: str = "predict") -> list[Any]:
    """Predicts each view of every kernel with a model that saw the first view of the others."""
    answers: list[list[Any]] = [[None] * len(labels) for _ in views]
    for kernel in np.unique(kernels):
        unseen = np.flatnonzero(kernels == kernel)
        fitted = clone(model).fit(np.delete(views[0], unseen, 0), np.delete(labels, unseen))
        for view, answer in zip(views, answers):
            for row, value in zip(unseen, getattr(fitted, method)(view[unseen])):
                answer[row] = value
    return [np.array(answer) for answer in answers]


def guesses(labels: Labels, kernels: Labels) -> dict[str, Matrix]:
    """For each way of guessing, the chance of its being right on each record."""
    shares, majority = [], []
    for label, kernel in zip(labels, kernels):
        names, counts = np.unique(labels[kernels != kernel], return_counts=True)
        shares.append(counts[names == label].sum() / counts.sum())
        majority.append(names[counts.argmax()] == label)
    return {"Uniform guess": np.full(len(labels), 1 / len(set(labels))),
            "Proportional guess": np.array(shares), "Majority guess": np.array(majority, float)}


def mean_of_classes(hits: Matrix, labels: Labels) -> float:
    return float(np.mean([hits[labels == label].mean() for label in np.unique(labels)]))


def sides_of(labels: Labels) -> Labels:
    return np.array([SIDES.get(label, "") for label in labels])
