"""The report's charts, as SVG text."""

import io
from typing import Any

import numpy as np

from nd_automl.audit.noise import Mean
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
    for x, y, n in zip(confidence, accuracy, rows.astype(int).tolist(), strict=True):
        low, high = Mean(y, np.sqrt(y * (1 - y) / max(n - 1, 1)), n).share_interval(n) or (0, 1)
        ax.plot([x, x], [low, high], color=BLUE, linewidth=1, alpha=0.5)
        ax.text(x, 1.05, f"{n:,}", ha="center", size=8, color=BLUE)
    ax.scatter(confidence, accuracy, s=22, color=BLUE)
    ax.text(-0.05, 1.05, "rows ", ha="right", size=8, color=BLUE)
    ax.set(xlim=(-0.05, 1.05), ylim=(-0.03, 1.03))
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
    ax.xaxis.set_minor_formatter("{x:g}" if times[-1] < 3 * times[0] else "")
    ax.figure.legend(frameon=False, loc="outside upper center", ncols=2, fontsize="small")
    return _svg(ax)


def tree_map(found: dict[str, Any], metric: str) -> str:
    ax, (low, high) = _axes(), found["colours"]
    x, y, scores = (
        np.array([p[key] for p in found["points"]], float) for key in ("x", "y", "score")
    )
    shown = ax.scatter(x[::-1], y[::-1], 55, scores[::-1], vmin=low, vmax=high)
    ax.scatter(x[0], y[0], 200, "none", edgecolors=RED, label="the best trial's")
    if (unscored := np.isnan(scores)).any():
        ax.scatter(x[unscored], y[unscored], 55, "none", edgecolors=GREY, label="multi-class only")
    ax.figure.colorbar(shown, label=metric).solids.set_rasterized(False)
    ax.figure.legend(loc="outside lower center", ncols=2, fontsize="small", markerscale=0.6)
    ax.set(xticks=[], yticks=[])
    ax.set_aspect("equal", "datalim")
    ax.margins(0.12)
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
    ax.locator_params(axis="x", nbins=4)
    ax.set(xlabel=metric, ylim=(-0.6, len(names) - 0.4))
    return _svg(ax)
