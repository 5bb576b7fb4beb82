"""From a trial to a candidate: the learner and the tree that its parameters stand for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import optuna

from nd_automl.heuristics import Heuristic
from nd_automl.hierarchy import Hierarchy
from nd_automl.learners import Learner
from nd_automl.policy import rules
from nd_automl.policy.brief import Brief, briefing
from nd_automl.space import bridge, configuration
from nd_automl.space.bridge import Configuration
from nd_automl.space.configuration import CONFUSION, ENCODING, WARD, is_structural, scope_of
from nd_automl.space.files import choices
from nd_automl.tree import NestedDichotomy, Tree


@dataclass(frozen=True)
class Candidate:
    learner: Learner
    structure: Tree | Heuristic
    seed: int  # the heuristic's
    source: str  # for people: a multi-class scope, or else the structure's name

    @classmethod
    def of(cls, chosen: Mapping[str, Any], hierarchy: Hierarchy, raw: bool = False) -> Self:
        learner = configuration.learner_of(chosen, raw)
        structure, labels = configuration.structure_of(chosen, hierarchy), hierarchy.labels
        return cls(
            learner,
            structure.to_splits(labels) if isinstance(structure, NestedDichotomy) else structure,
            int(chosen.get(configuration.SEED, 0)),
            scope_of(chosen) if learner.flat else chosen.get("structure", "only tree"),
        )


def suggest(trial: Any, brief: Brief) -> Configuration:
    """The trial's configuration. The sampler is not asked for what can make no difference."""
    space, structures = brief.space, choices(brief.space, "structure")
    enqueued = bridge.enqueued(trial)
    if strays := [
        n for n in bridge.grid_of(trial) or () if n not in space and not is_structural(n)
    ]:
        raise ValueError(f"The grid has names that the space lacks: {strays}. It has {[*space]}.")
    code = _enqueued_tree(enqueued, brief)
    imposed = {"scope": brief.scopes[0]} if len(brief.scopes) == 1 else {}
    if code and "binary" in brief.scopes:  # only then does the tree change the model
        imposed["scope"] = "binary"
    fixed = {name: value for name, value in enqueued.items() if name != "tree"}
    with briefing(brief, imposed | fixed | code):
        chosen = bridge.suggest(trial, space, "", lambda n: not is_structural(n), imposed)
        if scope_of(chosen) not in brief.scopes:
            raise optuna.TrialPruned(f"This study has only the scopes {brief.scopes}.")
        if brief.n_trees == 1:
            return chosen
        is_few = brief.n_trees <= rules.FEW_TREES
        if code or (is_few and bridge.offers(space, "structure", ENCODING, chosen)):
            imposed["structure"] = ENCODING
        if not code and (shown := _shown(brief, chosen)):
            imposed["structure"] = shown
        if not code or (ENCODING in structures and "structure" not in enqueued):
            # The learner's parameters are asked again, as conditions may span both halves.
            chosen = bridge.suggest(trial, space, "", lambda n: not n.startswith("tree:"), imposed)
        chosen = {"structure": _shown(brief, chosen) or space["structure"].default_value} | chosen
        chosen |= code
        if chosen["structure"] == ENCODING:
            for name, distribution in configuration.code_distributions(brief.hierarchy).items():
                chosen[name] = bridge.choose(
                    trial, name, distribution, code.get(name, 0), bool(code)
                )
    return chosen


def _shown(brief: Brief, chosen: Configuration) -> str | None:
    """A multi-class model is the same on any tree, so it gets one that tells something."""
    fitting = (WARD, CONFUSION) if scope_of(chosen) != "binary" else ()
    return next((s for s in fitting if bridge.offers(brief.space, "structure", s, chosen)), None)


def _enqueued_tree(enqueued: Mapping[str, Any], brief: Brief) -> Configuration:
    tree = enqueued.get("tree", enqueued.get("structure"))
    if tree is None or ("tree" not in enqueued and not str(tree).lstrip().startswith("(")):
        return {}
    return configuration.encoded(NestedDichotomy.parse(str(tree)), brief.hierarchy)
