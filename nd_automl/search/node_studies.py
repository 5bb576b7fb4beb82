"""A study for each node. Time goes to the nodes with the most loss left to remove."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import optuna
from optuna.samplers import TPESampler
from optuna.storages import BaseStorage
from optuna.trial import TrialState

from nd_automl.learners import Learner, clock
from nd_automl.learners.specs import NodeSpec, Source
from nd_automl.model import Recipe
from nd_automl.search import assembly, starts
from nd_automl.search.out_of_fold import NodeRows
from nd_automl.search.starts import Configuration
from nd_automl.search.storage import INTERRUPTED, MirroredStudy
from nd_automl.search.workshop import TooCostly, Workshop
from nd_automl.space import bridge, configuration
from nd_automl.tree import Split
from nd_automl.tree.drawing import split_name

_WORTH_TUNING = 3.0  # a node with less summed log-loss cannot show a clear gain
_RECALLED = 2


@dataclass
class _Node:
    rows: NodeRows
    spec: NodeSpec  # what the node has without its study
    loss: float
    parent: "_Node | None"
    study: MirroredStudy | None = None
    losses: dict[Source, float] = field(default_factory=dict)
    best: Configuration | None = None
    proposed: list[Configuration] = field(default_factory=list)
    effort: float = 0.02
    attempts: int = 0

    def most_attempts(self, most: int) -> int:
        return most if self.loss >= _WORTH_TUNING else min(1, len(self.rows.rows))


class NodeStudies:
    def __init__(
        self,
        shop: Workshop,
        base: Recipe,
        openers: list[Configuration],
        judge: Callable[[NodeRows, NodeSpec, Source], NodeSpec],
        storage: BaseStorage | None,
        name: str,
    ) -> None:
        """`openers` are tried at every node. `judge` gives the node's model with a new learner."""
        self.shop = shop
        self.openers = [self._binary(opener) for opener in openers]
        self.judge = judge
        self.storage = storage
        self.name = name
        self.nodes: dict[Split, _Node] = {}
        above: dict[int, _Node] = {}
        for split, spec in base.assignment.items():
            rows = shop.oof.node(split)
            node = _Node(rows, spec, assembly.node_loss(rows, spec), above.get(sum(split)))
            self.nodes[split] = above[split[0]] = above[split[1]] = node

    def tuned(self) -> dict[Split, list[Source]]:
        """Each node's learners, best first."""
        return {s: sorted(n.losses, key=n.losses.__getitem__) for s, n in self.nodes.items()}

    def run(self, until: float) -> None:
        budget = self.shop.budget
        most = max(2, budget.most_trials // (4 if budget.n_trials else 8))
        while (left := budget.left(until)) > 0:
            open_ = [n for n in self.nodes.values() if n.attempts < n.most_attempts(most)]
            if not open_:
                return
            open_.sort(key=lambda n: -min(n.losses.values(), default=n.loss) / n.effort)
            batch = open_ if budget.seconds is None else open_[: self.shop.batch_size]
            with clock.limit(left):
                self._run_batch(batch, min(left, budget.scale / 30), most)

    def _run_batch(self, nodes: list[_Node], allowance: float, most: int) -> None:
        shop, pending = self.shop, []
        for node in nodes:
            study = self._study(node)
            if node.attempts >= node.most_attempts(most):
                continue
            node.attempts += 1
            trial = study.ask(self._proposal(node))
            try:
                chosen = self._binary(bridge.suggest(trial, shop.space, wanted=_is_for_nodes))
                learner = configuration.learner_of(chosen, raw=True)
                learner = shop.within(learner, [node.rows.split], allowance)
                pending.append((node, trial, chosen, learner))
            except (optuna.TrialPruned, TooCostly):
                study.tell(trial, None, TrialState.PRUNED)
        shop.evaluator.prefetch(
            [{n.rows.split: learner} for n, *_, learner in pending], shop.oof.folds
        )
        for node, trial, chosen, learner in pending:
            study = self._study(node)
            try:
                loss = self._judge(node, chosen, learner)
            except clock.OutOfTime:
                study.fail(trial, INTERRUPTED, "It could not finish in the time that it had.")
            except Exception as error:
                study.fail(trial, "error", f"{type(error).__name__}: {error}")
            else:
                study.tell(trial, -loss / float(node.rows.w.sum()))

    def _judge(self, node: _Node, chosen: Configuration, learner: Learner) -> float:
        loss = assembly.node_loss(node.rows, self.judge(node.rows, node.spec, learner))
        if loss < min(node.losses.values(), default=math.inf):
            node.best = chosen
        node.losses[learner] = loss
        self.shop.observe(learner, [node.rows.split])
        node.effort += 0.02 + self.shop.seconds(learner, [node.rows.split])
        return loss

    def _proposal(self, node: _Node) -> Configuration | None:
        """What worked at the parent, then the openers, then small steps and TPE in turn."""
        inherited = [node.parent.best] if node.parent and node.parent.best else []
        found = next((c for c in inherited + self.openers if c not in node.proposed), None)
        if found is None and node.best is not None and node.attempts % 3:
            rng = self.shop.rng(node.attempts, _tag(node.rows.split))
            found = self._binary(starts.step_from(self.shop.space, node.best, rng))
        if found is not None:
            node.proposed.append(found)
        return found and starts.as_params(found)

    def _study(self, node: _Node) -> MirroredStudy:
        if node.study is None:
            split, shop = node.rows.split, self.shop
            name = (
                f"{self.name} / node: {split_name(split, shop.proposer.labels)} #{_tag(split):06x}"
            )
            study = node.study = MirroredStudy(name, self.storage)
            node.attempts = len(study.finished)
            study.study.sampler = TPESampler(
                seed=int(shop.rng(node.attempts, _tag(split)).integers(2**31))
            )
            node.proposed = [self._binary(trial.params) for trial in study.finished]
            for trial in study.completed()[:_RECALLED]:
                chosen = self._binary(trial.params)
                try:
                    learner = configuration.learner_of(chosen, raw=True)
                    self._judge(node, chosen, shop.within(learner, [split], clock.remaining()))
                except clock.OutOfTime:
                    break
        return node.study

    def _binary(self, chosen: Configuration) -> Configuration:
        whole = starts.complete(self.shop.space, chosen)
        return {name: value for name, value in whole.items() if _is_for_nodes(name)}


def _is_for_nodes(name: str) -> bool:
    return name not in ("scope", "trees") and not configuration.is_structural(name)


def _tag(split: Split) -> int:
    """Tells apart splits whose shortened names are the same."""
    return int(hashlib.sha256(str(split).encode()).hexdigest()[:6], 16)
