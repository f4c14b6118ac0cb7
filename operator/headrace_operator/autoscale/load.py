"""What an app is asked to do and what it gets done, in threads and thread-seconds.

Records are counted by offsets. A slot is one partition number of every sub-topology, held by one thread.
Work is the time that records take. A thread with all its calls in flight is at work, however idle its CPU.
Waiting for a commit or for a CPU is no work: it takes a thread's time.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

_SKEWED = 2
_PUSHED_BACK = 0.1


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


@dataclass(frozen=True)
class ServiceLoad:
    """The step whose calls or writes take more of the threads' time than their own work does."""

    step: str
    retries: float
    """For each record."""
    is_silent: bool = False
    """Whether input waits while none of its calls or writes ends."""

    @property
    def pushes_back(self) -> bool:
        return self.is_silent or self.retries >= _PUSHED_BACK


@dataclass(frozen=True)
class Load:
    threads: list[list[SlotLoad]]
    """The slots that each thread holds."""
    arriving: float
    """Records a second, in the user's topics."""
    trend: float
    """What arrived at the very end of the window, as a multiple of that."""
    processed: float
    """`arriving`, as processed."""
    waiting_records: int
    """In repartition topics too."""
    input_position: int
    """The sum of the ends of the user's topics, which changes with any new input."""
    has_timers: bool
    work: float
    """Thread-seconds a second."""
    cpu_wait: float
    """The same, for which that work waited for a CPU."""
    room: float
    """The share of its time that commits leave to a thread with a backlog."""
    cpu: float
    """Cores."""
    stage_rates: dict[str, float]
    """Records processed a second, by sub-topology."""
    stage_costs: dict[str, float]
    """Work a record, by sub-topology."""
    service: ServiceLoad | None = None
    partitions: Mapping[str, int] = field(default_factory=dict)
    """By topic, how many it has."""
    widenings: Mapping[str, str] = field(default_factory=dict)
    """By topic, the edit that spreads its work over more partitions."""
    is_resizing: bool = False
    """Whether stores are on their way to another number of partitions."""

    @property
    def busy(self) -> float:
        return self.work + self.cpu_wait

    @property
    def capacity(self) -> float:
        """The work that a thread gets done in a second, on the CPU that it gets now."""
        return self.room * self.work / self.busy if self.work else self.room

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
            if slot.demand >= self.room
            and slot.demand * others > _SKEWED * (self.demand - slot.demand)
            and others
        }

    @property
    def seconds_behind(self) -> float:
        return max(slot.seconds_behind for slot in self.slots)

    @property
    def cpu_per_busy_thread(self) -> float:
        # An idle thread uses some CPU too, which says nothing of a busy one.
        return min(1.0, self.cpu / self.work) if self.work else 1.0
