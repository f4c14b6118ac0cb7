"""Which threads could have a slot, and how soon."""

from enum import IntEnum

from headrace._kafka.ownership.records import Member, Slot, Table


class Warmth(IntEnum):
    COLD = 0
    OLD_FILES = 1
    """Its instance may have files from an earlier time."""
    FOLLOWING = 2
    WARM = 3


def fits(member: Member, number: int) -> bool:
    return number < member.profile.slots and number not in member.profile.failing


def can_take(member: Member, number: int) -> bool:
    return member.profile.mode == "working" and fits(member, number)


def warmth(table: Table, name: str, number: int, slot: Slot) -> Warmth:
    member = table.members[name]
    instance = member.profile.instance
    has_the_files = table.members[slot.owner].profile.instance if slot.owner else slot.last_instance
    if number in member.warm or instance == has_the_files:
        return Warmth.WARM
    if name == slot.target or name in slot.standbys:
        return Warmth.FOLLOWING
    return (
        Warmth.OLD_FILES if number in member.profile.kept or instance == slot.last_instance else Warmth.COLD
    )
