"""These tests need a host, a browser or a server, and skip where it is missing.

CI names what it has installed in ND_AUTOML_REQUIRE, so that there a skip is a failure.
"""

import os
import socket

import pytest


def missing(what):
    if what in os.environ.get("ND_AUTOML_REQUIRE", "").split():
        pytest.fail(f"{what} should be available")
    pytest.skip(f"needs {what}")


def need(module):
    try:
        return pytest.importorskip(module, exc_type=ImportError)
    except pytest.skip.Exception:
        missing(module)


@pytest.fixture
def port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
