"""What an instance is told of where it runs. The files among that are followed as they change."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from headrace.model.app import MAX_THREADS


@dataclass(frozen=True)
class Surroundings:
    threads_file: Path | None = None
    node: str = ""
    zone: str = ""
    zone_file: Path | None = None
    hand_over_s: float | None = None
    """How long it may work on after SIGTERM."""

    def threads(self, last: int) -> int:
        # The file may be missing or empty while it is being replaced. The last count then holds.
        if self.threads_file is not None:
            with contextlib.suppress(OSError, ValueError):
                return min(max(int(self.threads_file.read_text()), 0), MAX_THREADS)
        return last

    def current_zone(self) -> str:
        if self.zone_file is not None:
            with contextlib.suppress(OSError, ValueError):
                return self.zone_file.read_text("utf-8-sig").strip() or self.zone
        return self.zone
