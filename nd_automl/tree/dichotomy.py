"""A nested dichotomy over the user's own labels."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from nd_automl.tags import stored
from nd_automl.tree import drawing, encoding, newick, sampling
from nd_automl.tree.constraint import Constraint
from nd_automl.tree.splits import Merges, Tree, as_merges, joined, make_tree

Labels = tuple[Any, ...]


@stored("dichotomy")
class NestedDichotomy:
    """A binary tree over class labels: immutable, hashable, and blind to the order of children.

    Labels keep their type and are compared by their text, as Newick knows no other type.

    >>> tree = NestedDichotomy.parse("(((E,B),(A,D)),C);")
    >>> print(tree)
    (C,((A,D),(B,E)))
    >>> tree.splits()[0]
    (('C',), ('A', 'B', 'D', 'E'))
    >>> NestedDichotomy.decode(tree.encode(), tree.labels) == tree
    True
    """

    _labels: Labels
    _merges: tuple[tuple[int, int], ...]
    _text: str

    def __init__(self, labels: Iterable[Any], merges: Merges) -> None:
        given = _checked(labels)
        order = sorted(range(len(given)), key=lambda leaf: natural(given[leaf]))
        number = np.argsort(order).tolist() + list(range(len(given), 2 * len(given) - 1))
        rank = [(1, leaf) for leaf in range(len(given))]  # size, then lowest leaf
        ordered = []
        for merge in merges:
            a, b = sorted((number[node] for node in merge), key=rank.__getitem__)
            rank.append((rank[a][0] + rank[b][0], min(rank[a][1], rank[b][1])))
            ordered.append((a, b))
        labels = tuple(given[leaf] for leaf in order)
        text = newick.write([str(label) for label in labels], ordered)
        vars(self).update(_labels=labels, _merges=tuple(ordered), _text=text)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read Newick text. The labels are strings."""
        return cls(*newick.read(text))

    @classmethod
    def decode(cls, code: Sequence[int], labels: Iterable[Any]) -> Self:
        """The tree with this integer encoding. The order of `labels` does not matter."""
        ordered = sorted(_checked(labels), key=natural)
        if len(code) != len(ordered) - 1:
            raise ValueError(f"{len(ordered)} labels need {len(ordered) - 1} entries: {len(code)}.")
        return cls(ordered, encoding.decode(code))

    @classmethod
    def random(
        cls, labels: Iterable[Any], random_state: Any = None, *, biased: bool = False
    ) -> Self:
        """A uniform tree or, with `biased`, one whose every split is uniform."""
        labels, rng = sorted(_checked(labels), key=natural), np.random.default_rng(random_state)
        draw = sampling.biased if biased else sampling.uniform
        return cls.from_splits(draw(Constraint(len(labels)), rng), labels)

    @staticmethod
    def count(n_classes: int) -> int:
        """The number of trees, (2n - 3)!!."""
        return math.prod(encoding.code_sizes(n_classes))

    @classmethod
    def enumerate(cls, labels: Iterable[Any]) -> Iterator[Self]:
        """Every tree over these labels, one at a time."""
        labels = _checked(labels)
        for code in itertools.product(*map(range, encoding.code_sizes(len(labels)))):
            yield cls(labels, encoding.decode(code))

    @classmethod
    def from_splits(cls, tree: Tree, labels: Sequence[Any]) -> Self:
        """From the working form, in which class i is `labels[i]`."""
        return cls(labels, as_merges(tree, (1 << leaf for leaf in range(len(labels)))))

    def to_splits(self, labels: Sequence[Any]) -> Tree:
        """The working form, in which class i is `labels[i]`. Leaves are matched by their text."""
        index = {str(label): i for i, label in enumerate(labels)}
        own = newick.as_meant([str(label) for label in self._labels], index)
        if lacking := sorted(index.keys() - set(own)):
            raise ValueError(f"The tree lacks these classes: {lacking[:10]}.")
        if unknown := sorted(set(own) - index.keys()):
            raise ValueError(f"The tree has leaves that are not classes: {unknown[:10]}.")
        return make_tree(joined(self._merges, [1 << index[name] for name in own]))

    @property
    def labels(self) -> Labels:
        """The labels, sorted: numbers by value, then text."""
        return self._labels

    @property
    def merges(self) -> Merges:
        return self._merges

    def to_newick(self) -> str:
        """With the final semicolon, which other programs want in a file."""
        return f"{self._text};"

    def encode(self) -> list[int]:
        """n - 1 integers; entry i is in 0..2i."""
        return encoding.encode(self._merges)

    def splits(self) -> list[tuple[Labels, Labels]]:
        """The left and right labels of each inner node, in the order of the Newick text."""
        n = len(self._labels)
        under = [[leaf] for leaf in range(n)]
        for a, b in self._merges:
            under.append(sorted(under[a] + under[b]))
        named = [tuple(self._labels[leaf] for leaf in leaves) for leaves in under]
        found, waiting = [], [2 * n - 2]
        while waiting:
            if (node := waiting.pop()) >= n:
                a, b = self._merges[node - n]
                found.append((named[a], named[b]))
                waiting += [b, a]
        return found

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"NestedDichotomy.parse({self._text!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NestedDichotomy) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A NestedDichotomy is immutable.")

    def _repr_svg_(self) -> str:
        return drawing.svg(self.to_splits(self._labels), self._labels)


def _checked(labels: Iterable[Any]) -> list[Any]:
    plain = [x.item() if isinstance(x, np.number | np.bool_ | np.str_) else x for x in labels]
    if repeated := [name for name, count in Counter(map(str, plain)).items() if count > 1]:
        raise ValueError(f"A class may appear only once, but these repeat: {repeated[:10]}.")
    if len(plain) < 2:
        raise ValueError(f"A tree needs at least two classes, got {plain}.")
    return plain


def natural(label: Any) -> tuple[float, str]:
    """The order of a tree's labels: numbers by value, then text."""
    text = str(label)
    return (float(text) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text) else math.inf), text
