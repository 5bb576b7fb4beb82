"""The tables about the search loop: its samplers, seeds, extension and workers."""

import numpy as np
import pandas as pd

from benchmarks.publish.common import markdown, results


def itself() -> dict[str, str]:
    runs = results("search")
    samplers, seeds, extension = (
        runs[runs["part"] == part].pivot_table("log_loss", "dataset", "way")
        for part in ("samplers", "seeds", "extension")
    )
    ratios = samplers[["TPE", "random"]].rdiv(samplers["TreeSampler"], axis=0)
    duels = pd.DataFrame({
        "`TreeSampler` is lower on": (ratios < 1).sum().map(f"{{}} of {len(ratios)}".format),
        "Ratio, geometric mean": np.exp(np.log(ratios).mean()),
    })  # fmt: skip
    return {
        "other samplers": markdown(duels.rename_axis("Against")),
        "seeds": markdown(seeds.assign(Ratio=seeds["blend"] / seeds["flat"]), 4),
        "extension": markdown(
            extension.assign(Ratio=extension["extended"] / extension["fresh"]), 4
        ),
    }


def workers() -> dict[str, str]:
    runs = results("cluster")
    two, many, threads = (runs[runs["part"] == part] for part in ("two", "many", "threads"))
    names = {"local": "`n_jobs=2`", "dask": "Two Dask workers"}
    two = two.set_index("dataset")
    gains = two[[*names]].rdiv(two["one"], axis=0).map("×{:.2f}".format).rename(columns=names)
    gains.insert(0, "One worker, s", two["one"])
    shares = many.pivot(index="workers", columns="limit", values="share_in_fits")
    shares = shares.map("{:.0%}".format).rename(int)
    gain = (threads["jobs1"] / threads["jobs4"]).item()
    return {
        "two workers": markdown(gains, 1),
        "many workers": f"{markdown(shares)}\n\nWith such a learner, Optuna's own "
        f"`study.optimize(objective, n_jobs=4)` is {gain:.1f} times as fast as one job.",
    }
