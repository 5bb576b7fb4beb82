"""`nd-automl dashboard`: optuna-dashboard on loopback, with a run's study and pictures."""

from argparse import Namespace

from optuna.artifacts import FileSystemArtifactStore
from optuna_dashboard import run_server

from nd_automl.persistence import RunFolder
from nd_automl.studies.storage import open_storage


def run(args: Namespace) -> None:
    folder = RunFolder(args.run)
    url = folder.settings()["storage"]
    if url and "***" in url and not args.storage:
        raise ValueError(f"The study is in {url}. Pass that URL, with its password, as --storage.")
    if not 0 < args.port < 65536:
        raise ValueError(f"--port must be from 1 to 65535, got {args.port}.")
    storage = open_storage(args.storage or url or folder.journal)
    assert storage is not None
    store = FileSystemArtifactStore(folder.artifacts)
    run_server(storage, host="127.0.0.1", port=args.port, artifact_store=store)
