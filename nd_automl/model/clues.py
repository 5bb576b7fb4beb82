"""What tells a node's sides apart, in the user's own columns and words.

Each column is judged alone, from counts by class. That describes the data, whatever the learner.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from nd_automl.columns import kinds, values, words
from nd_automl.learners.training import Problem, subsample
from nd_automl.learners.views.screening import best_columns
from nd_automl.tags import stored
from nd_automl.tree.splits import Split, members

_CELLS, _MOST_ROWS = 1_500_000, 20_000  # counted; a letter is a cell
_MOST_NUMBERS, _BINS = 300, 32
_MOST_TERMS = 5000  # of each column
_SHOWN = 3
_LEAST_GAP = 0.05  # between the sides' shares of rows
_LEAST_ODDS = 1.5


@stored("terms")
@dataclass
class Terms:
    """A category's levels, or a text's words."""

    position: int
    name: str
    is_text: bool
    lexicon: words.Lexicon

    @classmethod
    def fit(cls, X: Any, position: int, name: str, is_text: bool) -> Self:
        counts, terms = cls._counted(values.column_at(X, position), is_text)
        rows = counts.getnnz(axis=0)
        if is_text:
            rows *= (rows > 1) & [*map(_is_word, terms)]
        kept = np.argsort(-rows, kind="stable")[: min(np.count_nonzero(rows), _MOST_TERMS)]
        return cls(position, name, is_text, words.Lexicon.of(sorted(set(terms[kept]))))

    def marks(self, X: Any) -> sparse.csr_matrix:
        counted = self._counted(values.column_at(X, self.position), self.is_text)
        return words.in_order_of(self.lexicon, counted).sign()

    @staticmethod
    def _counted(column: pd.Series, is_text: bool) -> words.Counts:
        if is_text:
            places, (counts, terms) = words.count_words(column, pairs=False)
            return counts[places], terms
        codes, names = values.factorize(column)
        one_hot = sparse.identity(len(names), np.float32, format="csr")
        return one_hot[codes % len(names)], np.array(names, dtype=object)


@stored("clues")
@dataclass
class Clues:
    numbers: list[int]
    dates: list[int]
    names: list[str]  # of the numbers, and then of the dates
    edges: np.ndarray  # of their bins
    terms: list[Terms]
    counts: Any  # (classes, bins and terms)
    class_rows: np.ndarray

    @classmethod
    def fit(cls, problem: Problem) -> Self:
        X, own = values.as_table(problem.X), problem.kinds
        names = (
            [*map(str, X.columns)]
            if isinstance(X, pd.DataFrame)
            else [f"x{j}" for j in range(X.shape[1])]
        )
        texts, dates = kinds.positions(own, kinds.TEXT), kinds.positions(own, kinds.DATE)
        width = min(X.shape[1], _MOST_NUMBERS) + sum(
            values.mean_length(values.column_at(X, j)) for j in texts
        )
        size = max(min(int(_CELLS / width), _MOST_ROWS), 2 * problem.n_classes)
        problem = replace(problem, X=X, weights=None).take(subsample(problem.y, size, 0))
        X = problem.X

        numbers = list(range(X.shape[1])) if own is None else kinds.positions(own, kinds.NUMBER)
        if len(numbers) > _MOST_NUMBERS:
            every = (
                X.astype(float)
                if sparse.issparse(X)
                else np.nan_to_num(values.as_numbers(X, numbers, "float64"))
            )
            numbers = [numbers[i] for i in best_columns(replace(problem, X=every), _MOST_NUMBERS)]
        terms = [
            Terms.fit(X, j, names[j], j in texts)
            for j in kinds.positions(own, kinds.CATEGORY, kinds.TEXT)
        ]
        clues = cls(
            numbers,
            dates,
            [names[j] for j in numbers + dates],
            np.zeros(0),
            terms,
            None,
            problem.totals,
        )
        ordered = np.sort(clues._numbers(X), axis=0)  # gaps come last
        places = np.outer(np.arange(1, _BINS) / _BINS, (~np.isnan(ordered)).sum(axis=0))
        clues.edges = np.take_along_axis(ordered, places.astype(int), axis=0).T
        clues.counts = problem.class_sums(clues._marks(X))
        return clues

    def at(self, split: Split) -> list[dict[str, Any]]:
        """The columns that best tell the sides apart, best first.

        Each has a `name`, and either an ROC area `auc` and the side where it is `higher`, or each
        side's `words`.
        """
        (left, n_left), (right, n_right) = map(self._sum, split)
        if not (n_left and n_right):
            return []
        start = len(self.names) * _BINS
        a, b = (side[:start].reshape(-1, _BINS) for side in (left, right))
        pairs = (a.sum(axis=1) * b.sum(axis=1)).clip(1)
        gaps = (a * (2 * b.cumsum(axis=1) - b - b.sum(axis=1, keepdims=True))).sum(axis=1) / pairs
        gaps *= pairs / (n_left * n_right)  # a row with no value tells nothing
        found = [(abs(gaps[i]), _column(self.names[i], gaps[i])) for i in _top(abs(gaps))]
        for terms in self.terms:
            own = slice(start, start := start + len(terms.lexicon))
            a, b = left[own] / n_left, right[own] / n_right
            gaps, strings = a - b, terms.lexicon.strings
            if terms.is_text:
                # A word that only one side uses says more than a commoner one that both use.
                leads = np.where(abs(gaps) > _LEAST_GAP, gaps * abs(gaps) / (a + b + 0.02), 0)
                best = [_top(leads), _top(-leads)]
                clue = {"name": terms.name, "words": [strings[side].tolist() for side in best]}
                found.append((min(1, max(abs(gaps[side]).sum() for side in best)), clue))
            else:
                found += [
                    (abs(gaps[i]), _column(f"{terms.name} = {strings[i]}", gaps[i]))
                    for i in _top(abs(gaps))[:1]
                ]
        return [
            clue for gap, clue in sorted(found, key=lambda f: -f[0])[:_SHOWN] if gap > _LEAST_GAP
        ]

    def of_row(self, row: Any, chosen: int, other: int) -> str:
        """The words and values of one row that are most typical of the chosen side."""
        (own, n_own), (rest, n_rest) = self._sum(chosen), self._sum(other)
        has = self._marks(row).indices
        usual = (own[has] + rest[has] + 1) / (n_own + n_rest + 1)
        odds = (own[has] + usual) / (n_own + 1) / ((rest[has] + usual) / (n_rest + 1))
        said: dict[str, list[str]] = {}
        ends = np.cumsum([len(self.names) * _BINS, *(len(terms.lexicon) for terms in self.terms)])
        for mark in has[_top(odds - _LEAST_ODDS)]:
            if (block := int(np.searchsorted(ends, mark, "right"))) == 0:
                cell = values.column_at(row, [*self.numbers, *self.dates][mark // _BINS]).iloc[0]
                shown = f"{cell:.6g}" if isinstance(cell, float | np.floating) else str(cell)
                said[f"{self.names[mark // _BINS]} ="] = [
                    shown.removesuffix("+00:00").removesuffix(" 00:00:00")
                ]
            else:
                terms = self.terms[block - 1]
                lead = f"{terms.name}:" if terms.is_text else f"{terms.name} ="
                said.setdefault(lead, []).append(terms.lexicon.strings[mark - ends[block - 1]])
        return "; ".join(f"{lead} {', '.join(items)}" for lead, items in said.items())

    def _numbers(self, X: Any) -> np.ndarray:
        days = [values.as_days(values.column_at(X, j)) for j in self.dates]
        return np.column_stack(
            [values.as_numbers(values.as_table(X), self.numbers, "float64"), *days]
        )

    def _marks(self, X: Any) -> sparse.csr_matrix:
        """For each row, a 1 for each bin and term that it has."""
        numbers = self._numbers(X)
        bins = np.empty(numbers.shape, int)
        for i, edges in enumerate(self.edges):
            bins[:, i] = i * _BINS + np.searchsorted(edges, numbers[:, i])
        known = ~np.isnan(numbers)
        marks = np.ones(known.sum(), np.float32), (np.nonzero(known)[0], bins[known])
        binned = sparse.csr_matrix(marks, (len(numbers), len(self.names) * _BINS))
        return sparse.hstack([binned, *(terms.marks(X) for terms in self.terms)], format="csr")

    def _sum(self, group: int) -> tuple[np.ndarray, float]:
        """A group's counts and rows. SciPy's own indexing would take most of `describe`'s time."""
        classes, starts = members(group), self.counts.indptr
        own = np.concatenate([np.arange(starts[c], starts[c + 1]) for c in classes])
        counts = np.bincount(self.counts.indices[own], self.counts.data[own], self.counts.shape[1])
        return counts, float(self.class_rows[classes].sum())


def _is_word(term: str) -> bool:
    """Not a mark, nor the "t" of "can't". One ideograph is a word."""
    return any(map(str.isalnum, term)) and (len(term) > 1 or not term.isascii())


def _top(scores: np.ndarray) -> np.ndarray:
    positive = np.flatnonzero(scores > 0)
    return positive[np.argsort(-scores[positive], kind="stable")[:_SHOWN]]


def _column(name: str, gap: float) -> dict[str, Any]:
    return {"name": name, "auc": float(1 + abs(gap)) / 2, "higher": "left" if gap > 0 else "right"}


def as_text(clues: list[dict[str, Any]]) -> str:
    """A node's clues in one line, with the left side's words before the right's."""
    return "; ".join(
        f"{clue['name']}: {' | '.join(', '.join(side) or '–' for side in clue['words'])}"
        if "words" in clue
        else clue["name"]
        for clue in clues
    )
