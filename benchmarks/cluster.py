"""The speed-up from two Dask workers on loopback, and what one task costs the coordinator."""

import time
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from distributed import Client, LocalCluster

from benchmarks import datasets, ledger
from nd_automl import AutoNDClassifier
from nd_automl.model.workers import Workers


def margins(state: dict, task: int) -> np.ndarray:
    return np.zeros(2000)


def measure(folder: Path | None) -> dict:
    X, y = datasets.load("segment", folder)

    def fit(n_trials: int) -> tuple[float, float, AutoNDClassifier]:
        start, cpu = time.perf_counter(), time.process_time()
        model = AutoNDClassifier(None, n_trials=n_trials, random_state=0).fit(X, y)
        return time.perf_counter() - start, time.process_time() - cpu, model

    local, _, expected = fit(24)
    # The scheduler runs in this process, so its work counts as the coordinator's.
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        client.run(exec, "import lightgbm, nd_automl.search")
        remote, coordinator, model = fit(24)
        workers, rounds, cpu = Workers(dict, None), 40, time.process_time()
        for _ in range(rounds):
            workers.map(margins, range(8))
        per_task = (time.process_time() - cpu) / (8 * rounds)
    return {
        "local_seconds": round(local, 1),
        "two_workers_seconds": round(remote, 1),
        "coordinator_cpu_seconds": round(coordinator, 1),
        "ms_per_task": round(1000 * per_task, 1),
        "same_model": model.recipe_ == expected.recipe_,
    }


if __name__ == "__main__":
    args = ledger.parser(__doc__).parse_args()
    ledger.Ledger(args.results / "cluster.jsonl").once(
        partial(measure, args.data), dataset="segment"
    )
