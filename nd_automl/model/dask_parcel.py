"""Data for Dask workers. The scheduler hands a plugin to each worker once, late ones included."""

from collections.abc import Callable
from typing import Any

from distributed import WorkerPlugin, get_worker


class Parcel(WorkerPlugin):
    """All that a worker makes of the data is kept here, and so goes when this does."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.state: Any = None

    def teardown(self, worker: Any) -> None:
        self.content, self.state = b"", None


def deliver(client: Any, token: str, content: bytes) -> Callable[[bool], None]:
    """Send the parcel, and return the call that takes it back."""
    client.register_plugin(Parcel(content), name=token)

    def withdraw(wait: bool) -> None:
        if client.status == "running" and wait:
            client.unregister_worker_plugin(token)
        elif client.status == "running":  # garbage collection can call from the client's own loop
            client.loop.add_callback(client.scheduler.unregister_worker_plugin, name=token)

    return withdraw


def state_of(token: str, unpack: Callable[[bytes], Any]) -> Any:
    parcel: Any = get_worker().plugins[token]
    if parcel.state is None:
        parcel.state = unpack(parcel.content)
    return parcel.state
