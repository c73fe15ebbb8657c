"""A file from which the networks' training goes on after a kill, with the result that it would have had."""

import logging
import os
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from .... import __version__
from ....atomic import atomic_path

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_SAVES = 20.0
_PARTS = "weights", "average", "moments"


class Checkpoint:
    """The state of some runs. A file that was written for other data or options is not used."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path, self.key, self.saved = Path(path).expanduser(), "", time.monotonic()

    def resume(self, runs: Sequence[Any], problem: object) -> None:
        """Load the runs' state, if the file holds one for this ``problem``."""
        self.key = joblib.hash((__version__, problem))
        if not self.path.exists():
            return
        try:
            with np.load(self.path, allow_pickle=False) as stored:
                key, counts, arrays = str(stored["key"]), stored["counts"].tolist(), dict(stored)
        except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile):
            raise ValueError(f"{self.path} is not a checkpoint: remove it, or choose another name") from None
        if key != self.key:
            logger.info("%s is from other data or options, so training starts afresh.", self.path)
            return
        logger.info("Resuming from %s.", self.path)
        for number, (run, count) in enumerate(zip(runs, counts, strict=True)):
            run.count = count
            for part in _PARTS:
                prefix = f"{number} {part} "
                getattr(run, part).update(
                    {k.removeprefix(prefix): a for k, a in arrays.items() if k.startswith(prefix)}
                )

    def save_if_due(self, runs: Sequence[Any]) -> None:
        """Write the runs' state, unless that was done a moment ago."""
        if time.monotonic() - self.saved < SECONDS_BETWEEN_SAVES:
            return
        arrays = {
            f"{number} {part} {name}": array
            for number, run in enumerate(runs)
            for part in _PARTS
            for name, array in getattr(run, part).items()
        }
        with atomic_path(self.path) as temporary, temporary.open("wb") as file:
            np.savez(file, key=self.key, counts=[run.count for run in runs], **arrays)
        self.saved = time.monotonic()

    def remove(self) -> None:
        """Delete the file of a finished fit."""
        if self.key:
            self.path.unlink(missing_ok=True)
