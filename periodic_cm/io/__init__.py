"""Users' structure files and tables. Nothing in a file is ever evaluated or imported."""

from .frames import Dataset, read_dataset, read_structures, read_table
from .sources import Layout
from .text import InputError

__all__ = ["Dataset", "InputError", "Layout", "read_dataset", "read_structures", "read_table"]
