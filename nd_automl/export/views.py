"""Each part of a view as ONNX. Every view is dense there, with a row for each row."""

from functools import singledispatch
from typing import Any

import numpy as np

from nd_automl.columns.values import DAY, DAY_ZERO, GAP
from nd_automl.export import arrays, text
from nd_automl.export.arrays import Tables
from nd_automl.export.graph import Graph, Tensor
from nd_automl.learners.training import Rows
from nd_automl.learners.views import encoders, scaling
from nd_automl.learners.views.columns import Columns


class Table:
    """The counterpart of `Rows`: the inputs, and what each part makes of them."""

    def __init__(self, graph: Graph, inputs: dict[int | None, Tensor], example: Rows) -> None:
        """`example` is one row, which tells each part's width and precision."""
        self.graph, self.inputs, self.example = graph, inputs, example
        self._outputs: dict[str, Tensor] = {}

    def __getitem__(self, key: str) -> Tensor:
        if key not in self._outputs:
            made = of_part(self.example.parts[key], self)
            self._outputs[key] = made.rounded_to(np.result_type(self.example[key].dtype, "f4"))
        return self._outputs[key]

    def width(self, key: str) -> int:
        return self.example[key].shape[1]

    def zeros(self) -> Tensor:
        """One column of them."""
        g = self.graph
        rows = g.Shape(next(iter(self.inputs.values())), end=1, dtype=np.int64)
        return g.Expand(0.0, g.Concat(rows, [1], axis=0))

    def places(self, j: int, levels: dict[str, int]) -> Tensor:
        """The place of each row's level, or -1. An empty text is a gap, unless it is a level."""
        levels = {"": levels.get(GAP, -1)} | levels
        return self.graph.LabelEncoder(
            self.inputs[j],
            keys_strings=[*levels],
            values_int64s=[*levels.values()],
            default_int64=-1,
            dtype=np.int64,
        )


@singledispatch
def of_part(part: Any, table: Table) -> Tensor:
    raise ValueError(f"A {type(part).__name__} cannot be exported.")


@of_part.register
def _(part: Columns, table: Table) -> Tensor:
    g, inputs = table.graph, table.inputs
    if part.stays_sparse:
        return g.IsNaN(inputs[None], dtype=bool).where(0, _in_units(inputs[None], part))
    numbers = [inputs[None]] if None in inputs else [inputs[j] for j in part.numeric]
    numbers += [(inputs[j] - DAY_ZERO) / DAY for j in part.dates]
    numbers += [inputs[j] for j, _ in part.vectors]
    blocks = []
    if numbers:
        gaps = g.IsNaN(X := g.hstack(numbers), dtype=bool)
        blocks = [gaps.where(part.means, _in_units(X, part)), gaps.astype(float).take(part.gappy)]
    if part.levels:
        pairs = zip(part.levels, part.places, strict=True)
        found = g.hstack([table.places(j, places) for (j, _), places in pairs])
        blocks.append(_marked((found >= 0).astype(float), found, part.n_levels))
    return g.hstack(blocks) if blocks else table.zeros()


def _in_units(X: Tensor, part: Columns) -> Tensor:
    return (X if part.factors is None else X * part.factors).clip(-part.limit, part.limit)


def _marked(weights: Tensor, places: Tensor, width: int) -> Tensor:
    return arrays.scattered(weights, places.clip(0, width - 1), width)


@of_part.register
def _(part: scaling.Affine, table: Table) -> Tensor:
    X, dtype = table[part.source], table.example[part.source].dtype
    if part.centre is None:
        return X * part.factor
    X, factor = (X - part.centre.astype(dtype)).rounded_to(dtype), part.factor.astype(dtype)
    return X @ factor if factor.ndim == 2 else X * factor


@of_part.register
def _(part: scaling.Ranks, table: Table) -> Tensor:
    X, count = table[scaling.PLAIN], len(part.knots)
    if not count:
        return X
    ranks = arrays.interp(X.take(range(count)), *zip(*part.knots, strict=True))
    return table.graph.hstack([ranks, X.take(range(count, table.width(scaling.PLAIN)))])


@of_part.register
def _(part: scaling.Chosen, table: Table) -> Tensor:
    return table[part.source].take(part.columns)


