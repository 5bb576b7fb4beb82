"""What more workers give: two with real fits, and many with a learner that only sleeps."""

import contextlib
import random
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import dask
import joblib
import numpy as np
import optuna
from ConfigSpace import ConfigurationSpace
from distributed import Client, LocalCluster
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB

from benchmarks import datasets, ledger
from nd_automl import AutoNDClassifier, NDObjective, register_learner

TRIALS = 40


# Many workers share this process, and would spend it on watching themselves.
UNWATCHED = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.worker.memory.monitor-interval": "10s",
}


@contextlib.contextmanager
def on_dask(n_workers: int, processes: bool, config: dict) -> Iterator[None]:
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    options["memory_limit"] = "auto" if processes else 0
    with (
        dask.config.set(config),
        LocalCluster(
            n_workers=n_workers, threads_per_worker=1, processes=processes, **options
        ) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        yield


def two_workers(name: str, folder: Path | None) -> dict:
    X, y = datasets.load(name, folder)

    def fit(n_jobs: int | None) -> tuple[float, object]:
        # The first fit starts the workers, and has them import the learners.
        AutoNDClassifier(None, n_trials=16, cv=2, n_jobs=n_jobs).fit(X[::9], y[::9])
        start = time.perf_counter()
        model = AutoNDClassifier(None, n_trials=TRIALS, n_jobs=n_jobs, random_state=0).fit(X, y)
        return round(time.perf_counter() - start, 1), model.recipe_

    runs = {"one": fit(1), "local": fit(2)}
    with on_dask(2, True, {}):
        runs["dask"] = fit(None)
    same = len({recipe for _, recipe in runs.values()}) == 1
    return {where: seconds for where, (seconds, _) in runs.items()} | {"same_model": same}


class Sleeper(GaussianNB):
    """Each fit sleeps 0.1 to 1.1 s, times `scale`, and adds that time to the file `log`."""

    def __init__(self, log: str = "", scale: float = 1.0, var_smoothing: float = 1e-9) -> None:
        super().__init__(var_smoothing=var_smoothing)
        self.log, self.scale = log, scale

    def fit(self, X: np.ndarray, y: np.ndarray) -> GaussianNB:
        time.sleep(seconds := self.scale * random.uniform(0.1, 1.1))
        with Path(self.log).open("a") as log:
            log.write(f"{seconds}\n")
        return super().fit(X, y)


@contextlib.contextmanager
def sleeping(scale: float = 1.0) -> Iterator[tuple[np.ndarray, np.ndarray, Path]]:
    with tempfile.TemporaryDirectory() as folder:
        settings = ConfigurationSpace({"var_smoothing": (1e-9, 1.0)})
        register_learner("sleeper", partial(Sleeper, f"{folder}/log", scale), settings)
        X, y = make_classification(1000, n_informative=8, n_classes=8, random_state=0)
        yield X, y, Path(folder) / "log"


def many_workers(n_workers: int, limit: str) -> dict:
    space = ConfigurationSpace({"learner": ["sleeper"], "scope": ["binary", "flat"]})
    budget = {"time_budget": 60} if limit == "60 s" else {"time_budget": None, "n_trials": 200}
    with sleeping() as (X, y, log), on_dask(n_workers, False, UNWATCHED):
        start = time.perf_counter()
        AutoNDClassifier(**budget, space=space, random_state=0).fit(X, y)
        seconds = time.perf_counter() - start
        share = np.loadtxt(log).sum() / seconds / n_workers
    return {"seconds": round(seconds, 1), "share_in_fits": round(share, 3)}


def optuna_threads() -> dict:
    seconds = {}
    for n_jobs in (1, 4):
        with sleeping(scale=0.05) as (X, y, _):
            objective = NDObjective(X, y, space=ConfigurationSpace({"learner": ["sleeper"]}))
            sampler = optuna.samplers.RandomSampler(0)
            study = optuna.create_study(
                direction="maximize", sampler=sampler, pruner=optuna.pruners.NopPruner()
            )
            start = time.perf_counter()
            study.optimize(objective, n_trials=32, n_jobs=n_jobs)
            seconds[f"jobs{n_jobs}"] = round(time.perf_counter() - start, 1)
    return seconds


def main() -> None:
    options = ledger.parser(__doc__)
    options.add_argument("--parts", nargs="+", default=["two", "many", "threads"])
    args = options.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    book = ledger.Ledger(args.results / "cluster.jsonl")
    for name in (args.datasets or ["segment"]) * ("two" in args.parts):
        book.once(partial(two_workers, name, args.data), part="two", dataset=name)
    for limit in ["60 s", "200 trials"] * ("many" in args.parts):
        for count in (16, 64):
            book.once(partial(many_workers, count, limit), part="many", workers=count, limit=limit)
    if "threads" in args.parts:
        book.once(optuna_threads, part="threads")


if __name__ == "__main__":
    main()
