"""Chooses the threads that keep warm copies: as far from the owner as can be, then spread evenly."""

from collections import Counter
from collections.abc import Mapping

from headrace._kafka.ownership.planning.candidates import Warmth, can_take, warmth
from headrace._kafka.ownership.records import Profile, Slot, Table

_Distance = tuple[bool, bool]
"""Whether a thread is in another zone than all that have the slot, and whether on another node."""


def choose_standbys(
    table: Table, slots: dict[int, Slot], homes: Mapping[int, str]
) -> dict[int, tuple[str, ...]]:
    wanted = {
        number: profile.standbys
        for number, name in sorted(homes.items())
        if (profile := table.members[name].profile).standbys and number < profile.stateful_slots
    }
    return _Choice(table, slots, homes, wanted).make() if wanted else {}


class _Choice:
    def __init__(
        self, table: Table, slots: dict[int, Slot], homes: Mapping[int, str], wanted: dict[int, int]
    ) -> None:
        self._table = table
        self._slots = slots
        self._homes = homes
        self._wanted = wanted
        self._chosen: dict[int, list[str]] = {number: [] for number in wanted}
        self._counts: Counter[str] = Counter()

    def make(self) -> dict[int, tuple[str, ...]]:
        # Those that stay are counted first, so that a new one goes where there is room.
        for number, count in self._wanted.items():
            for name in self._slots[number].standbys:
                if len(self._chosen[number]) < count and name in self._farthest(number, self._chosen[number]):
                    self._add(number, name)
        for number, count in self._wanted.items():
            while len(chosen := self._chosen[number]) < count and (best := self._best(number, chosen)):
                self._add(number, best)
        while self._even_out():
            pass
        return {number: (*chosen, *self._bridges(number)) for number, chosen in self._chosen.items()}

    def _add(self, number: int, name: str) -> None:
        self._chosen[number].append(name)
        self._counts[name] += 1

    def _best(self, number: int, others: list[str]) -> str | None:
        def cost(name: str) -> tuple[bool, bool, int, int]:
            slot = self._slots[number]
            rank = warmth(self._table, name, number, slot)
            return name != slot.owner, rank < Warmth.FOLLOWING, self._counts[name], -rank

        takers = [n for n in self._farthest(number, others) if can_take(self._table.members[n], number)]
        return min(sorted(takers), key=cost, default=None)

    def _even_out(self) -> bool:
        """Replaces a slot's last standby, if another thread as far away has two fewer."""
        for number, chosen in self._chosen.items():
            if chosen:
                members, most = self._table.members, self._counts[chosen[-1]] - 2
                rivals = [n for n in self._farthest(number, chosen[:-1]) if self._counts[n] <= most]
                if rivals := [name for name in sorted(rivals) if can_take(members[name], number)]:
                    self._counts[chosen.pop()] -= 1
                    self._add(number, min(rivals, key=self._counts.__getitem__))
                    return True
        return False

    def _farthest(self, number: int, others: list[str]) -> list[str]:
        """A standby that is away counts too: it is expected back, with its files."""
        members, slot = self._table.members, self._slots[number]
        holders = [members[name].profile for name in (self._homes[number], *others)]
        instances = {holder.instance for holder in holders}
        distances = {
            name: _distance(member.profile, holders)
            for name, member in members.items()
            if member.profile.instance not in instances
            and (can_take(member, number) or (member.profile.mode == "away" and name in slot.standbys))
        }
        most = max(distances.values(), default=None)
        return [name for name, distance in distances.items() if distance == most]

    def _bridges(self, number: int) -> list[str]:
        """A warm standby that is being replaced stays until all the new ones are warm."""
        members, slot, chosen = self._table.members, self._slots[number], self._chosen[number]
        cold = sum(number not in members[name].warm for name in chosen)
        taken = {members[name].profile.instance for name in (self._homes[number], *chosen)}
        return [
            name
            for name in slot.standbys
            if number in members[name].warm and members[name].profile.instance not in taken
        ][:cold]


def _distance(profile: Profile, holders: list[Profile]) -> _Distance:
    return (
        all(profile.zone != holder.zone for holder in holders) and bool(profile.zone),
        all(profile.node != holder.node for holder in holders) and bool(profile.node),
    )
