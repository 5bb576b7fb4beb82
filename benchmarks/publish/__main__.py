"""Write the measured tables and pictures into the docs, between their `<!-- NAME -->` marks."""

import itertools
import re

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks import datasets
from benchmarks.publish import audit, hierarchy, melnikov, search, serving, tables
from benchmarks.publish.common import DOCS, markdown, paper, results
from nd_automl import NestedDichotomy
from nd_automl.tree import drawing
from nd_automl.tree.drawing import BLUE, RED


def automl() -> dict[str, str]:
    runs = results("automl")
    runs["system"] += np.where(runs["seconds"] == 60, "", " " + runs["seconds"].astype(str) + " s")
    loss, accuracy = (
        runs.pivot(index="dataset", columns="system", values=v) for v in ("log_loss", "accuracy")
    )
    systems = ["blend", "flat", "flaml", "autogluon"]
    short = ["blend 15 s", "select 15 s", "shared 15 s"]
    fair = loss.index.difference(datasets.DEVELOPMENT)

    def wins(ours: str, other: str, names: pd.Index) -> str:
        both = loss.loc[names, [ours, other]].dropna()
        won = int((both[ours] < both[other]).sum())
        return f"{won} of {len(both)} ({won / len(both):.0%})" if len(both) else "–"

    pairs = [("blend", other) for other in ("flaml", "autogluon", "flat")]
    pairs += [
        *itertools.combinations(short, 2),
        ("blend 15 s", "flaml"),
        ("blend 15 s", "autogluon"),
    ]
    duels = pd.DataFrame(
        [
            [
                wins(a, b, loss.index),
                wins(a, b, fair),
                f"{np.exp(np.log(loss[a] / loss[b]).mean()):.3f}",
                (accuracy[a] - accuracy[b]).mean(),
            ]
            for a, b in pairs
        ],
        index=pd.Index([f"{a} against {b}" for a, b in pairs], name="Lower log-loss"),
        columns=[
            "All datasets",
            "Not marked †",
            "Ratio, geometric mean",
            "Mean gain in accuracy",
        ],
    )
    by_system = runs.groupby("system")
    costs = pd.DataFrame({
        "Datasets": by_system.size(),
        "Mean accuracy": by_system["accuracy"].mean().map("{:.4f}".format),
        "Longest fit, s": by_system["fit_seconds"].max(),
        "Median size, MB": by_system["megabytes"].median(),
    }).loc[systems + short]  # fmt: skip
    shown = loss[systems].map("{:.4f}".format, na_action="ignore")
    shown = shown.mask(loss[systems].eq(loss[systems].min(axis=1), axis=0), "**" + shown + "**")
    shown = shown.rename(lambda name: name + " †" * (name in datasets.DEVELOPMENT))
    hosts = ["flaml 20 s", "flaml+nd 20 s", "autogluon 20 s", "autogluon+nd 20 s"]
    return {
        "duels": markdown(duels, 4),
        "costs": markdown(costs, 1),
        "losses": markdown(shown),
        "hosts": markdown(loss.reindex(columns=hosts).dropna(how="all")),
    }


def rajan() -> dict[str, str]:
    runs = results("rajan")
    whole = runs[runs["percent"] == 100].set_index(["dataset", "method"])
    printed = paper("rajan2004").set_index(["dataset", "method"])["accuracy"].reindex(whole.index)
    shown = whole["accuracy"].map("{:.2f}".format) + printed.map(
        lambda p: "" if pd.isna(p) else f" ({p})"
    )
    table = shown.unstack()[["BHC", "BHC-SVM", "ECOC-SVM", "AutoND"]]
    counts = whole["classifiers"].astype(str).unstack()
    table["Classifiers, BHC / ECOC"] = counts["BHC"] + " / " + counts["ECOC-SVM"]

    figure = Figure(figsize=(8, 3), layout="constrained")
    for ax, name in zip(figure.subplots(1, 2), ["page-blocks", "letter"], strict=True):
        for method, colour in {"BHC-SVM": BLUE, "ECOC-SVM": RED}.items():
            curve = runs[(runs["dataset"] == name) & (runs["method"] == method)].sort_values(
                "percent"
            )
            ax.plot(curve["percent"], curve["accuracy"], "o-", color=colour, label=method)
        ax.set(title=name, xlabel="Training rows used, %", ylabel="Accuracy, %")
    ax.legend()
    figure.savefig(DOCS / "pictures" / "learning-curves.png", dpi=100)
    tree = NestedDichotomy.parse(whole.loc[("satimage", "BHC"), "tree"])
    text = drawing.text(tree.to_splits(tree.labels), tree.labels)
    return {"rajan": markdown(table), "satimage": f"```\n{text}\n```"}


