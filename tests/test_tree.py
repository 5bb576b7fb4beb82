import contextlib
import itertools
import math
import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from nd_automl import NestedDichotomy
from nd_automl.tree import Constraint, moves, newick, sampling
from nd_automl.tree.splits import divisions

codes = st.integers(2, 40).flatmap(
    lambda n: st.tuples(*(st.integers(0, 2 * i) for i in range(n - 1)))
)


def by_recursion(labels):
    """Every tree as Newick text, by the definition and not by the encoding."""
    if len(labels) == 1:
        yield labels[0]
    for size in range(1, len(labels)):
        for right in itertools.combinations(labels[1:], size):
            left = [label for label in labels if label not in right]
            yield from (f"({a},{b})" for a in by_recursion(left) for b in by_recursion(right))


def test_enumeration_gives_all_945_trees_on_six_classes():
    trees = list(NestedDichotomy.enumerate("ABCDEF"))
    assert len(trees) == NestedDichotomy.count(6) == 945
    assert set(trees) == {NestedDichotomy.parse(text) for text in by_recursion("ABCDEF")}


def test_uniform_sampling_passes_a_chi_square_test():
    rng = np.random.default_rng(0)
    counts = Counter(NestedDichotomy.random("ABCDE", rng) for _ in range(5000))
    assert len(counts) == 105
    assert chisquare(list(counts.values())).pvalue > 0.01


def test_biased_sampling_follows_equation_6():
    rng = np.random.default_rng(0)
    trees = [NestedDichotomy.random("ABCDEF", rng, biased=True) for _ in range(2000)]
    sizes = np.bincount([len(tree.splits()[0][0]) for tree in trees])[1:]
    expected = np.array([math.comb(6, 1), math.comb(6, 2), math.comb(6, 3) / 2]) / 31
    assert chisquare(sizes, expected * 2000).pvalue > 0.01


@given(codes)
def test_the_encoding_round_trips(code):
    assert NestedDichotomy.decode(code, range(len(code) + 1)).encode() == list(code)


@given(st.lists(st.text(), min_size=2, max_size=12, unique=True), st.integers(0, 99))
def test_newick_round_trips_any_labels(labels, seed):
    tree = NestedDichotomy.random(labels, seed)
    parsed = NestedDichotomy.parse(str(tree))
    assert parsed == tree
    assert sorted(parsed.labels) == sorted(labels)


@given(st.text("(),:;'[] ab1", max_size=16))
def test_any_text_is_a_tree_or_a_value_error(text):
    with contextlib.suppress(ValueError):
        tree = NestedDichotomy.parse(text)
        assert len(tree.splits()) == len(tree.labels) - 1


def test_child_order_branch_lengths_and_comments_are_ignored():
    tree = NestedDichotomy.parse("(C,((A,D),(B,E)))")
    other = NestedDichotomy.parse("(((E:0.1, B)x:2e-1,(D,A)[note]),\n C);")
    assert (other, hash(other), str(other)) == (tree, hash(tree), "(C,((A,D),(B,E)))")
    assert pickle.loads(pickle.dumps(tree)) == tree != NestedDichotomy.parse("(A,((C,D),(B,E)))")
    with pytest.raises(AttributeError):
        tree._text = "(A,B)"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("(A,(B,C,D))", r"\(B,C,D\) has 3"),
        ("(A,(B,A))", "repeat.*A"),
        ("(A,B", "ends"),
        ("(A,B))", "character 6"),
        ("A", "two classes"),
    ],
)
def test_a_bad_tree_is_named(text, named):
    with pytest.raises(ValueError, match=named):
        NestedDichotomy.parse(text)


def test_a_deep_chain_needs_no_recursion():
    text = "(" * 4999 + "0" + "".join(f",{i})" for i in range(1, 5000))
    tree = NestedDichotomy.parse(text)
    assert NestedDichotomy.decode(tree.encode(), range(5000)) == tree


def test_tree_text_has_a_limit():
    with pytest.raises(ValueError, match="limited"):
        NestedDichotomy.parse("(" * (newick.MAX_CHARACTERS + 1))


def test_nni_changes_two_nodes_and_reaches_every_tree():
    seen = [sampling.uniform(Constraint(5), np.random.default_rng(0))]
    for tree in seen:
        for move in moves.nni(tree, Constraint(5)):
            moved = moves.apply(tree, move)
            assert len(set(moved) - set(tree)) == 2
            seen += [moved] * (moved not in seen)
    assert len(seen) == 105


@given(st.integers(3, 12), st.integers(0, 99))
def test_spr_gives_other_valid_trees(n, seed):
    tree = sampling.uniform(Constraint(n), np.random.default_rng(seed))
    for subtree in (side for split in tree for side in split):
        places = moves.spr(tree, subtree, Constraint(n))
        assert len(places) == 2 * (n - subtree.bit_count()) - 2
        for moved in (moves.apply(tree, move) for move in places):
            assert NestedDichotomy.from_splits(moved, range(n)).to_splits(range(n)) == moved != tree


def test_a_group_of_five_has_fifteen_splits():
    assert len(set(divisions(0b1011101))) == 15
