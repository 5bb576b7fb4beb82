import gc
import json
import os
import signal
import threading

import joblib
import numpy as np
import pytest
from sklearn import clone

from nd_automl import AutoNDClassifier
from tests.conftest import QUICK, blobs, cli
from tests.integration.conftest import need


@pytest.fixture(scope="module")
def client():
    distributed = need("distributed")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


def search(**options):
    X, y = blobs()
    model = AutoNDClassifier(None, n_trials=16, space="fast", random_state=0, **options).fit(X, y)
    return model, model.predict_proba(X)


def test_workers_give_the_local_model_and_get_the_data_once(client):
    parcels = []

    def count(study, trial):
        held = client.run(
            lambda dask_worker: [n for n in dask_worker.plugins if n.startswith("nd-automl")]
        )
        parcels.extend(name for names in held.values() for name in names)

    with joblib.parallel_config(backend="dask"):
        remote, proba = search(callbacks=[count])
    local, expected = search()
    assert remote.recipe_ == local.recipe_
    np.testing.assert_array_equal(proba, expected)
    assert len(set(parcels)) == 1
    executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(executed.values()) > 0


def test_the_data_is_gone_when_fit_returns(client):
    def left(dask_worker):
        gc.collect()
        held = [own for own in gc.get_objects() if type(own).__name__ == "Problem"]
        return len(held) + sum(name.startswith("nd-automl") for name in dask_worker.plugins)

    with joblib.parallel_config(backend="dask"):
        during = []
        model, _ = search(callbacks=[lambda *_: during.extend(client.run(left).values())])
        assert max(during) > 0 and set(client.run(left).values()) == {0}
        clone(model.best_estimator_).fit(*blobs())
        assert set(client.run(left).values()) == {0}
    stored = client.run_on_scheduler(lambda dask_scheduler: [*dask_scheduler.worker_plugins])
    assert not any(name.startswith("nd-automl") for name in stored)


def test_killing_a_worker_loses_nothing(client):
    victim = next(iter(client.run(os.getpid).values()))

    def kill(study, trial):
        if trial.number == 3:  # a moment later, the next trials' nodes are in flight
            threading.Timer(0.1, os.kill, [victim, signal.SIGKILL]).start()

    with joblib.parallel_config(backend="dask"):
        remote, proba = search(callbacks=[kill])
    assert all(trial.value is not None for trial in remote.study_.trials)
    np.testing.assert_array_equal(proba, search()[1])
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid).values()


def test_the_command_takes_a_scheduler(client, run, tmp_path):
    words = ["fit", run.parent / "plants.csv", "--out", tmp_path / "r", "--json", *QUICK]
    remote = json.loads(cli(*words, "--scheduler", client.scheduler.address).out)
    assert remote["test"] == json.loads(cli("show", run, "--json").out)["test"]
