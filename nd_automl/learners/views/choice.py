"""Which view of a table a learner takes, and how large that view is."""

from nd_automl.columns import values
from nd_automl.learners.catalogue import kind_of
from nd_automl.learners.specs import Learner
from nd_automl.learners.training import Part, Rows, Training, take
from nd_automl.learners.views import layouts, sparse
from nd_automl.learners.views.layouts import VIEWS, Layout
from nd_automl.learners.views.scaling import PLAIN, SCALINGS

_UNSCALED = {
    "codes": Layout.codes,
    "sparse": sparse.sparse_view,
    "crossed": sparse.crossed_view,
}


def view_key(
    training: Training, view: str = "dense", scaling: str = PLAIN, narrow: bool = False
) -> str:
    """Fit a view and return its key. A `narrow` one is dense, with few columns."""
    if view not in VIEWS:
        raise ValueError(f"view must be one of {VIEWS}, got {view!r}.")
    if scaling not in SCALINGS:
        raise ValueError(f"scaling must be one of {SCALINGS}, got {scaling!r}.")
    layout = Layout.of(training)
    key = layout.dense(scaling) if view == "dense" else _UNSCALED[view](layout)
    return layout.narrowed(key) if narrow else key


def view_name(layout: Layout, learner: Learner) -> str:
    kind, settings = kind_of(learner.name), dict(learner.settings)
    if "view" in settings:
        return settings["view"]
    scaled = settings.get("scaling", kind.scaling) != PLAIN
    if kind.view == "codes" and scaled:  # only the dense view can be
        return "dense"
    # The papers' logistic node is unscaled, and takes the numbers as they are.
    return kind.mixed_view if layout.is_mixed and scaled and kind.mixed_view else kind.view


def prepare_view(training: Training, learner: Learner) -> str:
    """Put the training rows through a catalogue learner's view, and return its key."""

    def fit() -> str:
        kind, name = kind_of(learner.name), view_name(Layout.of(training), learner)
        settings = dict(learner.settings)
        key = view_key(training, name, settings.get("scaling", kind.scaling), kind.narrow)
        if kind.draws_columns(settings):
            key = Layout.of(training).ordered(key)
        training.rows[key]
        return key

    return training.shared(learner, fit)


def parts_behind(training: Training, key: str) -> dict[str, Part]:
    """A view's part and those that it reads, each after its own sources."""

    def find() -> dict[str, Part]:
        (probe := Rows(take(training.problem.X, [0]), training.parts))[key]
        return {own: training.parts[own] for own in probe.outputs}

    return training.shared(("behind", key), find)


def view_shape(layout: Layout, view: str) -> tuple[int, float]:
    """About how many columns a view has and how many a row fills, without building it."""
    return layout.training.shared(("shape", view), lambda: _shape(layout, view))


def _shape(layout: Layout, view: str) -> tuple[int, float]:
    columns, X = layout.columns, layout.problem.X
    if columns.stays_sparse:
        return X.shape[1], X.nnz / X.shape[0]
    numbers = columns.n_numbers + 3 * len(columns.dates)
    if view in ("sparse", "crossed"):
        worded = {*layout.texts, *layout.large}
        letters = sum(values.mean_length(values.column_at(X, j)) for j in worded)
        stored: float = numbers + min(numbers, sparse.MOST_BINNED) + len(layout.levels)
        stored += 2.5 * letters + 8 * (view == "crossed")
        terms = 25 * (len(layout.problem.y) * letters) ** 0.5  # Heaps' law
        return round(sum(map(len, layout.levels.values())) + 8 * stored + terms) + 1, stored
    width = numbers + layouts.TOPICS * len(layout.texts) + layouts.PROFILE_WIDTH * len(layout.large)
    if view == "codes":
        width += len(layout.levels) + layouts.TELLING_WORDS * len(layout.texts)
    else:
        width += sum(len(levels) for _, levels in columns.levels)
    return max(width, 1), max(width, 1)
