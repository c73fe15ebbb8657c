"""The ``periodic-cm`` command: argument parsing and printing. Heavy imports wait until a command runs."""

from .commands import main

__all__ = ["main"]
