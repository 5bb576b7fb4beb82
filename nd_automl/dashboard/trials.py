"""A trial's note: what it was, its tree, and what sets it apart from the best."""

import textwrap
from itertools import zip_longest
from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from nd_automl.dashboard import notes
from nd_automl.hierarchy import Hierarchy
from nd_automl.hierarchy.notes import notes_of
from nd_automl.model import Recipe
from nd_automl.space.configuration import scope_of
from nd_automl.studies.storage import INTERRUPTED
from nd_automl.tree import NestedDichotomy, drawing
from nd_automl.tree.drawing import Note, group_name, printable
from nd_automl.tree.splits import members

_MOST_LINES, _MOST_GROUPS = 120, 5
_WIDTH = 56  # characters, so that two trials fit side by side


def picture(attrs: dict[str, Any]) -> str:
    recipe, labels = Recipe.from_json(attrs["recipe"]), attrs["recipe"]["classes"]
    per_node = (attrs.get(key, []) for key in ("names", "support", "node_scores"))
    nodes = {
        sum(split): {"learner": spec.family, "name": name, "support": support} | (scores or {})
        for (split, spec), name, support, scores in zip_longest(
            recipe.assignment.items(), *per_node
        )
    }
    return drawing.svg(recipe.tree, labels, notes_of(nodes, Hierarchy(labels)))


def tree_lines(attrs: dict[str, Any]) -> list[str]:
    """A large tree is cut off."""
    tree = NestedDichotomy.parse(attrs["tree"])
    labels = attrs["recipe"]["classes"] if "recipe" in attrs else tree.labels
    splits, words = tree.to_splits(labels), {}
    for split, name, support in zip_longest(
        splits, attrs.get("names", []), attrs.get("support", [])
    ):
        if split != splits[0] and support is not None:
            name = name or f"{sum(split).bit_count()} classes"
            words[sum(split)] = Note(f"{name} · support {support:.2f}", support)
    lines = drawing.text(splits, labels, words).splitlines()
    more = [f"… and {len(lines) - _MOST_LINES:,} more lines"] * (len(lines) > _MOST_LINES)
    return [printable(line, 2 * _WIDTH) for line in lines[:_MOST_LINES]] + more


def paragraphs(study: optuna.Study, trial: FrozenTrial, best: FrozenTrial | None) -> list[str]:
    attrs = trial.user_attrs
    facts = {
        "Source": attrs.get("source"),
        "Learners": attrs.get("settings") or attrs.get("learners"),
        "Fold scores": ", ".join(f"{score:.4f}" for score in attrs.get("fold_scores", [])),
        "Stopped": None if trial.state == TrialState.COMPLETE else _why_stopped(trial),
    }
    lines = [
        line
        for name, fact in facts.items()
        for line in textwrap.wrap(f"{name}: {fact}" if fact else "", _WIDTH, subsequent_indent="  ")
    ]
    lines += ["", *tree_lines(attrs)] if "tree" in attrs else ["", "It got no tree."]
    is_rival = trial.state == TrialState.COMPLETE and best is not None
    return [*(_against(study, trial, best) if best and is_rival else []), notes.fenced(lines)]


def _why_stopped(trial: FrozenTrial) -> str:
    if reason := trial.user_attrs.get("error") or trial.user_attrs.get(INTERRUPTED):
        return printable(reason, 400)
    if scores := trial.intermediate_values:
        return f"pruned after fold {max(scores) + 1}, at a mean score of {scores[max(scores)]:.4f}."
    return "pruned before any fit, as too dear for the time or not allowed."


def _against(study: optuna.Study, trial: FrozenTrial, best: FrozenTrial) -> list[str]:
    if trial.number == best.number:
        return ["**This is the best trial.**" if "class_losses" in trial.user_attrs else ""]
    own, other = trial.user_attrs, best.user_attrs
    labels, name = own["recipe"]["classes"], f"trial {best.number}"
    here, there = (
        set(map(sum, NestedDichotomy.parse(attrs["tree"]).to_splits(labels)[1:]))
        for attrs in (own, other)
    )
    gap = best.values[0] - trial.values[0]
    said = f"**Against the best, {notes.link(name, study, best)}:** that scores {abs(gap):.4f} "
    said += "higher. " if gap >= 0 else "lower, but keeps to the limits. "
    if here == there:
        said += "The tree is the same, so the gap is the learners'."
    else:
        said += f"The trees share {len(here & there):,} of their {len(here):,} groups. "
        if "learner" in trial.params and scope_of(trial.params) != "binary":
            said += "This trial is one multi-class model, and scores the same on any tree."
        elif own.get("settings") != other.get("settings") or own["learners"] != other["learners"]:
            said += "The learners differ too, so not all of the gap is the tree's."
    if "class_losses" not in own or "class_losses" not in other:
        return [said]
    gains = np.subtract(own["class_losses"], other["class_losses"])
    lines = [
        f"Log-loss that {name} saves, on each group's rows",
        f"{gains.sum():+.4f}  all classes",
    ]
    parts = {
        f"Groups that only {name} has": there - here,
        "Groups that only this trial has": here - there,
        "Classes": {1 << index for index in range(len(labels))},
    }
    for title, groups in parts.items():
        saved = {group: gains[members(group)].sum() for group in sorted(groups)}
        shown = sorted(saved, key=lambda group: -abs(saved[group]) / group.bit_count())[
            :_MOST_GROUPS
        ]
        lines += [
            "",
            title + f", {len(shown)} of {len(saved):,}" * (len(saved) > len(shown)),
        ] * bool(saved)
        lines += [f"{saved[g]:+.4f}  {group_name(g, labels, 2)}" for g in shown]
    return [said, notes.fenced(lines)]