def methods() -> dict[str, str]:
    runs = results("methods")
    table = {
        f"Accuracy, {learner}": pd.DataFrame(own["accuracy"].tolist()).mean()
        for learner, own in runs.groupby("learner", sort=False)
    }
    counts = runs.set_index("dataset")["classifiers"]["pendigits"].iloc[0]
    table["Binary classifiers for 10 classes"] = pd.Series(counts).astype(str)
    return {"methods": markdown(pd.DataFrame(table))}


def speed() -> dict[str, str]:
    runs = results("speed")
    loops = runs[runs["part"] == "loops"]
    table = pd.DataFrame({
        "Trees": loops["trees"].astype(int),
        "Ours, s": loops["ours"],
        "Plain loop, s": loops["plain"],
        "ndscape, s": loops["ndscape"],
        "Times as fast as the loop": loops["plain"] / loops["ours"],
        "Largest gap in accuracy": loops["largest_gap"].map("{:.4f}".format),
    }).set_axis(loops["dataset"] + ", " + loops["learner"])  # fmt: skip
    rows, jobs = (runs[runs["part"] == part].set_index("learner") for part in ("rows", "jobs"))
    (time1, peak1), (time10, peak10) = ((rows[n].str[0], rows[n].str[1]) for n in ("x1", "x10"))
    growth = pd.DataFrame({
        "Time at ten times the rows": (time10 / time1).map("×{:.1f}".format),
        "Peak memory, MB": peak1.map("{:.0f} → ".format) + peak10.map("{:.0f}".format),
        "Speed-up from `n_jobs=2`": (jobs["jobs1"] / jobs["jobs2"]).map("×{:.2f}".format),
    })  # fmt: skip
    means = (
        results("samplers")
        .groupby(["dataset", "learner", "sampler"])[["accuracy", "trials"]]
        .mean()
    )
    samplers = (
        means["accuracy"].map("{:.3f}".format) + means["trials"].map(" ({:.0f})".format)
    ).unstack()
    samplers.index = samplers.index.map(", ".join)
    return {"speed": markdown(table, 1), "growth": markdown(growth), "samplers": markdown(samplers)}


def large_and_whole() -> dict[str, str]:
    scale = {
        run.case: {
            "Budget, s": run.budget,
            "Fit, s": f"{run.nd['seconds']}",
            "Peak, GB": f"{run.nd['peak_gb']}",
            "Log-loss": f"{run.nd['log_loss']} ({run.logistic['log_loss']})",
            "Accuracy": f"{run.nd['accuracy']} ({run.logistic['accuracy']})",
        }
        for run in results("scale").itertuples()
    }
    runs, groups = {}, {}
    for run in results("runs").itertuples():
        runs[run.dataset] = {
            "`--time`": str(run.budget),
            "Took, s": str(run.seconds),
            "Share on storage": f"{run.storing_share:.1%}",
            "Test accuracy": run.test["accuracy"],
            "Test log-loss": run.test["log_loss"],
            "Flat log-loss": run.flat["log_loss"],
        }
        groups[f"{run.dataset}, {run.classes} classes"] = {
            str(g["confidence"]): f"{g['coverage']:.3f} ({g['size']:.2f})" for g in run.groups
        }
    found = {"scale": scale, "runs": runs, "groups": groups}
    return {name: markdown(pd.DataFrame(rows).T, 4) for name, rows in found.items()}


def main() -> None:
    made = automl() | melnikov.tables() | rajan() | methods() | speed() | large_and_whole()
    made |= tables.real() | tables.generated() | search.itself() | search.workers()
    made |= hierarchy.trust() | hierarchy.sets() | hierarchy.steering()
    made |= serving.against_flaml() | serving.tables() | audit.tables()
    for page in [*DOCS.glob("*.md"), DOCS.parent / "README.md"]:
        marked = r"(?s)<!-- ([\w ]+) -->.*?<!-- end -->"
        filled = re.sub(
            marked, lambda m: f"<!-- {m[1]} -->\n{made[m[1]]}\n<!-- end -->", page.read_text()
        )
        page.write_text(filled)


if __name__ == "__main__":
    main()
