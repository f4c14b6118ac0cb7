"""Adds up the control topic. Every thread gets the same table from it, so its order settles every race."""

from collections.abc import Collection

from msgspec.structs import replace

from headrace._kafka.ownership.records import (
    Claim,
    Drop,
    Fenced,
    Marker,
    Member,
    Plan,
    Record,
    Release,
    Session,
    Slot,
    Snapshot,
    Status,
    Table,
    Warm,
)

NEVER_OWNED = Slot()


def fold(table: Table, offset: int, record: Record) -> Table:
    if isinstance(record, Snapshot) and record.table.position == offset:
        return replace(record.table, position=offset + 1, snapshot_at=offset)
    table = at_offset(table, offset)
    return replace(_apply(table, offset, record) if table.is_whole else table, position=offset + 1)


def at_offset(table: Table, offset: int) -> Table:
    """A reader that has missed records knows nothing."""
    return table if offset == table.position else Table(offset, is_whole=offset == 0)


def is_current(table: Table, session: Session) -> bool:
    member = table.members.get(session[0])
    return member is not None and member.session == session[1]


def follows_last_session(table: Table, marker: Marker) -> bool:
    """Whether its `init_transactions` came after that of every earlier session of its name."""
    last = table.members.get(marker.profile.name)
    return marker.basis > (last.session if last else table.dropped_at)


def is_at_epoch(slot: Slot, epoch: int) -> bool:
    return slot.epoch == epoch


def _apply(table: Table, offset: int, record: Record) -> Table:
    match record:
        case Marker() if follows_last_session(table, record):
            return _begin_session(table, offset, record)
        case Status() if is_current(table, record.by):
            return _with_member(table, replace(table.members[record.by[0]], profile=record.profile))
        case Warm() if is_current(table, record.by) and record.planned_at == table.planned_at:
            return _note_warm(table, record)
        case Plan() if record.basis > table.planned_at:
            return _follow_plan(table, offset, record)
        case Release() if is_current(table, record.by):
            return _release(table, record)
        case Claim() if is_current(table, record.by):
            return _claim(table, record)
        case Drop():
            for session in record.sessions:
                table = _drop(table, offset, session) if is_current(table, session) else table
        case Fenced():
            return _without_unfenced(table, record.sessions)
    return table


def _begin_session(table: Table, offset: int, marker: Marker) -> Table:
    name = marker.profile.name
    placed = name in table.members and table.members[name].placed
    table = _with_member(table, Member(offset, marker.nonce, marker.profile, placed))
    unready = {n: replace(slot, ready=False) for n, slot in table.slots.items() if slot.target == name}
    # Its own `init_transactions` has fenced its earlier sessions.
    earlier = {each for slot in table.slots.values() for each in slot.unfenced if each[0] == name}
    return _without_unfenced(_with_slots(table, unready), earlier)


def _note_warm(table: Table, warm: Warm) -> Table:
    name = warm.by[0]
    aimed = {n: replace(s, ready=n in warm.slots) for n, s in table.slots.items() if s.target == name}
    return _with_slots(_with_member(table, replace(table.members[name], warm=warm.slots)), aimed)


def _follow_plan(table: Table, offset: int, plan: Plan) -> Table:
    changed = {}
    for number, order in plan.orders.items():
        if is_at_epoch(slot := table.slots.get(number, NEVER_OWNED), order.epoch):
            target = order.target if order.target in table.members else None
            standbys = tuple(name for name in order.standbys if name in table.members)
            ready = slot.ready and target == slot.target
            changed[number] = replace(slot, target=target, ready=ready, standbys=standbys)
    members = {
        name: replace(member, placed=True) if member.session < plan.basis else member
        for name, member in table.members.items()
    }
    return replace(table, members=members, slots=table.slots | changed, planned_at=offset)


def _release(table: Table, release: Release) -> Table:
    name, changed = release.by[0], {}
    for number, order in release.orders.items():
        slot = table.slots[number]
        if slot.owner == name and is_at_epoch(slot, order.epoch):
            target = order.target if order.target in table.members else slot.target
            changed[number] = replace(_freed(slot, table.members[name]), target=target)
    return _with_slots(table, changed)


def _claim(table: Table, claim: Claim) -> Table:
    name, changed = claim.by[0], {}
    for number, epoch in claim.epochs.items():
        slot = table.slots[number]
        if slot.owner is None and slot.target == name and is_at_epoch(slot, epoch):
            changed[number] = replace(slot, epoch=epoch + 1, owner=name, target=None, ready=False)
    return _with_slots(table, changed)


def _drop(table: Table, offset: int, session: Session) -> Table:
    name, slots = session[0], {}
    members = dict(table.members)
    member = members.pop(name)
    for number, slot in table.slots.items():
        if slot.owner == name:
            unfenced = (*slot.unfenced, session) if member.profile.transactional else slot.unfenced
            slot = replace(_freed(slot, member), unfenced=unfenced)
        if slot.target == name:
            slot = replace(slot, target=None, ready=False)
        if name in slot.standbys:
            slot = replace(slot, standbys=tuple(each for each in slot.standbys if each != name))
        slots[number] = slot
    return replace(table, members=members, slots=slots, dropped_at=offset)


def _freed(slot: Slot, owner: Member) -> Slot:
    return replace(slot, epoch=slot.epoch + 1, owner=None, last_instance=owner.profile.instance)


def _without_unfenced(table: Table, fenced: Collection[Session]) -> Table:
    changed = {
        number: replace(slot, unfenced=tuple(each for each in slot.unfenced if each not in fenced))
        for number, slot in table.slots.items()
        if slot.unfenced
    }
    return _with_slots(table, changed)


def _with_member(table: Table, member: Member) -> Table:
    return replace(table, members=table.members | {member.profile.name: member})


def _with_slots(table: Table, changed: dict[int, Slot]) -> Table:
    return replace(table, slots=table.slots | changed) if changed else table
