"""The options for reading a table, from the command line."""

import dataclasses
from argparse import Namespace

from nd_automl.cli.output import say
from nd_automl.tables import Options, Table, read_for_training


def options(args: Namespace) -> Options:
    names = [field.name for field in dataclasses.fields(Options)]
    return Options(**{name: getattr(args, name) for name in names if hasattr(args, name)})


def training_table(args: Namespace, free_text: bool = True) -> Table:
    """Read DATA, and say what was understood."""
    table = read_for_training(args.data, dataclasses.replace(options(args), free_text=free_text))
    say("\n".join(table.notes))
    return table
