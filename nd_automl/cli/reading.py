"""The options for reading a table, from the command line."""

import dataclasses
from argparse import Namespace

from nd_automl.tables import Options


def options(args: Namespace) -> Options:
    names = [field.name for field in dataclasses.fields(Options)]
    return Options(**{name: getattr(args, name) for name in names if hasattr(args, name)})
