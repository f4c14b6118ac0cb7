"""What an app is asked to do and what it gets done, in threads and thread-seconds.

Records are counted by offsets. A slot is one partition number of every sub-topology, held by one thread.
"""

from dataclasses import dataclass
from functools import cached_property

_SKEWED = 2


@dataclass(slots=True)
class SlotLoad:
    partition: int
    topic: str = ""
    """The one that brings the most work."""
    demand: float = 0
    """The threads that its input would keep busy."""
    backlog: float = 0
    """The thread-seconds of work that wait."""
    seconds_behind: float = 0
    changelog_records: int = 0


@dataclass(frozen=True)
class Load:
    threads: list[list[SlotLoad]]
    """The slots that each thread holds."""
    arriving: float
    """Records a second, in the user's topics."""
    processed: float
    """The same, as processed."""
    waiting_records: int
    """In repartition topics too."""
    input_position: int
    """The sum of the ends of the user's topics, which changes with any new input."""
    has_timers: bool
    busy: float
    """Thread-seconds a second."""
    cpu: float
    """Cores."""
    stage_rates: dict[str, float]
    """Records processed a second, by sub-topology."""
    stage_costs: dict[str, float]
    """Thread-seconds a record, by sub-topology."""
    restore_rate: float
    """Changelog records a second, for one thread."""

    @cached_property
    def slots(self) -> list[SlotLoad]:
        return [slot for held in self.threads for slot in held]

    @cached_property
    def demand(self) -> float:
        return sum(slot.demand for slot in self.slots)

    @cached_property
    def hot(self) -> dict[int, SlotLoad]:
        """By partition, the slots that are too much for any one thread, while the others have far less."""
        others = len(self.slots) - 1
        return {
            slot.partition: slot
            for slot in self.slots
            if slot.demand >= 1 and slot.demand * others > _SKEWED * (self.demand - slot.demand) and others
        }

    @property
    def seconds_behind(self) -> float:
        return max(slot.seconds_behind for slot in self.slots)

    @property
    def cpu_per_busy_thread(self) -> float:
        # An idle thread uses some CPU too, which says nothing of a busy one.
        return min(1.0, self.cpu / self.busy) if self.busy else 1.0
