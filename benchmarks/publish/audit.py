"""The tables about the checks of the rows."""

import pandas as pd

from benchmarks.publish.common import markdown, results


def tables() -> dict[str, str]:
    runs = results("audit")
    real, cases = (runs.dropna(subset=key).set_index(key) for key in ("dataset", "case"))

    def finding(run: pd.Series) -> str:
        said = [f"{run['copies']:.0f} copies"] * bool(run["copies"])
        for kind in "identifiers", "giveaways", "codes":
            said += [f"{kind}: {', '.join(run[kind])}"] * bool(run[kind])
        if isinstance(run["probed"], list):
            verdict = "drift" if isinstance(run["forward"], str) else "no drift"
            said.append(
                "{}: {:.2f} at random, {:.2f} on the latest".format(verdict, *run["probed"])
            )
        return "; ".join(said)

    def shown(test: object) -> str | None:
        if not isinstance(test, dict):
            return None
        return "{:.2f} ({:.2f} to {:.2f})".format(test["accuracy"], *test["accuracy_interval"])

    found = real.apply(finding, axis=1)
    holds = pd.DataFrame({
        "Reported": cases["test"].map(shown),
        "On new rows": cases["fresh"],
        "Reported with the check off": cases["unchecked"].map(shown),
    })  # fmt: skip
    yeast = runs.dropna(subset="yeast").set_index("yeast")["log_loss"]
    seconds = real["seconds"]
    tiny = runs.dropna(subset="tiny").iloc[0]
    return {
        "firings": markdown(found[found != ""].to_frame("Found"))
        + f"\n\nNothing fires on the other {sum(found == '')}. The checks take "
        f"{seconds.median():.2f} s in the median, and {seconds.max():.2f} s at most.",
        "holds": markdown(holds.rename_axis("Accuracy"), 2)
        + f"\n\nOn new rows of yeast, the log-loss is {yeast[1]:.3f}, and {yeast[2]:.3f} with "
        "every training row twice. On 15 rows of noise in four classes it is "
        f"{tiny['log_loss']:.2f} over 20 samples, "
        f"and {tiny['worst']:.2f} at worst; a guess has 1.39.",
    }
