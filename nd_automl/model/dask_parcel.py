"""Data for Dask workers. The scheduler hands a plugin to each worker once, late ones included."""

from collections.abc import Callable
from typing import Any

from distributed import WorkerPlugin, get_worker


class Parcel(WorkerPlugin):
    def __init__(self, content: bytes) -> None:
        self.content = content


def deliver(client: Any, token: str, content: bytes) -> Callable[[], None]:
    """Send the parcel, and return the call that takes it back."""
    client.register_plugin(Parcel(content), name=token)

    def withdraw() -> None:
        if client.status == "running":
            # Without waiting, as garbage collection can call this from the client's own loop.
            client.loop.add_callback(client.scheduler.unregister_worker_plugin, name=token)

    return withdraw


def collect(token: str) -> bytes:
    parcel: Any = get_worker().plugins[token]
    return parcel.content
