"""Findings in words, for both the terminal and the page."""

from typing import Any

from nd_automl.tree.drawing import printable

_CLEAR_Z = 2.0  # standard errors


def cost(found: dict[str, Any]) -> str:
    """Of a search's `constraint_cost_`."""
    if found["learner"] is None:
        return "Your hierarchy costs nothing: the data gives the same tree without it."
    gap = found["constrained"] - found["free"]
    verdict = f"{abs(gap) / found['free']:.1%} {'more' if gap > 0 else 'less'}" if gap else ""
    if abs(gap) <= _CLEAR_Z * found["standard_error"]:
        verdict = "within the noise"
    return (
        f"With {found['learner']} at every node, the validation log-loss is "
        f"{found['constrained']:.4f} on your hierarchy against {found['free']:.4f} on a free tree: "
        f"{verdict}."
    ) + " The chosen model is a multi-class one, and predicts the same on any tree." * (
        not found["applies"]
    )


def disagreement(found: dict[str, Any]) -> str:
    own, group, rival = (printable(found[key], 60) for key in ("class", "group", "rival"))
    home = group if found["level"] == "order" else f"the rest of {group}"
    return f"{own} gives {found['to_rival']:.0%} to {rival}, and {found['to_own']:.0%} to {home}."
