"""Some hosts number the classes before a model sees them, so a hierarchy must be numbered too."""

from collections.abc import Iterable
from typing import Any

from nd_automl.hierarchy import Hierarchy


def numbered(labels: Iterable[Any] | None, taxonomy: Any, order: Any) -> dict[str, Any]:
    """A classifier's `taxonomy` and `order`, where the host calls `labels` 0, 1 and so on."""
    if taxonomy is None and order is None:
        return {}
    if labels is None:
        raise ValueError("This host numbers the classes, so a taxonomy or an order needs labels=y.")
    return Hierarchy.check(list(labels), taxonomy, order).numbered().options
