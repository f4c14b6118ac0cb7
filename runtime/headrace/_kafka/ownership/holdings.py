"""What one session of a thread does about each slot.

    followed ──> claimed ──> fenced ──> running ──> closing ──> released

A slot is claimed once it has no owner and the thread is its target. It runs once the claim has been read
back, and every earlier owner has either released it or been fenced.
"""

from headrace._kafka.ownership import events
from headrace._kafka.ownership.events import Intent
from headrace._kafka.ownership.outbox import Outbox
from headrace._kafka.ownership.planning.candidates import can_take
from headrace._kafka.ownership.records import Claim, Fenced, Order, Release, Session, Slot, Table, Warm

_FENCE_AGAIN_S = 0.5


class Holdings:
    def __init__(self, session: Session, outbox: Outbox, copies: frozenset[int]) -> None:
        self.session = session
        self.running: set[int] = set()
        self._name = session[0]
        self._out = outbox
        self._copies = copies
        self._closing: set[int] = set()
        self._released: dict[int, Order] = {}
        """A release may land at any time, so its slot never runs again at that epoch."""
        self._fencing: set[Session] = set()
        self._fenced: set[Session] = set()

    @property
    def is_releasing(self) -> bool:
        return bool(self._released)

    def note_fence(self, session: Session, succeeded: bool) -> None:
        self._fencing.discard(session)
        if succeeded:
            self._fenced.add(session)

    def note_closed(self, slots: frozenset[int]) -> None:
        self.running -= slots
        self._closing -= slots

    def follow(
        self, table: Table, intent: Intent, warm: frozenset[int] | None, is_clear: bool
    ) -> events.Hold:
        """`is_clear` says that no member of the group could be running a slot unknown to the table."""
        self._released = {n: it for n, it in self._released.items() if table.slots[n].epoch == it.epoch}
        copies, closing, siblings, claims = set[int](), set[int](), set[int](), dict[int, int]()
        for number, slot in table.slots.items():
            if slot.owner == self._name:
                if self._must_close(table, number, slot, intent):
                    closing.add(number)
                elif number in self._copies and number not in self.running and number not in self._released:
                    copies.add(number)
            elif intent.is_urgent:
                continue
            elif slot.target == self._name and not intent.ends:
                if slot.owner is None and (slot.epoch or is_clear):
                    claims[number] = slot.epoch
                # The threads of an instance share its files.
                (siblings if self._is_here(table, slot.owner) else copies).add(number)
            elif self._name in slot.standbys and not self._is_here(table, slot.owner):
                copies.add(number)
        self._copies = frozenset(copies)
        self._say_warm(table, frozenset() if warm is None else (warm & copies) | siblings)
        self._send(table, claims, frozenset(closing - self._closing))
        return events.Hold(frozenset(self.running), self._copies)

    def _must_close(self, table: Table, number: int, slot: Slot, intent: Intent) -> bool:
        """For a slot that the thread owns. One that is not running is started or released here."""
        if number in self._released:
            return False
        order = self._reason_to_release(table, number, slot, intent)
        if number in self.running:
            return order is not None or intent is Intent.STOP
        if order is not None:
            self._released[number] = order
        elif intent is not Intent.STOP and self._has_fenced(slot):
            self.running.add(number)
        return False

    def _reason_to_release(self, table: Table, number: int, slot: Slot, intent: Intent) -> Order | None:
        members = table.members
        if intent is Intent.STOP:
            takers = (name for name in (slot.target, *slot.standbys) if name and name != self._name)
            warm = [n for n in takers if number in members[n].warm and can_take(members[n], number)]
            return Order(slot.epoch, warm[0]) if warm else None
        # Nothing is gained by waiting for a copy of what does not run here.
        is_due = slot.target is not None and (slot.ready or number in members[self._name].profile.failing)
        if not is_due and intent is not Intent.WORK:
            has_heir = any(can_take(it, number) for name, it in members.items() if name != self._name)
            is_due = (
                intent is Intent.QUIT
                or number >= members[self._name].profile.slots
                or (intent is Intent.RETIRE and not has_heir)
                or (intent is Intent.REST and has_heir and number not in self.running)
            )
        return Order(slot.epoch) if is_due else None

    def _has_fenced(self, slot: Slot) -> bool:
        waiting = [session for session in slot.unfenced if session not in self._fenced]
        for session in waiting:
            if session not in self._fencing and self._out.is_due(
                (events.Fence, session[0]), 0, _FENCE_AGAIN_S
            ):
                self._fencing.add(session)
                self._out.add(events.Fence(session))
        return not waiting

    def _is_here(self, table: Table, name: str | None) -> bool:
        members = table.members
        return name is not None and members[name].profile.instance == members[self._name].profile.instance

    def _say_warm(self, table: Table, warm: frozenset[int]) -> None:
        # A standby that becomes the target says so again, which shows the owner that it is still alive.
        slots = table.slots
        is_awaited = any(slots[n].target == self._name and not slots[n].ready for n in warm)
        if is_awaited or warm != table.members[self._name].warm:
            self._out.want(Warm(self.session, table.planned_at, warm))

    def _send(self, table: Table, claims: dict[int, int], closing: frozenset[int]) -> None:
        if claims:
            self._out.want(Claim(self.session, claims), table.planned_at)
        if self._released:
            self._out.want(Release(self.session, dict(self._released)))
        if self._fenced:
            self._fenced &= {each for slot in table.slots.values() for each in slot.unfenced}
        if self._fenced:
            self._out.want(Fenced(tuple(sorted(self._fenced))))
        if closing:
            self._closing |= closing
            self._out.add(events.Close(closing))
