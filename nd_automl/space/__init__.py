"""Search spaces: reading them, walking them with a trial, and building what was chosen."""

from nd_automl.space.configuration import (
    configuration_space,
    from_configuration,
    suggest_classifier,
)
from nd_automl.space.files import PRESETS, load_space

__all__ = [
    "PRESETS",
    "configuration_space",
    "from_configuration",
    "load_space",
    "suggest_classifier",
]
