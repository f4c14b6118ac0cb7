"""The records of an app's control topic. They are a stored format: see docs/formats.md.

Any of them may land late, twice or never. So each names the state that it was built on, and is void if that
has changed. A `basis` is the offset up to which its writer had read the topic.
"""

from typing import Literal

import msgspec

from headrace._errors import StateUnreadableError

_VERSION = 1

Mode = Literal["working", "unfit", "leaving", "away"]
"""An unfit thread keeps crashing. One that is away has stopped, and expects to be started again."""
Session = tuple[str, int]
"""A thread's name, and the offset of the marker that followed its `init_transactions`."""
Vetted = tuple[int, frozenset[int]]
"""A resize's step, and the slots whose new partitions a thread has since read, and found fit to run."""
NOTHING_VETTED: Vetted = (0, frozenset())


class _Part(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    pass


class Profile(_Part, frozen=True):
    """What a thread says of itself."""

    instance: str
    thread: int
    widths: tuple[int, ...]
    """How many tasks each of its sub-topologies has."""
    stateful_slots: int = 0
    """The slots below this one have stores."""
    standbys: int = 0
    transactional: bool = True
    zone: str = ""
    node: str = ""
    address: tuple[str, int] | None = None
    """Where its instance answers queries."""
    mode: Mode = "working"
    failing: frozenset[int] = frozenset()
    """The slots in which a task has kept failing on this thread."""
    kept: frozenset[int] = frozenset()
    """The slots of which its instance had files when it started."""
    resize: str = ""
    """The shape of the resize that its spec asks for."""
    vetted: Vetted = NOTHING_VETTED

    @property
    def name(self) -> str:
        return f"{self.instance}-{self.thread}"

    @property
    def slots(self) -> int:
        return max(self.widths, default=0)


class Member(_Part, frozen=True):
    session: int
    nonce: str
    profile: Profile
    placed: bool = False
    """Whether a planner has taken it into account."""
    warm: frozenset[int] = frozenset()
    """The slots that it could run with no restore."""


class Slot(_Part, frozen=True):
    epoch: int = 0
    """Rises whenever it gains or loses an owner."""
    owner: str | None = None
    target: str | None = None
    """Who is to have it next."""
    ready: bool = False
    """Whether the target has said that it is warm since it became the target."""
    standbys: tuple[str, ...] = ()
    unfenced: tuple[Session, ...] = ()
    """Earlier owners that did not release it, and whose producers may still work."""
    last_instance: str | None = None
    """Of the owner before."""


class Table(_Part, frozen=True):
    """What the records so far add up to."""

    position: int = 0
    """The offset of the next record."""
    members: dict[str, Member] = {}
    slots: dict[int, Slot] = {}
    dropped_at: int = -1
    """The offset of the last valid record of its kind, as are the next two."""
    planned_at: int = -1
    snapshot_at: int = -1
    is_whole: bool = True
    """False from a gap in the offsets until the next snapshot."""


class _Record(msgspec.Struct, frozen=True, kw_only=True, rename="camel", tag=str.lower):
    version: int = _VERSION


class Marker(_Record, frozen=True):
    """Begins a session. Its basis is from before the thread's `init_transactions`."""

    basis: int
    nonce: str
    profile: Profile


class Status(_Record, frozen=True):
    by: Session
    profile: Profile


class Warm(_Record, frozen=True):
    by: Session
    planned_at: int
    """The offset of the last plan that its writer had read."""
    slots: frozenset[int]


class Order(_Part, frozen=True):
    epoch: int
    target: str | None = None
    standbys: tuple[str, ...] = ()


class Plan(_Record, frozen=True):
    basis: int
    orders: dict[int, Order]


class Release(_Record, frozen=True):
    """The owner has committed, and has closed the slots' tasks. It may name who is to have them."""

    by: Session
    orders: dict[int, Order]


class Claim(_Record, frozen=True):
    by: Session
    epochs: dict[int, int]


class Drop(_Record, frozen=True):
    """Ends sessions: those of threads that the group no longer has, or the writer's own."""

    sessions: tuple[Session, ...]


class Fenced(_Record, frozen=True):
    """Someone has called `init_transactions` under these threads' ids since they were dropped."""

    sessions: tuple[Session, ...]


class Snapshot(_Record, frozen=True):
    """Valid only at the offset that is its table's position."""

    table: Table


Record = Marker | Status | Warm | Plan | Release | Claim | Drop | Fenced | Snapshot
_decoder: msgspec.json.Decoder[Record] = msgspec.json.Decoder(Record)
encode = msgspec.json.encode


def decode(data: bytes, topic: str) -> Record:
    try:
        if (record := _decoder.decode(data)).version == _VERSION:
            return record
    except msgspec.DecodeError:
        pass
    raise StateUnreadableError.in_topic(topic)
