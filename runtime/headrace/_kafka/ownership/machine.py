"""A thread's part in deciding who runs what: `(state, event) -> actions`, with no clock or client of its own.

    JOINING ──> INITIALISING ──> MARKING ──> WORKING          any phase ──> ENDED
       ^             │              │           │
       └─────────────┴──────────────┴───────────┘  the producer failed, or the table ended the session

JOINING       Reads the control topic, and waits until the group lists this very process. A zombie thus leaves
              its successor's producer alone.
INITIALISING  Calls `init_transactions`, which fences every earlier producer of this name.
MARKING       Appends a marker and reads up to it. Whoever fenced this name before then has claimed its slots
              before then too, so the table shows it.
WORKING       Claims, runs, follows and releases slots as the table says.
"""

from enum import Enum, auto

from msgspec.structs import replace

from headrace._kafka.ownership import events
from headrace._kafka.ownership.events import Action, Event, Intent, Roster
from headrace._kafka.ownership.fold import at_offset, fold, is_current
from headrace._kafka.ownership.holdings import Holdings
from headrace._kafka.ownership.leadership import Leadership
from headrace._kafka.ownership.outbox import Outbox
from headrace._kafka.ownership.records import Claim, Drop, Marker, Mode, Profile, Snapshot, Status, Table

_ASK_AGAIN_S, _ANSWER_WITHIN_S = 0.2, 5
# A thread that is to end, and cannot say so, leaves its slots to the group's timeout.
_URGENT_EXIT_S, _SESSIONLESS_EXIT_S = 3, 10
_MODES: dict[Intent, Mode] = {Intent.WORK: "working", Intent.REST: "unfit", Intent.STOP: "away"}


class Phase(Enum):
    JOINING = auto()
    INITIALISING = auto()
    MARKING = auto()
    WORKING = auto()
    ENDED = auto()


