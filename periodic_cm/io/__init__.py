"""Users' structure files and tables. Nothing in a file is ever evaluated or imported."""

from .frames import read_structures, read_table
from .sources import Layout
from .text import InputError

__all__ = ["InputError", "Layout", "read_structures", "read_table"]
