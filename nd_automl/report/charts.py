"""The report's charts, as SVG text."""

import io
from typing import Any

import numpy as np

from nd_automl.tree.drawing import BLUE, GREY, RED


def _axes(height: float = 3.1) -> Any:
    from matplotlib.figure import Figure

    ax = Figure(figsize=(5.2, height), layout="constrained").subplots()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _svg(ax: Any) -> str:
    from matplotlib import rc_context

    text = io.StringIO()
    with rc_context({"svg.fonttype": "none", "text.parse_math": False}):
        ax.figure.savefig(
            text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    return "<svg" + text.getvalue().partition("<svg")[2]


def calibration(bins: list[list[float]]) -> str:
    ax = _axes()
    confidence, accuracy, rows = np.array(bins).T
    ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    ax.scatter(confidence, accuracy, s=12 + 160 * np.sqrt(rows / rows.sum()), color=BLUE)
    ax.set(xlabel="Probability of the predicted class", ylabel="Share that was right")
    return _svg(ax)


def granularity(points: list[list[float]]) -> str:
    ax = _axes()
    ax.plot(*np.array(points).T, color=BLUE, marker="o", markersize=4)
    ax.set(xlabel="Groups that the tree is cut into", ylabel="Test accuracy")
    ax.locator_params(axis="x", integer=True)
    return _svg(ax)


def progress(history: list[dict[str, Any]], metric: str) -> str:
    ax = _axes()
    seconds, scores = np.array([[trial["seconds"], trial["score"]] for trial in history]).T
    ax.scatter(seconds, scores, s=12, color=BLUE, alpha=0.6, label="trial")
    allowed = np.where([bool(trial.get("over")) for trial in history], np.nan, scores)
    ax.step(seconds, np.fmax.accumulate(allowed), where="post", color=RED, label="best so far")
    ax.set(xlabel="Seconds", ylabel=metric)
    ax.legend(frameon=False, loc="lower right")
    return _svg(ax)


def latency(
    history: list[dict[str, Any]], metric: str, chosen: tuple[float, float], limit: float | None
) -> str:
    from matplotlib.ticker import LogLocator

    ax = _axes(3.5)
    times, scores = np.array(sorted([t["predict_ms"], t["score"]] for t in history)).T
    best = np.maximum.accumulate(scores)
    ax.scatter(times, scores, s=12, color=BLUE, alpha=0.6, label="trial, estimated")
    ax.step(times, best, where="post", color=GREY, linewidth=1, label="best so fast")
    ax.scatter(*chosen, s=90, color=RED, marker="*", zorder=3, label="this model, measured")
    if limit is not None:
        ax.axvline(limit, color=RED, linestyle="--", linewidth=1, label="limit")
    # A few hopeless trials would flatten the rest.
    low = min(np.median(scores), chosen[1])
    if (spread := best[-1] - low) > 0:
        ax.set_ylim(max(low - 2 * spread, scores.min() - spread / 10), best[-1] + spread / 5)
    ax.set(xlabel="Milliseconds for one row", ylabel=metric, xscale="log")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter("")
    ax.figure.legend(frameon=False, loc="outside upper center", ncols=2, fontsize="small")
    return _svg(ax)


def scores_by(history: list[dict[str, Any]], key: str, metric: str) -> str:
    scores: dict[str, list[float]] = {}
    for trial in history:
        if trial[key]:
            scores.setdefault(trial[key], []).append(trial["score"])
    ax = _axes(0.9 + 0.22 * len(scores))
    names = sorted(scores, key=lambda name: max(scores[name]))
    for row, name in enumerate(names):
        ax.scatter(scores[name], [row] * len(scores[name]), s=14, color=BLUE, alpha=0.5)
        ax.scatter(max(scores[name]), row, s=22, color=RED)
    ax.set_yticks(range(len(names)), [f"{name} ({len(scores[name])})" for name in names])
    ax.set(xlabel=metric, ylim=(-0.6, len(names) - 0.4))
    return _svg(ax)
