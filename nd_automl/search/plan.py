"""The order of a search: the sampler's trials, the pools, the node studies, the assembled model."""

import math
from collections.abc import Callable

from nd_automl.budget.refit import Refit
from nd_automl.learners.specs import Source
from nd_automl.model import Recipe
from nd_automl.search import steering
from nd_automl.search.assemblies import Assemblies
from nd_automl.search.main_study import ASSEMBLIES, MainStudy
from nd_automl.search.node_studies import Judge, NodeStudies
from nd_automl.search.runner import Job, Runner
from nd_automl.studies.mirror import MirroredStudy
from nd_automl.tree import Split

# The share of the time that the main study's sampler gets. A blend gains more from better learners
# than from tuning its nodes; a selection has only the nodes.
MODES = {"shared": 1.0, "select": 0.8, "blend": 0.94, "flat": 1.0}
_RECALL_SHARE = 0.4
_WORTH_RESUMING = 0.15  # of the budget


class Plan:
    def __init__(
        self, main: MainStudy, refit: Refit, mode: str, open_study: Callable[[str], MirroredStudy]
    ) -> None:
        self.main, self.refit, self.mode, self.open_study = main, refit, mode, open_study
        self.study, self.budget, brief = main.study, main.budget, main.brief
        self.runner = Runner(main.evaluator, self.budget.window)
        self.assemblies = Assemblies(main, refit)
        self.node_studies: list[MirroredStudy] = []
        self.pools = ["flat blend"] * brief.pools
        self.pools += ["nested blend"] * (brief.pools and "nested" in brief.scopes)
        self.per_node = [mode] * (mode in ASSEMBLIES)
        self.until = MODES["select" if self.per_node and not self.pools else mode]
        self.until -= steering.SHARE * (main.trees.default.free != main.trees.default.tree)
        # Trials are held back for the assemblies; of very few trials, for the last ones.
        self.due = (self.pools + self.per_node)[::-1][: self.budget.most_trials // 3]
        self._before = len(self.study.finished)
        brief.progress = self.progress

    def run(self) -> None:
        try:
            self.main.recall(_RECALL_SHARE)
            self._keep_time()
            self._sample()
            if self.main.results:
                if not (self.main.brief.hierarchy.constraint.is_free or self.study.stored.stopped):
                    cost = steering.constraint_cost(self.main)
                    self.study.set_attr(steering.COST, cost)
                self._assemble()
            if self.budget.n_trials is not None:  # an assembly that did not apply leaves one over
                self.due, self.until = [], 1.0
                self._sample()
        finally:
            for study in (self.study, *self.node_studies):
                study.close()

    def progress(self) -> float:
        """Of the sampler's part of this sitting, by time or by trials."""
        asked = len(self.study.finished) + len(self.study.running) - self._before
        by_count = asked / max(asked + self._room(), 1)
        return max(by_count, self.budget.used() / self.until)

    def _room(self) -> int:
        asked = len(self.study.finished) + len(self.study.running)
        return self.budget.most_trials - asked - len(self.due)

    def _sample(self) -> None:
        def ask() -> Job | None:
            has_model = bool(self.study.completed())
            left = self.budget.left(self.until) if has_model else self.budget.for_first_model
            room = self._room() + (0 if has_model or self.study.running else len(self.due))
            may_ask = left > 0 and room > 0 and not self.study.stopped
            return self.main.ask(self._after_trial) if may_ask else None

        self.runner.run(ask)

    def _after_trial(self) -> None:
        if self.study.stopped:  # a sampler counts on the trials in flight, unless they are spare
            self.runner.drop(lambda trial: self.study.stored.stopped or self.study.is_repeat(trial))
        self._keep_time()

    def _assemble(self) -> None:
        budget = self.budget
        self._pool()
        # The pool may need far less time for its refit than was set aside for the leaders.
        spare = budget.left(self.until) / budget.scale
        if self.pools and budget.n_trials is None and spare > _WORTH_RESUMING and self._room() > 0:
            self.due += self.pools
            self._sample()
            self._pool()
        in_time = self.assemblies.seconds < max(budget.left(), 0) + budget.grace
        if self.per_node and in_time and self._is_due(self.mode):
            self._add(getattr(self.assemblies, self.mode)(self._tune_nodes), self.mode)

    def _pool(self) -> None:
        for name in self.pools if not self.study.stopped else []:
            recipe = self.assemblies.pooled(nested=name == "nested blend")
            if recipe is not None and self._is_due(name):
                self._add(recipe, name)
        self._keep_time()

    def _is_due(self, name: str) -> bool:
        """Not if it was stored before a restart, and nothing is new."""
        sources = [trial.user_attrs.get("source") for trial in self.study.finished]
        own = [source for source in sources if source == name or source not in ASSEMBLIES]
        has_room = len(sources) < (self.budget.n_trials or math.inf)
        return name in self.due and has_room and own[-1:] != [name] and not self.study.stopped

    def _add(self, recipe: Recipe, name: str) -> None:
        self.due.remove(name)
        self.main.add(recipe, name)

    def _tune_nodes(self, base: Recipe, judge: Judge) -> Callable[[Split], list[Source]]:
        def open_study(name: str) -> MirroredStudy:
            self.node_studies.append(self.open_study(name))
            return self.node_studies[-1]

        self.refit.keep_time([base], self.assemblies.seconds)
        studies = NodeStudies(self.main, base, judge, open_study)
        if self.main.best(flat=False):  # where no binary trial was worth making, none is here
            self.runner.run(lambda: studies.ask() if self.budget.left(0.99) > 0 else None)
        return studies.tuned

    def _keep_time(self) -> None:
        self.refit.keep_time(self.assemblies.likely(), self.assemblies.seconds)
