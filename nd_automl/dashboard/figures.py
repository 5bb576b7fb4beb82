"""Plotly figures for a study's first page. They are plain JSON, so Plotly itself is not needed."""

import html
import json
from dataclasses import dataclass
from typing import Any

from nd_automl.report import sentences
from nd_automl.tree.drawing import BLUE, GREY, RED, printable


@dataclass
class Figure:
    title: str
    subtitle: str
    data: list[dict[str, Any]]
    layout: dict[str, Any]

    def to_json(self) -> str:
        title = {"text": f"<b>{self.title}</b><br><sub>{self.subtitle}</sub>", "x": 0.02}
        layout = {"title": title, "showlegend": False, "margin": {"t": 90}} | self.layout
        return json.dumps({"data": self.data, "layout": layout})


def _text(text: str) -> str:
    """Plotly reads some HTML."""
    return html.escape(printable(text, 44), quote=False)


def _bars(names: list[str], sizes: list[float], texts: list[str], colour: str) -> dict[str, Any]:
    bars = {"type": "bar", "orientation": "h", "y": names, "x": sizes, "text": texts}
    return bars | {"marker": {"color": colour}, "hoverinfo": "none", "textposition": "auto"}


_DOWNWARD = {"autorange": "reversed", "automargin": True, "type": "category", "ticksuffix": " "}


def tree_map(found: dict[str, Any], metric: str) -> Figure:
    data = []
    for is_scored in False, True:
        points = [own for own in found["points"] if (own["score"] is not None) == is_scored][::-1]
        marker: dict[str, Any] = {"size": 14, "color": GREY, "symbol": "circle-open"}
        if is_scored:
            marker = {
                "size": 13,
                "color": [own["score"] for own in points],
                "colorscale": "Viridis",
            }
            marker |= dict(zip(("cmin", "cmax"), found.get("colours", ()), strict=False))
            marker["colorbar"] = {"title": {"text": _text(metric), "side": "right"}}
        data.append({
            "type": "scatter", "mode": "markers", "marker": marker, "hoverinfo": "text",
            "x": [own["x"] for own in points], "y": [own["y"] for own in points],
            "text": [*map(_about, points)],
        })  # fmt: skip
    best, ring = found["points"][0], {"size": 24, "color": RED, "symbol": "circle-open"}
    data.append({"x": [best["x"]], "y": [best["y"]], "mode": "markers", "marker": ring})
    data[-1]["hoverinfo"] = "skip"
    axis = {"zeroline": False, "showgrid": False, "showticklabels": False}
    layout = {
        "xaxis": axis
        | {"title": {"text": "By Robinson–Foulds distance. The best trial's is ringed."}},
        "yaxis": axis | {"scaleanchor": "x"},
    }
    subtitle = sentences.agreement(found).replace(". ", ".<br>")
    return Figure("Map of the trees tried", subtitle, data, layout)


def _about(point: dict[str, Any]) -> str:
    score = "Only multi-class models" if point["score"] is None else f"Score {point['score']:.4f}"
    return (
        f"{score}<br>Trial {point['trial']}: {_text(point['learners'])}, {_text(point['source'])}"
        f"<br>Trials on this tree: {point['trials']}"
        f"<br>Groups that the best trial's tree lacks: {point['distance'] // 2}"
    )


def what_mattered(found: list[dict[str, Any]], metric: str) -> Figure:
    texts = [
        f"{own['gap']:.4f} ({own['pairs']:,} pairs)" if own["pairs"] else "not varied alone"
        for own in found
    ]
    bars = _bars([own["what"] for own in found], [own["gap"] or 0 for own in found], texts, BLUE)
    subtitle = f"The median gap in {_text(metric)} between trials that differ only in…"
    return Figure("What mattered", subtitle, [bars], {"yaxis": _DOWNWARD})


def hardest_nodes(shares: dict[str, float]) -> Figure:
    names = [f"{rank}. {_text(name)}" for rank, name in enumerate(shares, start=1)]
    bars = _bars(names, [*shares.values()], [f"{own:.0%}" for own in shares.values()], RED)
    subtitle = "Their shares of the best trial's loss. The study's Note links to them."
    layout = {"yaxis": _DOWNWARD, "xaxis": {"tickformat": ".0%"}}
    return Figure("The hardest nodes", subtitle, [bars], layout)