@of_part.register
def _(part: encoders.Joined, table: Table) -> Tensor:
    return table.graph.hstack([table[source] for source in part.sources])


@of_part.register
def _(part: encoders.Stacked, table: Table) -> Tensor:
    return table.graph.hstack([table[source] * weight for source, weight in part.sources])


@of_part.register
def _(part: encoders.Calendar, table: Table) -> Tensor:
    g, phases = table.graph, []
    # The calendar repeats itself after 400 years.
    cycle = np.arange("2000-01", "2400-02", dtype="M8[M]").astype("M8[D]").astype(int)
    for j in part.dates:
        is_gap = g.IsNaN(seconds := table.inputs[j], dtype=bool)
        days, minutes = _divmod(g.Floor(is_gap.where(0, seconds) / 60), 24 * 60)
        within = _divmod(days - cycle[0], cycle[-1] - cycle[0])[1]
        months = Tables(within, [cycle - cycle[0]])
        month = months.last_at_most()
        day = (within - months.values.take(month, 0)) / 31
        hours, rest = _divmod(minutes, 60)
        year = (_divmod(month.astype(float), 12)[1] + day) / 12
        own = [year, day, _divmod(days + encoders.THURSDAY, 7)[1] / 7, (hours + rest / 60) / 24]
        phases += [is_gap.where(0, phase) for phase in own]
    return g.hstack(phases).take(part.kept)


def _divmod(X: Tensor, divisor: int) -> tuple[Tensor, Tensor]:
    whole = X.graph.Floor(X / divisor)
    return whole, X - whole * divisor


@of_part.register
def _(part: encoders.Waves, table: Table) -> Tensor:
    g, angles = table.graph, table[part.source] * (2 * np.pi)
    # Older runtimes have no cosine of doubles.
    return _in_steps(g.hstack([g.Sin(angles), g.Sin(angles + np.pi / 2)]))


@of_part.register
def _(part: encoders.Codes, table: Table) -> Tensor:
    return table.graph.hstack([table.places(*own) for own in part.places.items()]).astype(float)


@of_part.register
def _(part: encoders.Profiles, table: Table) -> Tensor:
    g, codes = table.graph, table[part.source].astype(np.int64)
    return g.hstack([g.Gather(own, codes.take(i)) for i, own in part.tables]).astype(float)


@of_part.register
def _(part: encoders.Text, table: Table) -> Tensor:
    has_text = table.places(part.position, {GAP: 0}) < 0
    return text.tf_idf(table.inputs[part.position], has_text, part.encoder)


@of_part.register
def _(part: encoders.Topics, table: Table) -> Tensor:
    return _in_steps(arrays.product(table[part.source].take(part.columns), part.directions))


def _in_steps(X: Tensor) -> Tensor:
    return X.graph.Round(X / encoders.STEP) * encoders.STEP


@of_part.register
def _(part: encoders.Splines, table: Table) -> Tensor:
    g, (columns, knots) = table.graph, zip(*part.knots, strict=True)
    firsts = np.cumsum([0] + [len(own) + 1 for own in knots])
    X = table[part.source].take(columns)
    spots = arrays.interp(X, knots, [np.arange(len(own)) for own in knots])
    above = spots - (below := g.Floor(spots))
    places = below.astype(np.int64) + firsts[:-1]
    shares = g.hstack([(1 - above) * part.weights, above * part.weights])
    return arrays.scattered(shares, g.hstack([places, places + 1]), firsts[-1])


@of_part.register
def _(part: encoders.Indicators, table: Table) -> Tensor:
    g, X, weights, places, width = table.graph, table[part.source], [], [], 0
    for cells in part.cells:
        digits, is_known = Tables(X.take(cells.columns), cells.values).find()
        units = np.cumprod([1] + [len(own) for own in cells.values[:0:-1]])[::-1]
        place, has_key = Tables((digits * units).sum(), [cells.keys]).find()
        all_known = is_known.astype(float).sum().equals(len(cells.columns))
        weights.append((all_known & has_key).astype(float) * cells.weight)
        places.append(place + width)
        width += len(cells.keys)
    if not width:
        return table.zeros().take([])
    return arrays.scattered(g.hstack(weights), g.hstack(places), width)
