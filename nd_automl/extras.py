"""Libraries that only an extra installs."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module} ({error}). Install the extra nd-automl[{extra}]: in the "
            f"project's folder, run pip install '.[{extra}]'"
        ) from error
