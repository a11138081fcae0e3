"""Draws the data set in two dimensions with t-SNE."""
from pathlib import Path

import numpy as np
from matplotlib import rcParams
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from sklearn.preprocessing import StandardScaler

from features import Labels, Matrix

# Okabe and Ito's colours, each with a shape of its own.
STYLES = zip(("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#555555"),
             "osD^vP*")


def draw(features: Matrix, labels: Labels, missed: Labels, path: Path) -> None:
    points = TSNE(init="pca", learning_rate="auto", random_state=0).fit_transform(
        StandardScaler().fit_transform(features))
    rcParams["font.size"] = 9
    figure = Figure(figsize=(7.5, 4.6), layout="constrained")
    axes = figure.subplots()
    for label, (color, shape) in zip(np.unique(labels), STYLES):
        axes.scatter(*points[labels == label].T, s=18, c=color, marker=shape, label=label)
    axes.scatter(*points[missed].T, s=90, facecolors="none", edgecolors="black", linewidths=0.6,
                 label="missed when left out")
    axes.set(xticks=[], yticks=[], title=f"t-SNE of {len(labels)} model-labelled records")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.savefig(path, dpi=110, metadata={"Software": None})
