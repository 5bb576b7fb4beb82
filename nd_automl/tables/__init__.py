"""People's files: from bytes to cells, and from cells to typed columns."""

from nd_automl.tables.cells import Cells, Options
from nd_automl.tables.schema import Schema
from nd_automl.tables.training import Table, read_for_testing, read_for_training

__all__ = ["Cells", "Options", "Schema", "Table", "read_for_testing", "read_for_training"]
