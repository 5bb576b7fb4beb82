"""`nd-automl dashboard`: optuna-dashboard on loopback, with a run's study and pictures."""

import warnings
from argparse import Namespace
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from nd_automl.cli.output import say
from nd_automl.dashboard.server import app_for
from nd_automl.persistence import RunFolder
from nd_automl.studies.storage import open_storage


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _Quiet(WSGIRequestHandler):
    def log_request(self, *_: Any) -> None:
        return None


def run(args: Namespace) -> None:
    folder = RunFolder(args.run)
    url = folder.settings()["storage"]
    if url and "***" in url and not args.storage:
        raise ValueError(f"The study is in {url}. Pass that URL, with its password, as --storage.")
    if not 0 < args.port < 65536:
        raise ValueError(f"--port must be from 1 to 65535, got {args.port}.")
    storage = open_storage(args.storage or url or folder.journal)
    assert storage is not None
    app = app_for(folder, storage)
    try:
        server = make_server("127.0.0.1", args.port, app, _Server, _Quiet)
    except OSError as error:
        raise ValueError(
            f"Cannot listen on port {args.port}: {error.strerror}. Choose another with --port."
        ) from None
    say(f"The dashboard is at http://127.0.0.1:{args.port}/ until Ctrl-C.")
    with server, warnings.catch_warnings(action="ignore"):  # Optuna's, of few trials
        server.serve_forever()
