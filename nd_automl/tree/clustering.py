"""Trees by merging the nearest classes, among the allowed trees."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from nd_automl.tree.constraint import Blocks, Constraint
from nd_automl.tree.splits import Split, Tree, joined, members


def squared_distances(points: np.ndarray) -> np.ndarray:
    squares = np.einsum("ij,ij->i", points, points)
    distances = -2 * points @ points.T
    distances += squares
    distances += squares[:, None]
    return distances


def ward(squares: np.ndarray, constraint: Constraint) -> Tree:
    """Ward's linkage, from squared distances. It merges small clusters first, so a row passes
    about log2(classes) nodes."""

    def join(blocks: Blocks) -> list[Split]:
        means, sizes = _between(squares, np.ones(len(squares)), blocks)
        if (sizes > 1).any():  # between the blocks' centres
            means = means - (np.diag(means) + np.diag(means)[:, None]) / 2
        if constraint.in_order:
            costs = 2 * means / (1 / sizes + 1 / sizes[:, None])
            return list(_merged(costs, sizes, blocks, in_order=True, by_ward=True))
        # SciPy takes no sizes, so a block is that many points in one place.
        owners = np.repeat(np.arange(len(blocks)), sizes.astype(int))
        if spare := len(owners) - len(blocks):
            means = means[np.ix_(owners, owners)].clip(1e-12) * (owners != owners[:, None])
        pairs = squareform(means, checks=False)
        merges = linkage(np.sqrt(pairs.clip(0, out=pairs), out=pairs), "ward")
        return joined(merges[:, :2].astype(int).tolist(), [blocks[i] for i in owners])[spare:]

    return constraint.resolve(join)


def upgma(distances: np.ndarray, weights: np.ndarray, constraint: Constraint) -> Tree:
    """Average linkage, in which classes have these weights."""
    return constraint.resolve(
        lambda blocks: _merged(*_between(distances, weights, blocks), blocks, constraint.in_order)
    )


def _between(
    distances: np.ndarray, weights: np.ndarray, blocks: Blocks
) -> tuple[np.ndarray, np.ndarray]:
    """The mean distance between two blocks' classes, and each block's weight."""
    classes = [index for block in blocks for index in members(block)]
    if classes != list(range(len(distances))):
        distances, weights = distances[np.ix_(classes, classes)], weights[classes]
    if len(classes) == len(blocks):
        return distances, weights
    owners = np.repeat(np.arange(len(blocks)), [block.bit_count() for block in blocks])
    sizes = np.bincount(owners, weights)
    shares = sparse.csr_array((weights / sizes[owners], (owners, np.arange(len(owners)))))
    return shares @ (shares @ distances).T, sizes


def _merged(
    distances: np.ndarray, sizes: np.ndarray, blocks: Blocks, in_order: bool, by_ward: bool = False
) -> Iterator[Split]:
    """Merge the nearest two blocks, or the nearest neighbours in order, until one is left."""
    distances, sizes, blocks = distances.astype(float), sizes.astype(float), list(blocks)
    np.fill_diagonal(distances, np.inf)
    left = list(range(len(blocks)))
    while left[1:]:
        if in_order:
            i, j = left[distances[left[:-1], left[1:]].argmin() :][:2]
        else:
            i, j = divmod(int(distances.argmin()), len(blocks))
        yield blocks[i], blocks[j]
        others = sizes * by_ward  # the update of Lance and Williams
        merged = (sizes[i] + others) * distances[i] + (sizes[j] + others) * distances[j]
        merged = (merged - others * distances[i, j]) / (sizes[i] + sizes[j] + others)
        distances[i] = distances[:, i] = merged
        distances[j] = distances[:, j] = np.inf
        blocks[i] |= blocks[j]
        sizes[i] += sizes[j]
        left.remove(j)


def from_confusions(
    mass: np.ndarray, columns: np.ndarray, rng: np.random.Generator, constraint: Constraint
) -> Tree:
    """Classes that are taken for the same classes come together.

    `mass[i, j]` is the probability that class i's rows give to class `columns[j]`.
    """
    own = columns, np.arange(len(columns))
    mass = mass / mass.sum(axis=1, keepdims=True).clip(1e-300)
    mass[own] = 0
    mass[columns] = (mass[columns] + mass[columns].T) / 2
    mass /= np.sqrt(mass.sum(axis=0)).clip(1e-150)  # or all would crowd around the large classes
    mass[own] = mass[columns].max(axis=1)  # a class is as like itself as its nearest is
    points = np.sqrt(mass / mass.sum(axis=1, keepdims=True).clip(1e-300))
    points += rng.normal(0, 1e-3, points.shape)  # ties would make a chain
    return ward(squared_distances(points.astype(np.float32)), constraint)
