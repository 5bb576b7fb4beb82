"""The parts of one training table, and the dense and codes views that are made of them.

Each method fits its part once, and returns the key under which `Rows` gives the part's output.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from nd_automl.columns import kinds, values
from nd_automl.columns.words import Lexicon, Words
from nd_automl.learners import clock
from nd_automl.learners.training import Part, Problem, Training
from nd_automl.learners.views import encoders, screening
from nd_automl.learners.views.columns import Columns
from nd_automl.learners.views.scaling import (
    DENSE_WIDTH,
    FROM_CLASSES,
    PLAIN,
    SPARSE_WIDTH,
    Chosen,
    fit_scaling,
    seen,
)

VIEWS = ("dense", "codes", "sparse", "crossed")
TOPICS, TELLING_WORDS, PROFILE_WIDTH = 24, 60, 4  # columns for each text or large code
_REPEATED = 0.5  # the share of a text column's rows that must recur for it to be a code too


class Layout:
    def __init__(self, training: Training) -> None:
        self.training = training
        self.problem = problem = training.problem
        self.columns = Columns.fit(problem)
        self.texts = kinds.positions(problem.kinds, kinds.TEXT)
        self.levels: dict[int, Lexicon] = {}
        for j in kinds.positions(problem.kinds, kinds.CATEGORY, kinds.TEXT):
            counts = values.level_counts(values.column_at(problem.X, j))
            counts = counts[counts > 1] if j in self.texts else counts
            if counts.sum() >= _REPEATED * len(problem.y):
                self.levels[j] = Lexicon.of(sorted(counts.index, key=_natural))
        for j in kinds.positions(problem.kinds, kinds.PRESENCE):
            self.levels[j] = Lexicon.of([values.GAP])
        one_hot = dict(self.columns.levels)
        self.large = [j for j in self.levels if j not in one_hot]
        self._is_extended = bool(self.texts or self.large or self.columns.dates)

    @classmethod
    def of(cls, training: Training) -> "Layout":
        return training.shared("layout", lambda: cls(training))

    @property
    def is_mixed(self) -> bool:
        """Whether the dense view loses much: the table has text or large codes, or is sparse."""
        return bool(self.texts or self.large or self.columns.stays_sparse)

    @property
    def is_plain(self) -> bool:
        """Whether the table is a dense one of numbers only."""
        return not (self.is_mixed or self.levels or self.columns.dates)

    @property
    def is_wide(self) -> bool:
        return len(self.columns.means) > max(len(self.problem.y), DENSE_WIDTH)

    def part(self, key: str, fit: Callable[[], Part | tuple[Part, Any]]) -> str:
        """`fit` may add the training rows' output, where `apply` would leak or repeat work."""
        if key not in self.training.parts:
            clock.check()
            if isinstance(part := fit(), tuple):
                part, self.training.rows.outputs[key] = part
            self.training.parts[key] = part
        return key

    def seen(self, key: str) -> Problem:
        return seen(self.training, key)

    def dense(self, scaling: str = PLAIN) -> str:
        """Numbers, one-hot categories, and a few columns for each date, text and large code."""
        if self._is_extended:
            waves = [self.part("waves", partial(encoders.Waves, key)) for key in self._calendar()]
            self.part(PLAIN, lambda: encoders.Joined([*waves, *self._compact(), self._plain()]))
        plain = self._plain()
        if scaling == PLAIN:
            return PLAIN
        rows = self.training.rows
        if scaling in FROM_CLASSES and rows[self.dense("standard")].shape[1] > DENSE_WIDTH:
            return "standard"  # too many columns to learn a scaling for
        n_scaled = rows[PLAIN].shape[1] - rows[plain].shape[1] + len(self.columns.means)
        return self.part(scaling, lambda: fit_scaling(self.training, scaling, n_scaled))

    def codes(self) -> str:
        """For trees: categories as integers, and a text's most telling words beside its topics."""
        if not (self.levels or self._is_extended):
            return self._plain()
        words = map(self._telling_words, self.texts)
        return self.part(
            "codes", lambda: encoders.Joined([self.discrete(), *self._compact(), *words])
        )

    def narrowed(self, key: str) -> str:
        """A view as a dense array with few columns."""
        problem = self.seen(key)
        width = SPARSE_WIDTH if sparse.issparse(problem.X) else DENSE_WIDTH
        if not sparse.issparse(problem.X) and problem.X.shape[1] <= width:
            return key
        return self.part(
            f"narrow {key}", lambda: Chosen(key, screening.best_columns(problem, width))
        )

    def ordered(self, key: str) -> str:
        """A view with its columns in an order that the table's own has no say in."""
        return self.part(
            f"ordered {key}", lambda: Chosen(key, screening.column_order(self.seen(key)), True)
        )

    def discrete(self) -> str:
        """The numbers, the dates' phases, and last the codes as integers."""
        numbers = self._plain()
        if self.columns.levels:
            kept = np.arange(self.columns.n_numbers)
            numbers = self.part("numbers", partial(Chosen, numbers, kept))
        others = self._calendar() + ([self._integers()] if self.levels else [])
        return (
            self.part("discrete", partial(encoders.Joined, [numbers, *others]))
            if others
            else numbers
        )

    def text(self, j: int) -> str:
        def fit() -> tuple[Part, Any]:
            words, encoded = Words.fit_encode(values.column_at(self.problem.X, j))
            return encoders.Text(j, words), encoded

        return self.part(f"text {j}", fit)

    def _plain(self) -> str:
        return self.part("columns" if self._is_extended else PLAIN, lambda: self.columns)

    def _calendar(self) -> list[str]:
        fit = partial(encoders.Calendar.fit, self.problem.X, list(self.columns.dates))
        return [self.part("calendar", fit)] if self.columns.dates else []

    def _integers(self) -> str:
        return self.part("integers", lambda: encoders.Codes(list(self.levels.items())))

    def _compact(self) -> list[str]:
        """The large codes' profiles, and the texts' topics."""
        keys = []
        if self.large:
            source = self._integers()
            sizes = {i: len(self.levels[j]) for i, j in enumerate(self.levels) if j in self.large}
            fit = partial(
                encoders.Profiles.fit_encode, source, self.seen(source), sizes, PROFILE_WIDTH
            )
            keys.append(self.part("profiles", fit))
        for text in map(self.text, self.texts):
            topics = partial(encoders.Topics.fit, text, self.seen(text), TOPICS)
            keys.append(self.part(f"topics of {text}", topics))
        return keys

    def _telling_words(self, j: int) -> str:
        text = self.text(j)

        def fit() -> Part:
            problem, part = self.seen(text), self.training.parts[text]
            assert isinstance(part, encoders.Text)
            words = replace(problem, X=problem.X[:, : len(part.encoder.words.terms)])
            return Chosen(text, screening.best_columns(words, TELLING_WORDS))

        return self.part(f"words of {text}", fit)


def _natural(level: str) -> str:
    return level.zfill(20) if level.isdigit() else level
