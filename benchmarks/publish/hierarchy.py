"""The tables of docs/benchmark-hierarchy.md."""

import itertools

import numpy as np
import pandas as pd

from benchmarks.publish.common import markdown, results

STRONG = 0.9


def _agreement(runs: pd.DataFrame) -> dict[str, object]:
    supports = runs["support"].tolist()
    pairs = [(own, g in b) for a, b in itertools.permutations(supports, 2) for g, own in a.items()]
    support, recurs = np.array(pairs, float).T
    strong = recurs[support >= STRONG]
    return {
        "Classes": len(supports[0]) + 2,
        "Greatest depth": int(runs["depth"].max()),
        "Groups shared": f"{recurs.mean():.0%}",
        "Strong groups": f"{np.mean(support >= STRONG):.0%}",
        "Of those, shared": f"{strong.mean():.0%}" if len(strong) else "–",
    }


def trust() -> dict[str, str]:
    runs = results("hierarchy")
    soybean, seeds, planted, noise = (
        runs[runs["part"] == part] for part in ("soybean", "seeds", "planted", "noise")
    )
    rows = {f"soybean, {case}": _agreement(own) for case, own in soybean.groupby("case")}
    rows |= {case: _agreement(own) for case, own in seeds.groupby("case")}
    whole = planted[["ours", "ward", "average"]] == 14
    by_means, shape = whole["ward"] | whole["average"], planted["case"].str.split().str[0]
    counts = pd.DataFrame({
        "Cases": True,
        "Recovered by clustering the means": by_means,
        "Of those, by ours": by_means & whole["ours"],
        "By ours alone": ~by_means & whole["ours"],
    }).groupby(shape.rename("Tree")).sum()  # fmt: skip
    supports = np.concatenate(noise["supports"].tolist())
    return {
        "recurrence": markdown(pd.DataFrame(rows).T),
        "planted": markdown(counts),
        "noise": f"On labels that are noise, the {len(supports)} groups of {len(noise)} runs have "
        f"a mean support of {supports.mean():.2f}, and at most {supports.max():.2f}.",
    }


def sets() -> dict[str, str]:
    rows = {}
    for run in results("sets").to_dict("records"):
        held = {name: own for name, own in run["mapie"].items() if own[0] >= 0.89}
        best = min(held, key=lambda name: held[name][1])
        ways = ("predict_set", "max_groups=3", "max_groups=1", "predict_group")
        shown = {f"`{way}`": "{1:.2f} ({0:.3f})".format(*run[way]) for way in ways}
        rows[run["dataset"]] = shown | {
            "MAPIE's smallest": "{1:.2f} ({0:.3f}), {2}".format(*held[best], best),
            "Ours over MAPIE's": f"{run['predict_set'][1] / held[best][1]:.2f}",
        }
    return {"sets": markdown(pd.DataFrame(rows).T)}


def steering() -> dict[str, str]:
    runs = results("steering").rename(columns={"dataset": "Table"})
    loss, accuracy, distance = (
        runs.pivot_table(name, "Table", "way")
        for name in ("log_loss", "accuracy", "grade_distance")
    )
    table = pd.DataFrame({
        "Log-loss": loss["given"],
        "Free": loss["free"],
        "Ratio": loss["given"] / loss["free"],
        "Accuracy": accuracy["given"],
        "Free accuracy": accuracy["free"],
        "HiClass": accuracy["hiclass"],
    })  # fmt: skip
    grades = "".join(
        f"\n\nOn {name}, a prediction is {own['given']:.3f} grades from the truth with the order, "
        f"and {own['free']:.3f} without."
        for name, own in distance.iterrows()
    )
    lines = runs[runs["Table"] == "clinc"]["outline"].dropna().iloc[0]
    outline = "\n".join(["```", *lines[:9], "…", "```"])
    return {"steering": markdown(table, 4) + grades, "outline": outline}
