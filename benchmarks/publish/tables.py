"""The tables of docs/benchmark-tables.md."""

import numpy as np
import pandas as pd

from benchmarks.publish.common import markdown, results

NAMES = {
    "blend": "Ours",
    "flat": "Ours, flat",
    "autogluon": "AutoGluon, bagged",
    "autogluon-single": "AutoGluon",
    "flaml-trees": "FLAML",
    "logistic": "TF-IDF, logistic",
}
MANY_CLASSES = 30
HOSTS = ["flaml-trees", "flaml-trees+nd", "autogluon-single", "autogluon-single+nd"]


def real() -> dict[str, str]:
    runs = results("tables")
    classes = runs.groupby("dataset", sort=False)["classes"].first()
    loss, accuracy = (
        runs.pivot(index="dataset", columns="system", values=name).loc[classes.index]
        for name in ("log_loss", "accuracy")
    )
    shown = loss.map("{:.3f}".format, na_action="ignore").astype(object)
    shown = shown.mask(loss.eq(loss[[*NAMES]].min(axis=1), axis=0), "**" + shown + "**")
    shown += accuracy.map(" / {:.3f}".format, na_action="ignore").astype(object)
    main = shown[[*NAMES]].rename(columns=NAMES).fillna("no model")
    main["Below flat"] = (gain := 1 - loss["blend"] / loss["flat"]).map("{:.1%}".format)
    main.index = [f"{name} ({count})" for name, count in classes.items()]
    mean = 1 - np.exp(np.log(1 - gain[classes >= MANY_CLASSES]).mean())
    summary = (
        f"On the {(classes >= MANY_CLASSES).sum()} tables with {MANY_CLASSES} or more classes, the "
        f"log-loss is {mean:.1%} below the flat blend's (geometric mean)."
    )

    by_system = runs.groupby("system")
    costs = pd.DataFrame({
        "Longest fit, s": by_system["fit_seconds"].max(),
        "Median size, MB": by_system["megabytes"].median(),
        "Median ms for 1,000 rows": by_system["predict_ms_per_1000"].median(),
    }).loc[[*NAMES]].rename(NAMES)  # fmt: skip
    embedded = {
        "blend+embedding": "Ours, on the text and the embedding",
        "logistic+embedding": "Logistic regression on the embedding",
    }
    headline = main.iloc[[0, 1, 3, 4], [0, 3, 4, 5]].rename_axis("Classes")
    return {
        "tables": f"{markdown(main.rename_axis('Table (classes)'))}\n\n{summary}",
        "hosts on tables": markdown(shown[HOSTS].dropna(subset=HOSTS[1]).fillna("no model")),
        "headline": markdown(headline).replace("**", ""),  # the lowest may be in a hidden column
        "table costs": markdown(costs.rename_axis(None), 1),
        "embeddings": markdown(
            shown[[*embedded]].dropna().rename(columns=embedded).rename_axis(None)
        ),
    }


def generated() -> dict[str, str]:
    runs = results("shapes").set_index("case").rename_axis(None)
    fits, files = runs.dropna(subset="budget"), runs.dropna(subset="pandas")
    shapes = pd.DataFrame({
        "Rows": fits["rows"].map("{:,.0f}".format),
        "Budget, s": fits["budget"].map("{:.0f}".format),
        "Fit, s": fits["seconds"].map("{:.1f}".format),
        "Peak, GB": fits["peak_gb"].map("{:.2f}".format),
        "Log-loss": fits["log_loss"],
        "Accuracy": fits["accuracy"],
    })  # fmt: skip
    reading = pd.DataFrame({
        "Ours, s": files["ours"],
        "`pandas.read_csv`, s": files["pandas"],
        "Ratio": files["ours"] / files["pandas"],
    })  # fmt: skip
    return {"shapes": markdown(shapes), "reading": markdown(reading, 2)}
