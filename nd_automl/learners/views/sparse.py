"""The views for linear learners: TF-IDF, one-hot codes and splines, in one sparse matrix.

One penalty serves all of its columns, so each block has a weight. They are on a scale at which a
logistic C of 1 is about right for text.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from nd_automl.learners.views import screening
from nd_automl.learners.views.encoders import Indicators, Splines, Stacked
from nd_automl.learners.views.layouts import Layout
from nd_automl.learners.views.scaling import Affine, Chosen

MOST_BINNED = 24  # number columns; more are mostly of one sort, as an embedding's are
_MOST_TESTED = 64  # number columns that are all tested for being codes
_CODE_LIKE = 0.005  # the share of the entropy that a number's exact value must explain
_TEXT, _CODE_GRAMS, _CROSS, _MANY_NUMBERS = 3.0, 0.75, 1.5, 6.0

Blocks = list[tuple[str, float]]


def sparse_view(layout: Layout) -> str:
    blocks = _given if layout.columns.stays_sparse else _of_table
    return layout.part("sparse", lambda: Stacked(blocks(layout)))


def crossed_view(layout: Layout) -> str:
    """The sparse view, and one-hot columns for the combinations of values that tell the class."""
    plain = sparse_view(layout)
    if layout.columns.stays_sparse:
        return plain
    source = layout.discrete()
    problem = layout.seen(source)
    columns = [*_binned(layout), *_codes(layout)]
    sets = layout.training.shared(
        "crosses", lambda: screening.crosses(problem.X, problem.y, columns)
    )
    if not sets:
        return plain
    own = layout.part(
        "crosses", partial(Indicators.fit, source, problem.X, dict.fromkeys(sets, _CROSS), 2)
    )
    return layout.part("crossed", partial(Stacked, [(plain, 1), (own, 1)]))


def _given(layout: Layout) -> Blocks:
    """A user's sparse matrix, with rows as long as a text's words and n-grams together."""
    X = layout.seen(key := layout.dense("standard")).X
    return [(key, _TEXT * (2 * X.shape[0] / max(X.data @ X.data, 1e-9)) ** 0.5)]


def _of_table(layout: Layout) -> Blocks:
    blocks = [(layout.text(j), _TEXT) for j in layout.texts]
    blocks += [(layout.text(j), _CODE_GRAMS) for j in layout.large if j not in layout.texts]

    source, codes, binned = layout.discrete(), _codes(layout), _binned(layout)
    problem, n_numbers = layout.seen(source), codes.start
    tested = binned if n_numbers > _MOST_TESTED else range(n_numbers)
    gains = {
        j: screening.gains(problem.X[:, j], problem.y, j not in codes) for j in (*tested, *codes)
    }
    if sizes := {j: _weight(gains[j][0]) for j in binned}:
        blocks.append((layout.part("splines", partial(Splines.fit, source, problem.X, sizes)), 1))
    exact: dict[tuple[int, ...], float] = {
        (j,): _weight(gain) for j, (_, gain) in gains.items() if j in codes or gain > _CODE_LIKE
    }
    if exact:
        blocks.append(
            (layout.part("one-hot", partial(Indicators.fit, source, problem.X, exact, 1)), 1)
        )
    if n_numbers > MOST_BINNED:
        numbers = layout.part("all numbers", partial(Chosen, source, np.arange(n_numbers)))
        scaled = layout.part(
            "scaled numbers", partial(Affine.standard, numbers, layout.seen(numbers))
        )
        blocks.append((scaled, _MANY_NUMBERS / n_numbers**0.5))
    return blocks


def _weight(gain: float) -> float:
    """A column that explains more of the entropy by itself is penalised less."""
    return 0.3 + 2 * gain**0.5


def _codes(layout: Layout) -> range:
    """Where the codes lie in the discrete part. The numbers come before them."""
    width = layout.seen(layout.discrete()).X.shape[1]
    return range(width - len(layout.levels), width)


def _binned(layout: Layout) -> list[int]:
    """The numbers that get splines."""
    problem, count = layout.seen(layout.discrete()), _codes(layout).start
    numbers = replace(problem, X=problem.X[:, :count])
    return layout.training.shared(
        "binned", lambda: screening.best_columns(numbers, MOST_BINNED).tolist()
    )
