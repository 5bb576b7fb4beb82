"""How a table's columns are laid out for each family of learners.

| View    | Numbers and dates       | Categories and codes       | Texts                  |
|---------|-------------------------|----------------------------|------------------------|
| dense   | as they are, and waves  | one-hot, or their profiles | topics                 |
| codes   | as they are, and phases | integers, and profiles     | topics, telling words  |
| sparse  | splines, exact values   | one-hot, a code's n-grams  | TF-IDF                 |
| crossed | the sparse view, and one-hot combinations of values                           |

Each function fits its part once for a training set, and returns the part's key.
"""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from nd_automl.columns import kinds, values
from nd_automl.columns.words import Lexicon, Words
from nd_automl.learners import clock, encoders, screening, views
from nd_automl.learners.columns import Columns
from nd_automl.learners.training import Part, Training
from nd_automl.learners.views import PLAIN, Affine, Chosen, seen

VIEWS = ("dense", "codes", "sparse", "crossed")
TOPICS, TELLING_WORDS, PROFILE_WIDTH = 24, 60, 4  # for each text or code
MOST_BINNED = 24  # number columns; more are of one sort, as an embedding's are
_MOST_CODE_LIKE = 64  # number columns that are all tested for being codes
_CODE_LIKE = 0.005  # of the entropy
_REPEATED = 0.5  # the share of a text column's rows that must recur for it to be a code too
# In the sparse view, a row's text has length 3√2, at which a logistic C of 1 is about right.
_TEXT, _CODE, _MANY_NUMBERS = 3.0, 1.5, 6.0


def view_key(
    training: Training, view: str = "dense", scaling: str = PLAIN, narrow: bool = False
) -> str:
    """Fit a view and return its key. Only the dense one is scaled. A `narrow` one is dense and
    has few columns."""
    if view not in VIEWS:
        raise ValueError(f"view must be one of {VIEWS}, got {view!r}.")
    if scaling not in views.SCALINGS:
        raise ValueError(f"scaling must be one of {views.SCALINGS}, got {scaling!r}.")
    layout = Layout.of(training)
    key = layout.scaled(scaling) if view == "dense" else getattr(layout, view)()
    return layout.narrowed(key) if narrow else key