class Ownership:
    """`incarnation` must differ from that of every other machine of this name."""

    def __init__(self, profile: Profile, incarnation: str, failover_s: float, now: float) -> None:
        self.phase = Phase.JOINING
        self.table = Table()
        self.intent = Intent.WORK
        self.name = profile.name
        self.slots_taken = 0
        """From other threads."""
        self._profile = profile
        self._incarnation = incarnation
        self._stall_s = failover_s / 2
        self._out = Outbox()
        self._out.now = self._told_at = self._worked_at = now
        self._leadership = Leadership(self._out)
        self._holdings: Holdings | None = None
        self._hold = events.Hold()
        self._warm: frozenset[int] | None = None
        self._has_read_log = False
        self._marker: Marker | None = None
        self._markers = 0
        self._generation: bytes | None = None
        self._doubted_generation: bytes | None = None
        self._roster: Roster | None = None
        """None while a new one is wanted."""
        self._question = self._asked_at_position = 0
        self._ask_at = now

    @property
    def is_placed(self) -> bool:
        """Whether it has all that a planner has given it, or is on its way to that."""
        return self.phase is Phase.WORKING and self.table.members[self.name].placed

    @property
    def is_planner(self) -> bool:
        return self._leadership.is_planner

    @property
    def is_in_touch(self) -> bool:
        """Whether it has a session, and the group has listed it since the last rebalance."""
        return self.phase is Phase.WORKING and self._roster is not None

    @property
    def awaits_older_threads(self) -> bool:
        return self._roster is not None and bool(self._roster.has_older_threads)

    @property
    def clear_generation(self) -> bytes | None:
        """The group's metadata, if every member is known to go by the table."""
        roster = self._roster
        if (
            roster is None
            or roster.has_older_threads is not False
            or roster.names - self.table.members.keys()
        ):
            return None
        return roster.generation

    def doubt(self, now: float) -> bytes | None:
        """The group's metadata for a commit to carry, if the thread has stalled since its last one.

        It is from before the stall, so brokers refuse the commit if the group has dropped anyone since.
        """
        if now - self._out.now > self._stall_s:
            self._doubted_generation = self._doubted_generation or self._generation
        return self._doubted_generation

    def note_commit(self, now: float) -> None:
        self._doubted_generation, self._out.now = None, now

    def handle(self, event: Event, now: float) -> list[Action]:
        if self.phase is not Phase.ENDED:
            self.doubt(now)
            self._out.now = now
            self._take(event)
            self._advance()
        return self._out.take()

    def _take(self, event: Event) -> None:
        match event:
            case events.Read():
                self._read(event)
            case events.Told() if not self.intent.is_urgent:
                self._told_at = self._told_at if event.intent is self.intent else self._out.now
                self.intent = event.intent
                mode = _MODES.get(event.intent, "leaving")
                self._profile = replace(self._profile, mode=mode, zone=event.zone)
            case events.Rebalanced():
                self._generation, self._leadership.is_planner = event.generation, event.is_planner
                self._want_roster()
            case events.Described() if event.question == self._question:
                self._roster, self._ask_at = event.roster, self._out.now + _ASK_AGAIN_S
            case events.Initialised() if self.phase is Phase.INITIALISING:
                self.phase = Phase.MARKING
            case events.Abandoned():
                self._end_session()
            case events.FenceEnded() if self._holdings:
                self._holdings.note_fence(event.session, event.succeeded)
            case events.Closed() if self._holdings:
                self._holdings.note_closed(event.slots)
                self._let_go_of(event.slots)
            case events.Observed():
                self._warm = event.warm
                self._leadership.is_switching = event.is_switching
                self._profile = replace(self._profile, failing=event.failing, vetted=event.vetted)
            case events.Widened(widths, stateful_slots):
                self._profile = replace(self._profile, widths=widths, stateful_slots=stateful_slots)
            case events.Measured():
                self._leadership.note_loads(event.loads)

    def _read(self, read: events.Read) -> None:
        has_passed_marker = False
        for offset, record in read.records:
            before, self.table = self.table, fold(self.table, offset, record)
            if isinstance(record, Claim) and self._holdings and record.by == self._holdings.session:
                self.slots_taken += sum(
                    0 < before.slots[n].epoch < self.table.slots[n].epoch
                    for n in record.epochs
                    if n in before.slots
                )
            has_passed_marker |= record == self._marker
        if read.end is not None:
            self.table, self._has_read_log = at_offset(self.table, read.end), True
        member = self.table.members.get(self.name)
        if self.phase is Phase.MARKING and self._marker and member and member.nonce == self._marker.nonce:
            self.phase, self._doubted_generation = Phase.WORKING, None
            self._holdings = Holdings((self.name, member.session), self._out, self._hold.copies)
        elif (
            has_passed_marker
            if self._holdings is None
            else not is_current(self.table, self._holdings.session)
        ):
            self._out.add(events.Abandon())
            self._end_session()

    def _end_session(self) -> None:
        self.phase, self._holdings, self._marker = Phase.JOINING, None, None
        self._let_go_of(self._hold.running)
        self._want_roster()

    def _let_go_of(self, slots: frozenset[int]) -> None:
        """An earlier Hold may still be queued, and a slot whose move is called off needs a new one."""
        self._hold = events.Hold(self._hold.running - slots, self._hold.copies)
        self._out.add(self._hold)

    def _want_roster(self) -> None:
        self._roster, self._ask_at = None, self._out.now
        self._question += 1

    def _advance(self) -> None:
        out, table = self._out, self.table
        if self._holdings is not None:
            self._work(self._holdings)
        if self.intent.ends and (ending := self._ending()):
            self.phase = Phase.ENDED
            return out.add(ending)
        if self._has_read_log and not table.is_whole:
            # Someone has deleted records that no snapshot covers. Every thread then begins anew.
            out.want(Snapshot(Table(table.position, dropped_at=table.position)))
        elif self._has_read_log and self._roster is not None:
            if self.phase is Phase.JOINING:
                self._initialise()
            if not self._leadership.lead(table, self._roster.names, self._asked_at_position):
                self._want_roster()
        if self.phase is Phase.MARKING and self._marker is not None:
            out.want(self._marker)
        if self._roster is None and self._generation is not None and out.now >= self._ask_at:
            self._question += 1
            self._ask_at, self._asked_at_position = out.now + _ANSWER_WITHIN_S, table.position
            out.add(events.Describe(self._question))
        return None

    def _initialise(self) -> None:
        self._markers += 1
        self._marker = Marker(self.table.position, f"{self._incarnation}-{self._markers}", self._profile)
        self.phase = Phase.INITIALISING
        self._out.add(events.Initialise())

    def _work(self, holdings: Holdings) -> None:
        self._worked_at = self._out.now
        if self.table.members[self.name].profile != self._profile:
            self._out.want(Status(holdings.session, self._profile))
        hold = holdings.follow(self.table, self.intent, self._warm, self.clear_generation is not None)
        if hold != self._hold:
            self._hold = hold
            self._out.add(hold)
        if self.intent.ends and not self._owns_any():
            self._out.want(Drop((holdings.session,)))

    def _owns_any(self) -> bool:
        return any(slot.owner == self.name for slot in self.table.slots.values())

    def _ending(self) -> events.Exit | None:
        now, holdings = self._out.now, self._holdings
        keeps_place = self.intent is Intent.STOP and (self._owns_any() or not self._has_read_log)
        if holdings is None:
            has_nothing = self._has_read_log and not self._owns_any()
            has_waited = now - max(self._worked_at, self._told_at) > _SESSIONLESS_EXIT_S
            is_over = self.intent.is_urgent or has_nothing or has_waited
        elif self.intent.is_urgent and not holdings.running:
            has_said_so = self.table.members[self.name].profile == self._profile
            is_parked = keeps_place and has_said_so and not holdings.is_releasing
            is_over = is_parked or now - self._told_at > _URGENT_EXIT_S
        else:
            is_over = False
        return events.Exit(leaves_group=not keeps_place) if is_over else None
