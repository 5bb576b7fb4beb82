"""Pictures on Matplotlib axes."""

from typing import Any

import numpy as np
import pandas as pd

from nd_automl.tree import NestedDichotomy, drawing
from nd_automl.tree.drawing import BLUE, GREY, RED
from nd_automl.tree.splits import is_leaf

_WIDE_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "PingFang SC",
)


def _axes(ax: Any, size: tuple[float, float]) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def plot_tree(model: Any, ax: Any = None, *, collapse: float = 0.0) -> Any:
    """Draw a fitted model's tree, or a `NestedDichotomy`. Returns the axes.

    Hard nodes are red and weak ones hollow. Those with less support than `collapse` are left out.
    """
    from matplotlib import font_manager

    if isinstance(model, NestedDichotomy):
        lines = drawing.lines(model.to_splits(model.labels), model.labels)
    else:
        lines = drawing.lines(model.recipe_.tree, model.leaves_, model.node_notes(), collapse)
    width = 1 + max(line.depth + 0.36 * drawing.columns(line.text) for line in lines)
    ax = _axes(ax, (0.22 * width + 0.3, 0.22 * len(lines) + 0.3))
    box = ax.get_position()
    inches = ax.figure.get_size_inches() * [box.width, box.height]
    size = min(9.0, 52 * inches[1] / len(lines), 52 * inches[0] / width)
    installed = font_manager.get_font_names()
    fonts = ["DejaVu Sans", *(name for name in _WIDE_FONTS if name in installed)]
    latest: dict[int, int] = {}  # where the stem below each line has reached
    for row, line in enumerate(lines):
        colour = drawing.colour(line)
        if row:
            xs, ys = [line.depth - 1, line.depth - 1, line.depth], [latest[line.parent], row, row]
            style = "--" if lines[line.parent].note.is_weak else "-"
            ax.plot(xs, ys, style, color=GREY, linewidth=0.8, zorder=1)
        latest[line.parent] = latest[row] = row
        ax.plot(
            line.depth,
            row,
            "s" if is_leaf(line.group) else "o",
            color=colour,
            markerfacecolor="white" if line.note.is_weak else colour,
            markersize=size * 0.6,
        )
        ax.text(
            line.depth + 0.5,
            row,
            line.text,
            color=colour,
            size=size,
            family=fonts,
            va="center",
            parse_math=False,
        )
    ax.set(xlim=(-0.5, width), ylim=(len(lines) - 0.4, -0.6))
    ax.set_axis_off()
    return ax


def plot_comparison(table: pd.DataFrame, ax: Any = None) -> Any:
    """The accuracies of random trees, with each method from `compare` marked. Returns the axes."""
    if not len(scores := table.attrs.get("random_trees", [])):
        raise ValueError("This comparison has no random trees to draw.")
    ax = _axes(ax, (8, 4.8))
    heights = ax.hist(scores, bins=30, color="#ccd6e2", label=f"{len(scores)} random trees")[0]
    mark_methods(ax, table["accuracy"].to_dict(), heights.max())
    ax.set(xlabel="Accuracy", ylabel="Random trees")
    ax.legend(loc="upper left", frameon=False)
    return ax


def mark_methods(ax: Any, accuracies: dict[str, float], top: float) -> None:
    """A line for each method, each to its own height so that no names collide."""
    ranked = sorted(accuracies, key=accuracies.__getitem__)
    for name, height in zip(ranked, np.linspace(0.35, 1.5, len(ranked)) * top, strict=True):
        colour = RED if name == "search" else BLUE
        ax.plot(
            [accuracies[name]] * 2,
            [0, height],
            color=colour,
            linewidth=1,
            marker="o",
            markevery=[1],
            markersize=3,
        )
        ax.text(
            accuracies[name], height, f"{name}  ", color=colour, size=8, ha="right", va="center"
        )
    ax.margins(x=0.12)
    ax.spines[["top", "right"]].set_visible(False)
