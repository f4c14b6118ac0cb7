"""When a move reached each of its stages, as its threads report them."""

import threading
import time

from benchmarks.resize.app import Resized
from tests.harness.waiting import GiveUp

STAGES = ("copying", "following", "switching", "finishing")
_LOOK_EVERY_S = 0.1


class StageWatch:
    def __init__(self, fleet: Resized) -> None:
        self._fleet = fleet
        self._first_seen: dict[str, float] = {}
        self._blocked: str | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch)
        self._thread.start()

    def began(self, stage: str) -> float | None:
        """A stage that was too short to be seen began when a later one did."""
        later = (self._first_seen.get(each) for each in STAGES[STAGES.index(stage) :])
        return min((moment for moment in later if moment is not None), default=None)

    def ensure_going(self) -> None:
        if self._blocked:
            raise GiveUp(f"the move is blocked: {self._blocked}")

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _watch(self) -> None:
        while not self._stopping.wait(_LOOK_EVERY_S):
            for resize in self._fleet.resizes():
                self._first_seen.setdefault(resize["stage"], time.monotonic())
                self._blocked = self._blocked or resize["blocked"]
