"""The first paper's Tables 2 and 3 and its Figure 6, from our results."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks import datasets
from benchmarks.melnikov import LEARNERS
from benchmarks.publish.common import DOCS, markdown, paper, results
from nd_automl import exceedance
from nd_automl.report.plots import mark_methods


def tables() -> dict[str, str]:
    parts = results("melnikov").pivot(index=["learner", "dataset"], columns="part")
    cells = parts["accuracy"].dropna()
    accuracy = pd.DataFrame([c.heuristics | c.search for c in cells.itertuples()], cells.index)
    ahead = accuracy.apply(
        lambda row: row.map(exceedance, scores=cells["random"][row.name]), axis=1
    )
    printed = paper("melnikov2018").set_index(["learner", "dataset", "heuristic"])
    theirs = {value: printed[value].unstack().loc[cells.index] for value in printed}
    _distributions(cells["random"], accuracy)
    fair = ~cells.index.isin(datasets.DEVELOPMENT, level="dataset")
    near = (accuracy["NDC"] - theirs["accuracy"]["NDC"]).round(3).abs() <= 0.03
    counts = cells["random"].map(len)
    return {
        "extent": f"{len(cells)} of the {len(LEARNERS) * len(datasets.OPENML_IDS)} cells were run. "
        f"Their times add up to {parts['seconds'].sum().sum() / 3600:.1f} hours, shared between "
        f"two cores.\n{sum(counts == 1000)} cells have 1,000 random trees, and the dearer ones "
        f"have at least {counts.min()}.",
        "exceedance": _means(ahead, theirs["exceedance"]),
        "accuracy": _means(accuracy, theirs["accuracy"]),
        "fair": markdown(ahead[fair].groupby("learner").mean().loc[list(LEARNERS)]),
        "cells": _by_dataset(ahead["search"], accuracy),
        "panels": "\n\n".join(
            _panel(name, ahead.loc[name], theirs["exceedance"].loc[name]) for name in LEARNERS
        ),
        "ndc": f"NDC is within 0.03 of the paper in {near.sum()} of {len(near)} cells.\n\n"
        + _gaps(accuracy["NDC"][~near], theirs["accuracy"]["NDC"][~near]),
    }


def _means(ours: pd.DataFrame, theirs: pd.DataFrame) -> str:
    rows = {}
    for learner in LEARNERS:
        rows[learner] = ours.loc[learner].mean()
        rows[f"{learner}, paper"] = theirs.loc[learner].mean()
    return markdown(pd.DataFrame(rows).T[ours.columns])


def _by_dataset(ahead: pd.Series, accuracy: pd.DataFrame) -> str:
    lead = 100 * (accuracy["search"] - accuracy.drop(columns="search").max(axis=1))
    shown = (ahead.map("{:.3f}".format) + lead.map(" ({:+.1f})".format)).unstack("learner")
    shown = shown.rename(lambda name: name + " †" * (name in datasets.DEVELOPMENT))
    return markdown(shown[list(LEARNERS)])


def _panel(learner: str, ours: pd.DataFrame, theirs: pd.DataFrame) -> str:
    def duel(table: pd.DataFrame, a: str, b: str) -> str:
        return "/".join(str((np.sign(table[b] - table[a]) == sign).sum()) for sign in (1, 0, -1))

    panel = pd.DataFrame({
        b: {
            a: duel(ours, a, b) + (f" ({duel(theirs, a, b)})" if a in theirs else "")
            for a in ours if a != b
        }
        for b in ours.columns[:-1]
    })  # fmt: skip
    return markdown(panel.reindex(ours.columns).rename_axis(learner))


def _gaps(ours: pd.Series, theirs: pd.Series) -> str:
    checks = results("ndc_gaps").set_index(["learner", "dataset"]).loc[ours.index]
    table = pd.DataFrame({
        "Paper": theirs.map("{:.2f}".format),
        "Ours": ours,
        "Ours on 30 other shuffles": checks["range"].map("{0[0]:.3f} to {0[1]:.3f}".format),
        "Gaps as the commonest category": checks["commonest"],
    })  # fmt: skip
    table.index = [f"{name}, {learner}" for learner, name in table.index]
    return markdown(table.sort_index())


def _distributions(random: pd.Series, accuracy: pd.DataFrame) -> None:
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    for ax, learner in zip(figure.subplots(1, 3), LEARNERS, strict=True):
        cell = learner, "mfeat-morphological"
        heights = ax.hist(random[cell], bins=24, density=True, color="#ccd6e2")[0]
        mark_methods(ax, accuracy.loc[cell].to_dict(), heights.max())
        ax.set(title=learner, xlabel="Accuracy", yticks=[])
    figure.savefig(DOCS / "pictures" / "distributions.png", dpi=100)
