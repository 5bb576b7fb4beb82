"""Each node's study: where the node stands in the best model, and what came of its tuning."""

from typing import NamedTuple

import optuna
from optuna.trial import FrozenTrial, TrialState

from nd_automl.dashboard import notes
from nd_automl.dashboard.completed import copy_for_contour
from nd_automl.learners.specs import Blend, NodeSpec
from nd_automl.model import Recipe
from nd_automl.search.budgeted import SETTINGS
from nd_automl.search.node_studies import BEFORE, tag_of
from nd_automl.studies.sitting import first_comparable, node_prefix
from nd_automl.tree.drawing import split_name

SHARE = "share of the loss left"  # a node study's attribute; None if the best tree lacks its node


class Node(NamedTuple):
    name: str
    tag: str
    share: float  # of the trial's loss
    spec: NodeSpec


def of_trial(trial: FrozenTrial) -> list[Node]:
    """The hardest first."""
    stored = trial.user_attrs["recipe"]
    shares = (own.get("loss_share", 0) for own in trial.user_attrs.get("node_scores", []))
    nodes = [
        Node(split_name(s, stored["classes"]), tag_of(s), next(shares, 0), spec)
        for s, spec in Recipe.from_json(stored).assignment.items()
    ]
    return sorted(nodes, key=lambda node: -node.share)


def studies_of(main: optuna.Study) -> list[tuple[str, optuna.Study, bool]]:
    """Each with its node's tag, and whether it was scored on the rows that the main study is."""
    storage, prefix = main._storage, f"{node_prefix(main)}node: "
    since = first_comparable(main)
    found = []
    for name in optuna.get_all_study_names(storage):
        if name.startswith(prefix):
            tag, _, later = name.rpartition("#")[2].partition(" ")
            is_current = later == (f"(from trial {since})" if since else "")
            found.append((tag, optuna.load_study(study_name=name, storage=storage), is_current))
    return found


def describe(study: optuna.Study, node: Node | None, main: optuna.Study, best: FrozenTrial) -> None:
    share = None if node is None else round(node.share, 4)
    if study.user_attrs.get(SHARE, "") != share:
        study.set_user_attr(SHARE, share)
    model = notes.link(f"trial {best.number}", main, best)
    said = [f"This study tunes one node for {notes.link('the main study', main)}."]
    if node is None:
        said.append(
            f"**Nothing of it is in the model**, {model}: that has no such node, or was validated "
            "on other rows."
        )
    else:
        said.append(
            f"The node {notes.literal(node.name)} holds **{share:.0%}** of the loss of {model}."
        )
    if done := study.get_trials(deepcopy=False, states=[TrialState.COMPLETE]):
        winner = max(done, key=lambda trial: trial.values[0])
        said += ["### What it found", _found(study, winner, len(done))]
        if node is not None:
            said += ["### How that entered the model", _entry(node, winner, best)]
            said += ["The node is now:", notes.fenced(_terms(node.spec))]
    else:
        said.append("No trial of it finished.")
    notes.write(study, None, [*said, copy_for_contour(study, done)])


def _found(study: optuna.Study, winner: FrozenTrial, count: int) -> str:
    learner = winner.user_attrs.get(SETTINGS) or str(winner.params.get("learner"))
    said = f"The best of {count} is {notes.link(f'trial {winner.number}', study, winner)}, "
    said += f"{notes.literal(learner)}. With it, the node's log-loss is {-winner.values[0]:.4f}"
    before = study.user_attrs.get(BEFORE)
    return said + ("." if before is None else f", against {before:.4f} before this study.")


def _entry(node: Node, winner: FrozenTrial, best: FrozenTrial) -> str:
    terms = node.spec.terms if isinstance(node.spec, Blend) else ()
    weights = {str(source): weight for source, weight in terms}
    if weight := weights.get(winner.user_attrs.get(SETTINGS, "")):
        share = weight / sum(weights.values())
        return f"**It is in the model**, with {share:.0%} of this node's weight."
    if best.params.get("assembly") not in ("blend", "select"):
        why = "Tuned nodes enter only the trial that is assembled node by node, and the best trial "
        why += f"is another: {notes.literal(best.user_attrs['learners'])}."
    else:
        why = "A learner joins a node only if it gains more than noise, and than the best of so "
        why += "many trials would by luck. It must also keep to any limit on latency."
    return f"**It is not in the model.** {why}"


def _terms(spec: NodeSpec) -> list[str]:
    terms = spec.terms if isinstance(spec, Blend) else [(spec, 1.0)]
    return [
        f"{weight:5.2f}  {source.family if source.flat else source}" for source, weight in terms
    ]
