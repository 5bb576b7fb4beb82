"""Shallow trees from how often classes are taken for each other."""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from nd_automl.tree.sampling import from_merges
from nd_automl.tree.splits import Tree


def from_confusions(mass: np.ndarray, columns: np.ndarray, rng: np.random.Generator) -> Tree:
    """Classes that are taken for the same classes come together.

    `mass[i, j]` is the probability that class i's rows give to class `columns[j]`. Ward's linkage
    merges small clusters first, so a row passes about log2(classes) nodes.
    """
    own = columns, np.arange(len(columns))
    mass = mass / mass.sum(axis=1, keepdims=True).clip(1e-300)
    mass[own] = 0
    mass[columns] = (mass[columns] + mass[columns].T) / 2
    mass /= np.sqrt(mass.sum(axis=0)).clip(1e-150)  # or all would crowd around the large classes
    mass[own] = mass[columns].max(axis=1)  # a class is as like itself as its nearest is
    points = np.sqrt(mass / mass.sum(axis=1, keepdims=True).clip(1e-300))
    points += rng.normal(0, 1e-3, points.shape)  # ties would make a chain
    points = points.astype(np.float32)
    squares = np.einsum("ij,ij->i", points, points)
    distances = -2 * points @ points.T
    distances += squares
    distances += squares[:, None]
    merges = linkage(np.sqrt(squareform(distances, checks=False).clip(0)), "ward")
    return from_merges(merges[:, :2].astype(int).tolist())
