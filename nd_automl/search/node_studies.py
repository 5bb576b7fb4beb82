"""A study for each node. Time goes to the nodes with the most loss left to remove."""

import contextlib
import hashlib
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from optuna import TrialPruned

from nd_automl.hierarchy import Hierarchy
from nd_automl.learners import Learner, clock
from nd_automl.learners.specs import NodeSpec, Source
from nd_automl.model import Recipe
from nd_automl.policy import starts
from nd_automl.policy.history import COST
from nd_automl.search.budgeted import Budgeted
from nd_automl.search.candidate import Candidate
from nd_automl.search.main_study import MainStudy
from nd_automl.search.runner import Job
from nd_automl.space.bridge import Configuration
from nd_automl.space.configuration import learner_of
from nd_automl.stacking.out_of_fold import NodeRows
from nd_automl.stacking.scores import node_loss
from nd_automl.studies.mirror import MirroredStudy
from nd_automl.tree import Split, Tree
from nd_automl.tree.drawing import split_name

Judge = Callable[[NodeRows, NodeSpec, Source], NodeSpec]
"""A node's model, given what it had and one more learner."""

BEFORE = "log-loss before tuning"  # a node study's attribute
_WORTH_TUNING = 3.0  # a node with less summed log-loss cannot show a clear gain
_OPENERS, _RECALLED = 6, 2
_TRIAL_SHARE = 1 / 30  # of the budget
_OVERHEAD = 0.02  # seconds, of a trial beside its fits


def tag_of(split: Split) -> str:
    """It ends the name of the split's study, as shortened names may be the same."""
    return hashlib.sha256(str(split).encode()).hexdigest()[:6]


class NodeStudy(Budgeted):
    reports = False

    def __init__(
        self, main: MainStudy, study: MirroredStudy, rows: NodeRows, spec: NodeSpec, judge: Judge
    ) -> None:
        super().__init__(main.trees, main.sizer, main.serving, study, main.limits)
        self.rows, self.spec, self.judge = rows, spec, judge
        self.losses: dict[Source, float] = {}
        self.best: list[Configuration] = []
        self.is_exhausted = False
        self.brief = replace(
            main.brief,
            hierarchy=Hierarchy(["left", "right"]),
            rows=len(rows.rows),
            scopes=["binary"],
            affords=self.affords,
            progress=None,
            anchor=None,
            firm=frozenset(),
        )
        for trial in study.completed()[:_RECALLED]:
            with contextlib.suppress(clock.OutOfTime, TrialPruned), clock.limit(self.seconds()):
                chosen = starts.complete(self.brief.space, trial.params | {"scope": "binary"})
                self._weigh(trial.params, self.sized(self.candidate(chosen)))

    def allowance(self) -> float:
        return min(self.budget.left(), _TRIAL_SHARE * self.budget.scale)

    def candidate(self, chosen: Configuration) -> Candidate:
        return Candidate(learner_of(chosen, raw=True).at_nodes, (self.rows.split,), 0, "node")

    def note_tree(self, trial: Any, tree: Tree) -> None:
        """It has none."""

    def conclude(
        self, trial: Any, candidate: Candidate, learner: Learner, tree: Tree
    ) -> list[float]:
        self.account(trial, candidate.learner, learner, (self.rows.split,))
        return [-self._weigh(trial.params, learner) / float(self.rows.w.sum())]

    def _weigh(self, params: Configuration, learner: Learner) -> float:
        loss = node_loss(self.rows, self.judge(self.rows, self.spec, learner))
        if loss < min(self.losses.values(), default=math.inf):
            self.best = [params]
        self.losses[learner] = loss
        return loss


class NodeStudies:
    def __init__(
        self,
        main: MainStudy,
        base: Recipe,
        judge: Judge,
        open_study: Callable[[str], MirroredStudy],
    ) -> None:
        self.main, self.base, self.judge, self.open_study = main, base.assignment, judge, open_study
        self.losses = {s: node_loss(main.oof.node(s), spec) for s, spec in self.base.items()}
        self.parents = {side: split for split in self.base for side in split}
        self.openers = [result.params for result in main.best()[:_OPENERS]]
        self.studies: dict[Split, NodeStudy] = {}
        budget = main.budget
        self.most_trials = max(2, budget.most_trials // (4 if budget.n_trials else 8))

    def tuned(self, split: Split) -> list[Source]:
        """A node's learners, best first."""
        losses = self.studies[split].losses if split in self.studies else {}
        return sorted(losses, key=losses.__getitem__)

    def ask(self) -> Job | None:
        """A node first tries what worked at its parent, then the main study's leaders."""
        for split in sorted(filter(self._has_room, self.base), key=self._claim, reverse=True):
            node, parent = (
                self._study(split),
                self.studies.get(self.parents.get(sum(split), (0, 0))),
            )
            inherited = parent.best if parent else []
            node.brief.openers = [starts.complete(node.brief.space, own | {"scope": "binary"})
                                  for own in (*inherited, *self.openers)]  # fmt: skip
            if self._has_room(split) and (job := node.ask()):
                return job
            node.is_exhausted = True
        return None

    def _has_room(self, split: Split) -> bool:
        most = self.most_trials if self.losses[split] >= _WORTH_TUNING else 1
        if (node := self.studies.get(split)) is None:
            return len(self.main.oof.node(split).rows) > 0
        asked = len(node.study.finished) + len(node.study.running)
        return asked < most and not (node.is_exhausted or node.study.stopped)

    def _claim(self, split: Split) -> float:
        if (node := self.studies.get(split)) is None:
            return self.losses[split] / _OVERHEAD
        costs = [_OVERHEAD + trial.user_attrs.get(COST, 0) for trial in node.study.finished]
        effort = _OVERHEAD + sum(costs) + len(node.study.running) * max([_OVERHEAD, *costs])
        return min(node.losses.values(), default=self.losses[split]) / effort

    def _study(self, split: Split) -> NodeStudy:
        if split not in self.studies:
            study = self.open_study(f"node: {split_name(split, self.main.labels)} #{tag_of(split)}")
            rows = self.main.oof.node(split)
            study.set_attr(BEFORE, round(self.losses[split] / float(rows.w.sum()), 6))
            self.studies[split] = NodeStudy(self.main, study, rows, self.base[split], self.judge)
        return self.studies[split]
