"""Reading, featurizing, predicting and screening a table of 1 to 100,000 crystals, from file to file."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from periodic_cm import EnvironmentFingerprint
from periodic_cm.io import read_dataset
from periodic_cm.workflows import featurize_files, predict_files, screen_files

from .commands import table
from .timing import Call, Row, best_time


def run(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        output = Path(name, "output.parquet")
        for count in (1, 100) if quick else (1, 10, 100, 1000, 10_000, 100_000):
            source = table(Path(name), count)
            calls: dict[str, Call] = {
                "Reading": partial(read_dataset, source),
                "Featurizing": partial(featurize_files, source, EnvironmentFingerprint(), output),
                "Predicting": partial(predict_files, source, output=output),
                "Screening": partial(screen_files, source, output, top=1000),
            }
            for job, call in calls.items():
                if count == 1:
                    call()  # loads the kernels
                yield Row(f"{job}, {count:,} row(s)", best_time(call, 0.2))
