"""The extra work of the thread that the group has made the planner.

Nothing here bears on safety. A former planner that has not yet heard of it can cause a needless move or
failover, and no more.
"""

from collections.abc import Mapping, Set

from headrace._kafka.ownership import events
from headrace._kafka.ownership.fold import NEVER_OWNED
from headrace._kafka.ownership.outbox import Outbox
from headrace._kafka.ownership.planning.planner import moving_slots, plan, slot_count
from headrace._kafka.ownership.records import Drop, Order, Plan, Snapshot, Table

SNAPSHOT_EVERY = 1000
_MEASURE_EVERY_S = 5
# For this long after a move, the published loads may be from before it.
_CALM_AFTER_S = 15


class Leadership:
    def __init__(self, outbox: Outbox) -> None:
        self.is_planner = False
        self.is_switching = False
        """In a resize's switch, loads say nothing of what is to come, and each move holds up the drain."""
        self._out = outbox
        self._loads: Mapping[int, float] = {}
        self._moved_at = 0.0
        self._trimmed_to = -1
        self._planned_for: Table | None = None
        self._orders: dict[int, Order] = {}

    def note_loads(self, loads: Mapping[int, float]) -> None:
        self._loads, self._planned_for = loads, None

    def lead(self, table: Table, alive: Set[str], alive_as_of: int) -> bool:
        """Returns False if `alive` is too old to judge a member that it lacks."""
        out = self._out
        if not self.is_planner:
            self._moved_at = out.now
            return True
        absent = [(name, member.session) for name, member in table.members.items() if name not in alive]
        if dead := tuple(each for each in absent if each[1] < alive_as_of):
            out.want(Drop(dead))
            return True
        if not self.is_switching or _needs_a_plan(table):
            self._plan(table)
        if len(table.members) > 1 and out.is_due(events.Measure, 0, _MEASURE_EVERY_S):
            out.add(events.Measure(slot_count(table)))
        if table.position - table.snapshot_at > SNAPSHOT_EVERY and out.is_due(Snapshot, 0):
            out.add(events.Append(Snapshot(table)))
        if table.snapshot_at > self._trimmed_to:
            self._trimmed_to = table.snapshot_at
            out.add(events.Trim(table.snapshot_at))
        return not absent

    def _plan(self, table: Table) -> None:
        out, before = self._out, self._planned_for
        if before is None or (table.slots, table.members) != (before.slots, before.members):
            if moving_slots(table) or (before and moving_slots(before)):
                self._moved_at = out.now
            self._planned_for = table
            is_calm = out.now - self._moved_at > _CALM_AFTER_S
            self._orders = plan(
                table, self._loads, is_calm, before is not None and _has_widened(before, table)
            )
        is_wanted = self._orders or not all(member.placed for member in table.members.values())
        # One plan at a time: a second on the same basis would be void.
        if is_wanted and out.is_due(Plan, table.planned_at):
            out.add(events.Append(Plan(table.position, self._orders)))


def _needs_a_plan(table: Table) -> bool:
    """For another cause than balance."""
    members, slots = (
        table.members.values(),
        (table.slots.get(n, NEVER_OWNED) for n in range(slot_count(table))),
    )
    are_settled = all(it.placed and it.profile.mode == "working" and not it.profile.failing for it in members)
    return not are_settled or any(slot.owner is None and slot.target is None for slot in slots)


def _has_widened(before: Table, table: Table) -> bool:
    """Threads hear of a resize one by one, and the first must not keep all of its new slots."""
    both = before.members.keys() & table.members.keys()
    return any(table.members[name].profile.slots > before.members[name].profile.slots for name in both)
