"""Saved models and run folders. docs/formats.md describes both."""

from nd_automl.persistence.model_file import from_recipe, load, read_recipe, save
from nd_automl.persistence.run_folder import RunFolder

__all__ = ["RunFolder", "from_recipe", "load", "read_recipe", "save"]
