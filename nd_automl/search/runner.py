"""The one loop: ask, hand the fits to the workers, tell. It knows no policy."""

import time
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent import futures
from concurrent.futures import Future
from typing import Any, NamedTuple

from nd_automl.evaluation import Evaluator
from nd_automl.evaluation.cache import Batch
from nd_automl.learners import clock

_BATCHES_PER_WORKER = 2  # one to fit, and one so that it never waits for the coordinator
_FEW_TRIALS = 4  # with more in flight, the sampler would know too little of the latest


class Wait(NamedTuple):
    """A pause in a trial, until these futures are done."""

    futures: Sequence[Future[Any]] = ()
    ahead: Callable[[], Any] | None = None  # starts the fits that it will want unless pruned
    in_turn: bool = True  # what follows reads or writes the study


Steps = Generator[Wait, None, Any]
"""A trial's work, which returns its value."""


def raise_failures(batches: Iterable[Batch]) -> None:
    """Raise what any of these fits raised."""
    for batch in batches:
        for value in batch.result().values():
            if isinstance(value, Exception):
                raise value


def succeed(batches: Iterable[Batch]) -> bool:
    return not any(isinstance(own, Exception) for b in batches for own in b.result().values())


class Job:
    """A trial in flight."""

    def __init__(
        self,
        steps: Steps,
        tell: Callable[[Any], None],
        start: Callable[[], float] = lambda: float("inf"),
        trial: Any = None,
    ) -> None:
        """`start` gives its seconds, and `tell` takes its value or the exception that ended it."""
        self.trial = trial
        self.steps = steps
        self.tell = tell
        self.start = start
        self.wait = Wait(in_turn=False)
        self.deadline: float | None = None
        self.outcome: Any = None

    @property
    def is_ready(self) -> bool:
        return all(future.done() for future in self.wait.futures)

    def advance(self) -> None:
        if self.deadline is None:
            self.deadline = time.monotonic() + self.start()
        try:
            with clock.limit(self.deadline - time.monotonic()):
                self.wait = next(self.steps)
        except StopIteration as end:
            self.wait, self.outcome = Wait(), end.value
        except Exception as error:
            self.wait, self.outcome = Wait(), error

    def look_ahead(self) -> None:
        ahead, self.wait = self.wait.ahead, self.wait._replace(ahead=None)
        with clock.limit((self.deadline or 0) - time.monotonic()):
            if ahead is not None:
                ahead()


class Runner:
    """With a `window`, that many trials are in flight, and each reaches the study in the order
    asked, so the workers change nothing. Without, there are as many as keep the workers busy."""

    def __init__(self, evaluator: Evaluator, window: int | None = None) -> None:
        self.evaluator = evaluator
        self.window = window
        self._jobs: list[Job] = []
        self._is_dry = False  # nothing can be asked until something is told

    def run(self, ask: Callable[[], Job | None]) -> None:
        """Until `ask` gives nothing and nothing is in flight."""
        self._jobs, self._is_dry = [], False
        try:
            while self._step(ask):
                pass
        except KeyboardInterrupt:
            self.evaluator.workers.abort()
            raise

    def drop(self, is_unwanted: Callable[[Any], bool]) -> None:
        """Give up these trials in flight."""
        self._jobs = [job for job in self._jobs if not is_unwanted(job.trial)]

    def complete(self, steps: Steps) -> Any:
        """One trial's value, for a study that runs its own loop."""
        outcomes: list[Any] = []
        jobs = iter([Job(steps, outcomes.append)])
        self.run(lambda: next(jobs, None))
        if isinstance(outcomes[0], Exception):
            raise outcomes[0]
        return outcomes[0]

    def _step(self, ask: Callable[[], Job | None]) -> bool:
        """Do the most urgent thing: move a trial on, or else feed the workers, or else wait."""
        if self.window and self._ask(ask, self.window):
            return True
        busy = self.evaluator.cache.unfinished()
        busy |= {f for job in self._jobs for f in job.wait.futures if not f.done()}
        count = self.evaluator.workers.count
        has_room = len(busy) < _BATCHES_PER_WORKER * count or not self._jobs
        for place, job in enumerate(self._jobs):
            is_its_turn = not (self.window and place and job.wait.in_turn)
            if is_its_turn and job.is_ready and (job.deadline or has_room or not place):
                if job.outcome is None:
                    job.advance()
                else:
                    self._jobs.remove(job)
                    self._is_dry = False
                    job.tell(job.outcome)
                return True
        if has_room and (count > 1 or not self._jobs):
            if not self.window and self._ask(ask, _FEW_TRIALS):
                return True
            for job in self._jobs:
                if job.wait.ahead:
                    job.look_ahead()
                    return True
            if not self.window and self._ask(ask, _BATCHES_PER_WORKER * count):
                return True
        if self._jobs:
            futures.wait(busy, return_when=futures.FIRST_COMPLETED)
        return bool(self._jobs)

    def _ask(self, ask: Callable[[], Job | None], most: int) -> bool:
        if self._is_dry or len(self._jobs) >= most:
            return False
        job = ask()
        self._jobs += [job] if job else []
        self._is_dry = job is None
        return not self._is_dry