class Layout:
    def __init__(self, training: Training) -> None:
        self.training = training
        self.problem = problem = training.problem
        self.columns = Columns.fit(problem)
        self.texts = kinds.positions(problem.kinds, kinds.TEXT)
        self.levels: dict[int, Lexicon] = {}
        for j in kinds.positions(problem.kinds, kinds.CATEGORY, kinds.TEXT):
            counts = values.level_counts(values.column_at(problem.X, j))
            counts = counts[counts > (j in self.texts)]
            if counts.sum() >= _REPEATED * len(problem.y):
                self.levels[j] = Lexicon.of(sorted(counts.index, key=_natural))
        one_hot = dict(self.columns.levels)
        self.large = [j for j in self.levels if j not in one_hot]

    @classmethod
    def of(cls, training: Training) -> "Layout":
        return training.shared(cls, lambda: cls(training))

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
        return len(self.columns.means) > max(len(self.problem.y), views.DENSE_WIDTH)

    def shape(self, view: str) -> tuple[int, float]:
        """About how many columns a view has and how many a row fills, without building it."""
        return self.training.shared(("shape", view), lambda: self._shape(view))

    def _shape(self, view: str) -> tuple[int, float]:
        columns, X = self.columns, self.problem.X
        if columns.stays_sparse:
            return X.shape[1], X.nnz / X.shape[0]
        numbers = columns.n_numbers + 3 * len(columns.dates)
        if view in ("sparse", "crossed"):
            letters = sum(
                values.mean_length(values.column_at(X, j)) for j in {*self.texts, *self.large}
            )
            stored = numbers + min(numbers, MOST_BINNED) + len(self.levels) + 2.5 * letters
            stored += 8 * (view == "crossed")
            levels = sum(map(len, self.levels.values()))
            return round(levels + 8 * stored + 25 * (len(X) * letters) ** 0.5) + 1, stored
        width = numbers + TOPICS * len(self.texts) + PROFILE_WIDTH * len(self.large)
        if view == "codes":
            width += len(self.levels) + TELLING_WORDS * len(self.texts)
        else:
            width += sum(len(levels) for _, levels in columns.levels)
        return max(width, 1), max(width, 1)

    def dense(self) -> str:
        """Its columns that may be scaled come first."""
        if not self._is_extended:
            return self._plain()
        return self._part(PLAIN, lambda: encoders.Joined([*self._compact(True), self._plain()]))

    def scaled(self, scaling: str) -> str:
        key = self.scaled("standard") if scaling == "whiten" else self.dense()
        if scaling == PLAIN:
            return key
        rows = self.training.rows
        flags = rows[self._plain()].shape[1] - len(self.columns.means)
        n_scaled = rows[PLAIN].shape[1] - flags
        return self._part(scaling, lambda: views.fit_scaling(self.training, scaling, n_scaled))

    def narrowed(self, key: str) -> str:
        problem = seen(self.training, key)
        width = views.SPARSE_WIDTH if sparse.issparse(problem.X) else views.DENSE_WIDTH
        if not sparse.issparse(problem.X) and problem.X.shape[1] <= width:
            return key
        return self._part(
            f"narrow {key}", lambda: Chosen(key, screening.best_columns(problem, width))
        )

    def codes(self) -> str:
        if not (self.levels or self._is_extended):
            return self._plain()
        return self._part(
            "codes",
            lambda: encoders.Joined(
                [self._discrete(), *self._compact(False), *map(self._telling_words, self.texts)]
            ),
        )

    def sparse(self) -> str:
        return self._part("sparse", lambda: encoders.Stacked(self._sparse_blocks()))

    def crossed(self) -> str:
        if self.columns.stays_sparse:
            return self.sparse()
        X = self.training.rows[self._discrete()]
        columns = self._binned + list(range(self._n_numbers, X.shape[1]))
        sets = self.training.shared(
            "crosses", lambda: screening.crosses(X, self.problem.y, columns)
        )
        if not sets:
            return self.sparse()
        own = self._part(
            "crosses",
            lambda: encoders.Indicators.fit(self._discrete(), X, dict.fromkeys(sets, _CODE), 2),
        )
        return self._part("crossed", lambda: encoders.Stacked([(self.sparse(), 1), (own, 1)]))

    @property
    def _is_extended(self) -> bool:
        return bool(self.texts or self.large or self.columns.dates)

    def _part(self, key: str, fit: Callable[[], Part | tuple[Part, Any]]) -> str:
        """`fit` may also give the training rows' output, where `apply` would leak or repeat work."""
        if key not in self.training.parts:
            clock.check()
            if isinstance(part := fit(), tuple):
                part, self.training.rows.outputs[key] = part
            self.training.parts[key] = part
        return key

    def _plain(self) -> str:
        return self._part("columns" if self._is_extended else PLAIN, lambda: self.columns)

    def _calendar(self) -> list[str]:
        dates = list(self.columns.dates)
        fit = functools.partial(encoders.Calendar.fit, self.problem.X, dates)
        return [self._part("calendar", fit)] if dates else []

    def _integers(self) -> str:
        return self._part("integers", lambda: encoders.Codes(list(self.levels.items())))

    def _discrete(self) -> str:
        """The numbers, the dates' phases, and then the codes as integers."""
        numbers = self._plain()
        if self.columns.levels:
            kept = np.arange(self.columns.n_numbers)
            numbers = self._part("numbers", lambda: Chosen(self._plain(), kept))
        sources = [numbers, *self._calendar(), *[self._integers()] * bool(self.levels)]
        return (
            numbers
            if sources == [numbers]
            else self._part("discrete", lambda: encoders.Joined(sources))
        )

    @property
    def _n_numbers(self) -> int:
        return self.training.rows[self._discrete()].shape[1] - len(self.levels)

    def _text(self, j: int) -> str:
        def fit() -> tuple[Part, Any]:
            words, encoded = Words.fit_encode(values.column_at(self.problem.X, j))
            return encoders.Text(j, words), encoded

        return self._part(f"text {j}", fit)

    def _compact(self, waves: bool) -> list[str]:
        """A few dense columns for each text and large code, and perhaps for the dates."""
        keys = [
            self._part("waves", lambda: encoders.Waves("calendar"))
            for _ in self._calendar()
            if waves
        ]
        if self.large:
            sizes = {
                i: len(own) for i, (j, own) in enumerate(self.levels.items()) if j in self.large
            }
            codes = seen(self.training, self._integers())
            fit = functools.partial(
                encoders.Profiles.fit_encode, "integers", codes, sizes, PROFILE_WIDTH
            )
            keys.append(self._part("profiles", fit))
        for text in map(self._text, self.texts):
            topics = functools.partial(encoders.Topics.fit, text, seen(self.training, text), TOPICS)
            keys.append(self._part(f"topics of {text}", topics))
        return keys

    def _telling_words(self, j: int) -> str:
        text = self._text(j)

        def fit() -> Part:
            problem, part = seen(self.training, text), self.training.parts[text]
            assert isinstance(part, encoders.Text)
            words = replace(problem, X=problem.X[:, : len(part.words.words.terms)])
            return Chosen(text, screening.best_columns(words, TELLING_WORDS))

        return self._part(f"words of {text}", fit)

    @functools.cached_property
    def _binned(self) -> list[int]:
        """The number columns that get splines."""
        problem, count = seen(self.training, self._discrete()), self._n_numbers
        if count <= MOST_BINNED:
            return list(range(count))
        return screening.best_columns(
            replace(problem, X=problem.X[:, :count]), MOST_BINNED
        ).tolist()

    def _sparse_blocks(self) -> list[tuple[str, float]]:
        if self.columns.stays_sparse:
            scaled = self.scaled("standard")
            X = self.training.rows[scaled]
            return [(scaled, _TEXT * (2 * X.shape[0] / max(X.data @ X.data, 1e-9)) ** 0.5)]
        source, count = self._discrete(), self._n_numbers
        X = self.training.rows[source]
        blocks = [(self._text(j), _TEXT) for j in self.texts]
        blocks += [(self._text(j), _CODE / 2) for j in self.large if j not in self.texts]
        numbers_ = self._binned if count > _MOST_CODE_LIKE else range(count)
        gains = {
            j: screening.gains(X[:, j], self.problem.y, j < count)
            for j in (*numbers_, *range(count, X.shape[1]))
        }
        if sizes := {j: _weight(gains[j][0]) for j in self._binned}:
            blocks.append(
                (self._part("splines", lambda: encoders.Splines.fit(source, X, sizes)), 1)
            )
        if count > MOST_BINNED:
            numbers = self._part("only numbers", lambda: Chosen(source, np.arange(count)))
            scaled = self._part(
                "scaled numbers", lambda: Affine.standard(numbers, seen(self.training, numbers))
            )
            blocks.append((scaled, _MANY_NUMBERS / count**0.5))
        exact: dict[tuple[int, ...], float] = {
            (j,): _weight(gain) for j, (_, gain) in gains.items() if j >= count or gain > _CODE_LIKE
        }
        if exact:
            blocks.append(
                (self._part("one-hot", lambda: encoders.Indicators.fit(source, X, exact, 1)), 1)
            )
        return blocks


def _weight(gain: float) -> float:
    """A column that says more alone is penalised less."""
    return 0.3 + 2 * gain**0.5


def _natural(level: str) -> str:
    return level.zfill(20) if level.isdigit() else level
