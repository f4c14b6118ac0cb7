"""What a thread's state machine is told, and what it asks for. None of it knows a Kafka client."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from headrace._kafka.ownership.records import NOTHING_VETTED, Record, Session, Vetted


class Intent(Enum):
    """What the supervisor wants of the thread."""

    WORK = "work"
    REST = "rest"
    """It keeps crashing, so it runs only what no other thread can."""
    AWAIT_HEIR = "await heir"
    """As RETIRE, but it works on while there is nobody to hand over to."""
    RETIRE = "retire"
    """Work on until each slot is warm elsewhere, then leave the group."""
    QUIT = "quit"
    """Commit, release every slot and leave the group."""
    STOP = "stop"
    """Commit, release the slots that are warm elsewhere, and keep the others for a restart."""

    @property
    def ends(self) -> bool:
        return self not in (Intent.WORK, Intent.REST)

    @property
    def is_urgent(self) -> bool:
        """An urgent one cannot be taken back."""
        return self in (Intent.QUIT, Intent.STOP)


@dataclass(frozen=True, slots=True)
class Roster:
    """The members of a group that has this very process among them."""

    names: frozenset[str]
    generation: bytes
    """The group's metadata from before the question was asked."""
    has_older_threads: bool | None = False
    """Whether any holds slots as version 1 did. None during a rebalance, when brokers do not say."""


@dataclass(frozen=True, slots=True)
class Tick:
    """Time has passed."""


@dataclass(frozen=True, slots=True)
class Told:
    intent: Intent
    zone: str = ""


@dataclass(frozen=True, slots=True)
class Rebalanced:
    generation: bytes
    is_planner: bool


@dataclass(frozen=True, slots=True)
class Described:
    question: int
    roster: Roster | None


@dataclass(frozen=True, slots=True)
class Read:
    records: Sequence[tuple[int, Record]]
    end: int | None = None
    """Where the control topic ended, if the reader got there."""


@dataclass(frozen=True, slots=True)
class Initialised:
    """The thread has a new producer, and every earlier one of its name is fenced."""


@dataclass(frozen=True, slots=True)
class Abandoned:
    """The thread has dropped its producer, and every task that it ran."""


@dataclass(frozen=True, slots=True)
class FenceEnded:
    session: Session
    succeeded: bool


@dataclass(frozen=True, slots=True)
class Closed:
    """The slots' work is committed, and their tasks are closed."""

    slots: frozenset[int]


@dataclass(frozen=True, slots=True)
class Observed:
    warm: frozenset[int] | None
    """The slots whose copies keep up. None while global tables load, when no task could run."""
    failing: frozenset[int] = frozenset()
    vetted: Vetted = NOTHING_VETTED
    is_switching: bool = False


@dataclass(frozen=True, slots=True)
class Widened:
    """A resize has begun, and its new partitions need threads."""

    widths: tuple[int, ...]
    stateful_slots: int


@dataclass(frozen=True, slots=True)
class Measured:
    loads: Mapping[int, float]


Event = (
    Tick
    | Told
    | Rebalanced
    | Described
    | Read
    | Initialised
    | Abandoned
    | FenceEnded
    | Closed
    | Observed
    | Widened
    | Measured
)


@dataclass(frozen=True, slots=True)
class Append:
    record: Record


@dataclass(frozen=True, slots=True)
class Trim:
    """Delete the control topic's records below this offset."""

    offset: int


@dataclass(frozen=True, slots=True)
class Describe:
    """Answered by Described."""

    question: int


@dataclass(frozen=True, slots=True)
class Fence:
    """Call `init_transactions` under another thread's id. Answered by FenceEnded."""

    session: Session


@dataclass(frozen=True, slots=True)
class Measure:
    """Read the loads that owners have published. Answered by Measured, if at all."""

    slots: int


@dataclass(frozen=True, slots=True)
class Initialise:
    """Answered by Initialised, or by Abandoned."""


@dataclass(frozen=True, slots=True)
class Abandon:
    """Drop the producer and every task that runs. It needs no answer."""


@dataclass(frozen=True, slots=True)
class Hold:
    """Run these slots and follow those. A slot stops running only by Close or Abandon."""

    running: frozenset[int] = frozenset()
    copies: frozenset[int] = frozenset()


@dataclass(frozen=True, slots=True)
class Close:
    """Commit, then close the slots' tasks. Answered by Closed, or by Abandoned."""

    slots: frozenset[int]


@dataclass(frozen=True, slots=True)
class Exit:
    leaves_group: bool


Errand = Append | Trim | Describe | Fence | Measure
"""These take no time to begin, and their answers come later."""
Duty = Initialise | Abandon | Hold | Close | Exit
"""These are the main loop's own work."""
Action = Errand | Duty
