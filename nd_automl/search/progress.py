"""A progress bar with the best score so far."""

import threading
from typing import Any

from tqdm import tqdm

from nd_automl.budget.time import Budget
from nd_automl.studies.mirror import MirroredStudy


class Progress:
    """Redraws from a thread, so that the bar moves during long fits and node studies too."""

    def __init__(self, study: MirroredStudy, budget: Budget, verbose: int) -> None:
        self.study = study
        self.budget = budget
        self.verbose = verbose
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def __enter__(self) -> None:
        if self.verbose:
            self._thread.start()

    def __exit__(self, *_: Any) -> None:
        if self.verbose:
            self._stop.set()
            self._thread.join()

    def _follow(self) -> None:
        with tqdm(
            total=1.0, desc="Searching", bar_format="{l_bar}{bar}| {elapsed}{postfix}"
        ) as bar:
            pause = 0.3 if bar.fp.isatty() else 5.0  # a log file wants few lines
            while not self._stop.wait(pause):
                self._draw(bar, self._share())
            self._draw(bar, 1.0, refresh=False)  # closing the bar draws it

    def _share(self) -> float:
        budget = self.budget
        by_time = (
            budget.elapsed / max(budget.seconds - budget.reserve, 1e-3) if budget.seconds else 0
        )
        return min(0.99, max(by_time, len(self.study.finished) / (budget.n_trials or 1e9)))

    def _draw(self, bar: Any, share: float, refresh: bool = True) -> None:
        best = "".join(f", best {trial.value:.4f}" for trial in self.study.completed()[:1])
        bar.n = max(bar.n, share)
        bar.set_postfix_str(f"{len(self.study.finished)} trials{best}", refresh)
