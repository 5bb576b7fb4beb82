"""Constrained trees, against a filter over all trees."""

import itertools
from collections import Counter
from functools import cache

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.stats import chisquare

from nd_automl import NestedDichotomy
from nd_automl.heuristics import exact
from nd_automl.tree import Constraint, clustering, encoding, moves, sampling
from nd_automl.tree.splits import group_of, joined, make_tree

CASES = {
    "free": (5, [], None),
    "partial": (6, [{1, 3, 4}], None),
    "nested": (7, [{0, 2, 4, 6}, {2, 6}, {1, 5}, {3}], None),
    "order": (6, [], (3, 0, 5, 1, 4, 2)),
    "both": (7, [{0, 5, 1, 4}], (3, 0, 5, 1, 4, 2, 6)),
}
cases = pytest.mark.parametrize("case", CASES)


@cache
def allowed(case):
    n, groups, order = CASES[case]
    runs = order and [set(order[i:j]) for i, j in itertools.combinations(range(n + 1), 2)]
    found = set()
    for tree in NestedDichotomy.enumerate(range(n)):
        own = [set(side) for split in tree.splits() for side in split]
        if all(g in own for g in groups) and (not order or all(g in runs for g in own)):
            found.add(tree.to_splits(range(n)))
    return Constraint(n, frozenset(map(group_of, groups)), order), found


@cases
def test_counts_and_the_list_of_trees(case):
    constraint, trees = allowed(case)
    assert sorted(exact.all_trees(constraint)) == sorted(trees)
    assert constraint.n_trees == len(trees)
    assert constraint.n_splits == len({split for tree in trees for split in tree})


@cases
def test_every_tree_has_as_many_codes_and_gets_its_own_back(case):
    constraint, trees = allowed(case)
    codes = itertools.product(*map(range, encoding.allowed_sizes(constraint)))
    counts = Counter(encoding.tree_of(code, constraint) for code in codes)
    assert counts.keys() == trees
    assert len(set(counts.values())) == 1
    assert all(encoding.tree_of(encoding.code_of(t, constraint), constraint) == t for t in trees)


@cases
def test_draws_are_uniform(case):
    constraint, trees = allowed(case)
    rng = np.random.default_rng(0)
    counts = Counter(sampling.uniform(constraint, rng) for _ in range(40 * len(trees)))
    assert counts.keys() == trees
    assert chisquare(list(counts.values())).pvalue > 0.01


@cases
def test_the_moves_are_exactly_the_free_ones_that_stay_allowed(case):
    constraint, trees = allowed(case)
    free = Constraint(constraint.n_classes)

    def neighbours(tree, rule):
        sides = [side for split in tree for side in split]
        kinds = moves.nni(tree, rule), [m for s in sides for m in moves.spr(tree, s, rule)]
        return [{moves.apply(tree, move) for move in kind} for kind in kinds]

    for tree in trees:
        assert neighbours(tree, constraint) == [own & trees for own in neighbours(tree, free)]


@cases
@pytest.mark.parametrize("method", ["ward", "average"])
def test_clustering_is_scipys_where_that_is_allowed(case, method):
    constraint, trees = allowed(case)
    n, rng, same = constraint.n_classes, np.random.default_rng(0), 0
    for tree in sorted(trees) * (200 // len(trees)):
        points = rng.normal(size=(n, 8)) / 2
        for side in (side for split in tree for side in split):
            points[[side >> i & 1 == 1 for i in range(n)]] += rng.normal(size=8) * side.bit_count()
        squares = clustering.squared_distances(points).clip(0)
        ours = clustering.ward(squares, constraint)
        if method == "average":
            ours = clustering.upgma(np.sqrt(squares), np.ones(n), constraint)
        assert ours in trees
        merges = linkage(points, method)[:, :2].astype(int).tolist()
        if (theirs := make_tree(joined(merges, [1 << i for i in range(n)]))) in trees:
            assert ours == theirs
            same += 1
    assert same > 10


@cases
def test_classes_without_rows_are_added_without_changing_the_others(case):
    constraint, trees = allowed(case)
    for present in itertools.combinations(range(constraint.n_classes), 4):
        for inner in exact.all_trees(constraint.among(present)):
            whole = constraint.completed(inner, present)
            assert whole in trees
            left = {group_of(i for i, c in enumerate(present) if sum(s) >> c & 1) for s in whole}
            assert set(map(sum, inner)) <= left
