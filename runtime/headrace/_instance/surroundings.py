"""What an instance is told of where it runs. The files among that are followed as they change."""

import contextlib
from dataclasses import dataclass, field
from pathlib import Path

from headrace._instance.container import Container
from headrace.model.report import HALT
from headrace.model.workload import MAX_THREADS


@dataclass(frozen=True)
class Surroundings:
    threads_file: Path | None = None
    node: str = ""
    zone: str = ""
    zone_file: Path | None = None
    hand_over_s: float | None = None
    """How long it may work on after SIGTERM."""
    container: Container = field(default_factory=Container)
    last_words_file: Path | None = None
    """Where whoever restarts the instance looks for why it ended."""

    def threads(self, last: int) -> int:
        """A count, or HALT."""
        # The file may be missing or empty while it is being replaced. The last count then holds.
        if self.threads_file is not None:
            with contextlib.suppress(OSError, ValueError):
                return min(max(int(self.threads_file.read_text()), HALT), MAX_THREADS)
        return last

    def leave_last_words(self, words: str) -> None:
        if self.last_words_file is not None:
            with contextlib.suppress(OSError):
                self.last_words_file.write_text(words, "utf-8")

    def current_zone(self) -> str:
        if self.zone_file is not None:
            with contextlib.suppress(OSError, ValueError):
                return self.zone_file.read_text("utf-8-sig").strip() or self.zone
        return self.zone
