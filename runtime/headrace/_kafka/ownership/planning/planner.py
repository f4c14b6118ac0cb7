"""Decides who is to have each slot, and gives the orders that differ from the table."""

from collections.abc import Mapping

from headrace._kafka.ownership.fold import NEVER_OWNED
from headrace._kafka.ownership.planning.balance import Balance
from headrace._kafka.ownership.planning.candidates import Warmth, can_take, fits, warmth
from headrace._kafka.ownership.planning.standbys import choose_standbys
from headrace._kafka.ownership.records import Order, Slot, Table

# How uneven measured loads must be before anything moves, as a share of the busier thread's.
_WHEN_CALM, _SOON_AFTER_A_MOVE = 0.15, 0.5
# A task that fails on this many instances would fail on the next one too.
_INSTANCES_TO_TRY = 2


def slot_count(table: Table) -> int:
    return max((member.profile.slots for member in table.members.values()), default=0)


def moving_slots(table: Table) -> int:
    slots = (table.slots.get(number, NEVER_OWNED) for number in range(slot_count(table)))
    return sum(slot.owner is None or slot.target is not None for slot in slots)


def plan(
    table: Table, loads: Mapping[int, float], is_calm: bool, is_stirred: bool = False
) -> dict[int, Order]:
    """`loads` are in threads: 1 keeps a thread busy. Planning again on the result gives no orders."""
    slots = {number: table.slots.get(number, NEVER_OWNED) for number in range(slot_count(table))}
    homes = _homes(table, slots, loads, is_calm, is_stirred)
    standbys = choose_standbys(table, slots, homes)
    orders = {}
    for number, slot in (table.slots | slots).items():
        target = None if homes.get(number) == slot.owner else homes.get(number)
        if (target, standbys.get(number, ())) != (slot.target, slot.standbys):
            orders[number] = Order(slot.epoch, target, standbys.get(number, ()))
    return orders


def _homes(
    table: Table, slots: dict[int, Slot], loads: Mapping[int, float], is_calm: bool, is_stirred: bool
) -> dict[int, str]:
    members, balance = table.members, Balance(table, slots, loads)
    elsewhere, homeless = {}, []
    for number, slot in slots.items():
        if slot.target and can_take(members[slot.target], number):
            is_forced = slot.owner is None or not can_take(members[slot.owner], number)
            is_warm = warmth(table, slot.target, number, slot) is Warmth.WARM
            balance.put(number, slot.target, is_pinned=slot.ready or (is_forced and is_warm))
        elif slot.owner and can_take(members[slot.owner], number):
            balance.put(number, slot.owner, is_pinned=False)
        else:
            homeless.append(number)
    is_stirred |= not all(member.placed for member in members.values())
    for number in sorted(homeless, key=balance.weights.__getitem__, reverse=True):
        slot = slots[number]
        if takers := _takers(table, number, slot):
            # A warm copy ends the wait at once. If that is uneven, a warm move mends it afterwards.
            ranks = {name: warmth(table, name, number, slot) for name in takers}
            name = balance.lightest(number, ranks)
            balance.put(number, name, is_pinned=ranks[name] is Warmth.WARM)
            is_stirred = True
        elif last_resort := slot.owner or _last_resort(table, number, slot):
            elsewhere[number] = last_resort
    balance.even_out(None if is_stirred else _WHEN_CALM if is_calm else _SOON_AFTER_A_MOVE)
    return elsewhere | balance.homes


def _takers(table: Table, number: int, slot: Slot) -> list[str]:
    members = table.members
    if slot.owner and members[slot.owner].profile.mode == "away":
        return []
    takers = [name for name, member in members.items() if can_take(member, number)]
    if slot.owner is None or members[slot.owner].profile.mode != "working":
        return takers
    failed_on = {member.profile.instance for member in members.values() if number in member.profile.failing}
    if len(failed_on) >= _INSTANCES_TO_TRY:
        return []
    return [name for name in takers if members[name].profile.instance not in failed_on]


def _last_resort(table: Table, number: int, slot: Slot) -> str | None:
    """A slot that no healthy thread can take is still better tried than left."""
    ranks = {
        name: (name == slot.target, fits(member, number), warmth(table, name, number, slot))
        for name, member in table.members.items()
        if member.profile.mode in ("working", "unfit") and number < member.profile.slots
    }
    return max(ranks, key=ranks.__getitem__, default=None)
