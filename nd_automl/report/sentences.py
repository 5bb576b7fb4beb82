"""Findings in words, for both the terminal and the page."""

from typing import Any

from nd_automl.tree.drawing import WEAK, printable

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


def within(scores: dict[str, Any], name: str) -> str:
    """A score with its interval, which format 1 did not keep."""
    interval = scores.get(f"{name}_interval")
    return f"{scores[name]:.4f}" + (" ({:.3f} to {:.3f})".format(*interval) if interval else "")


def verdicts(found: dict[str, Any]) -> list[str]:
    """What the test rows show beyond noise, and which rows they were."""
    said = []
    for name, rival in ("baseline", "guessing the class shares"), ("flat", "the flat model"):
        if (own := found.get(name) or {}).get("lead_interval"):
            low, high = own["lead_interval"]
            gap = f"{abs(own['lead']):.4f} (%.3f to %.3f)" % tuple(sorted(map(abs, (low, high))))
            if low <= 0 <= high:
                said.append(f"Against {rival}, the difference in log-loss is within the noise.")
            else:
                verb = "beats" if low > 0 else "loses to"
                said.append(f"It {verb} {rival}, by {gap} in log-loss.")
    if time := found.get("time"):
        rows = f"the {time['latest']['rows']:,} latest rows, by {printable(time['column'], 60)}"
        rows += f" from {time['from']}"
        random = time["random"] and within(time["random"], "accuracy")
        if not time["is_test"]:
            said.append(
                f"On {rows}, the accuracy is {within(time['latest'], 'accuracy')}, against "
                f"{random} on the others: no worse beyond noise."
            )
        else:
            said.append(f"These scores are of {rows}.")
            if random:
                said[-1] += f" Rows drawn at random flatter it, with an accuracy of {random}."
            if not time["forward"]:
                said.append("The drift showed only in this test. Search again with --time-column.")
    if names := (found.get("audit") or {}).get("giveaways"):
        columns = ", ".join(printable(name, 60) for name in names[:8])
        said.append(f"One column alone predicts the class: {columns}. Will you know it in time?")
    if names := (found.get("audit") or {}).get("codes"):
        columns = ", ".join(printable(name, 60) for name in names[:8])
        said.append(f"These scores hold where the values of {columns} recur as they do here.")
    return said + found.get("caveats", [])


def fitted(found: dict[str, Any]) -> str:
    """On how many of the data's rows, to follow "The model is fitted"."""
    total, spared = found.get("data_rows", found["rows"]), found.get("spared", 0)
    capped = found.get("capped", {})
    caps = {family: rows for family, rows in capped.items() if rows}
    if capped and caps == capped:
        return f"on at most {max(caps.values()):,} of the {total:,} rows of the data in each fit"
    used = found["rows"] - spared
    said = f"on {'all' if used == total else f'{used:,} of the'} {total:,} rows of the data"
    if caps:
        said = said.replace("all", "up to") + ": "
        said += ", ".join(f"{family} on at most {rows:,}" for family, rows in caps.items())
    return said + f". {spared:,} others calibrate its sets" * bool(spared)


def mattered(found: list[dict[str, Any]]) -> str:
    """Of `history.what_mattered`."""
    known = sorted((own for own in found if own["pairs"]), key=lambda own: -own["gap"])
    gaps = ", ".join(f"{own['gap']:.4f} for {own['what']}" for own in known)
    said = f"Trials that differ in one thing have a median gap in score of {gaps}." * bool(known)
    if others := [own["what"] for own in found if not own["pairs"]]:
        said += f" No two trials differ only in {' or in '.join(others)}."
    return said.strip()


def agreement(found: dict[str, Any]) -> str:
    """Of a `tree_map`."""
    count = len(found["points"])
    if "good" not in found:
        tried = "Only one tree was" if count == 1 else f"{count} trees were"
        return f"{tried} tried. Too few were fitted node by node to tell whether good ones agree."
    good, rest = found["good"], found["rest"]
    return (
        f"On average, the {good['trees']} best trees share {good['shared']:.0%} of their groups. "
        f"The other {rest['trees']} share {rest['shared']:.0%}."
    )


def headline(test: dict[str, Any]) -> str:
    said = (
        f"The model names the right class for {test['accuracy']:.1%} of {test['rows']:,} test rows."
    )
    if interval := test.get("accuracy_interval"):
        said += " On more rows like them, expect {:.1%} to {:.1%}.".format(*interval)
    return said


def trouble(worst: list[dict[str, Any]], classes: list[dict[str, Any]]) -> str:
    """Each is a class with its count of test rows that were `wrong`."""
    if not worst:
        return "It missed no test row of a class that it knows."
    names = [printable(own["label"], 40) for own in worst[:3]]
    theirs, total = (sum(own["wrong"] for own in some) for some in (worst[:3], classes))
    listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
    if total == 1:
        return f"Its one mistake among the classes that it knows is on a row of {listed}."
    if worst[3:] and worst[3]["wrong"] == worst[0]["wrong"]:
        missed = sum(own["wrong"] > 0 for own in classes)
        most = f"No class has more than {worst[0]['wrong']:,}."
        return f"Its {total:,} mistakes are spread over {missed:,} classes. {most}"
    return f"It errs most on rows of {listed}: {theirs:,} of its {total:,} mistakes."


def legend(nodes: list[dict[str, Any]]) -> str:
    """What a drawn tree's marks mean, for those that it has."""
    said = []
    if any(node.get("support") is not None for node in nodes):
        said.append(
            f"Support is how often both random halves of the rows give a group; below {WEAK}, its "
            "mark is hollow."
        )
    if any("loss_share" in node for node in nodes):
        said.append("Nodes' scores are on the search's validation rows, and a little optimistic.")
    if red := [node["loss_share"] for node in nodes if node["hard"]]:
        which = f"The {len(red):,} red nodes hold" if red[1:] else "The red node holds"
        said.append(f"{which} {sum(red):.0%} of the loss of all {len(nodes):,}.")
    return " ".join(said)
