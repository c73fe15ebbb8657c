"""What became of a job's rows."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field

logger = logging.getLogger(__name__)

MAX_EXAMPLES = 20


@dataclass
class Summary:
    """Counts of rows, and the source and reason of the first few that failed."""

    rows: int = 0
    failed: int = 0
    examples: list[tuple[str, str]] = field(default_factory=list)
    resumed: int = 0  # rows taken over from an interrupted run
    notes: list[str] = field(default_factory=list)  # remarks on the table as a whole

    def add(self, sources: Iterable[str], errors: Iterable[str | None], limit: int | None = MAX_EXAMPLES) -> "Summary":
        """Count more rows."""
        for source, error in zip(sources, errors, strict=True):
            self.rows += 1
            if error is not None:
                self.failed += 1
                if limit is None or len(self.examples) < limit:
                    self.examples.append((source, error))
        return self

    def remark(self, notes: Iterable[str]) -> None:
        """Keep and log some remarks."""
        for note in notes:
            self.notes.append(note)
            logger.warning("%s", note)
