"""A group's coordinator: static members, session timeouts, generations and a sticky assignor."""

from headrace._kafka.ownership.events import Roster
from tests.simulation.world import FAILOVER_S

_HEARTBEAT_S = 0.3


class Group:
    def __init__(self, world, slots):
        self.members = {}
        self.generation = 0
        self._world = world
        self._slots = slots
        self._planner = None
        self._older_slots = {}
        self._is_rebalancing = False

    def has(self, process):
        return self.members.get(process.name) is process

    def join(self, process):
        if not process.is_heard or self.has(process):
            return
        predecessor, self.members[process.name] = self.members.get(process.name), process
        if predecessor is not None:
            self._world.after(_HEARTBEAT_S * self._world.random.random(), predecessor.hear_of_twin)
        if predecessor is None or predecessor.is_older != process.is_older:
            self.rebalance()
        elif not self._is_rebalancing:
            self._assign(process)

    def leave(self, process):
        if self.has(process):
            del self.members[process.name]
            self.rebalance()

    def note_silence(self, process):
        self._world.after(FAILOVER_S, self._expire, process, process.silences)

    def describe(self, process, generation):
        if not self.has(process):
            return None
        has_older_threads = None if self._is_rebalancing else any(self._older_slots.values())
        return Roster(frozenset(self.members), generation, has_older_threads)

    def accepts(self, process, generation):
        return self.has(process) and generation == b"%d" % self.generation

    def _expire(self, process, silences):
        if not process.is_heard and process.silences == silences and self.has(process):
            self._world.note("group", f"drops {process.name}")
            self.leave(process)

    def rebalance(self):
        if not self._is_rebalancing:
            self._is_rebalancing = True
            self._world.after(_HEARTBEAT_S * self._world.random.random(), self._end_rebalance)

    def _end_rebalance(self):
        if not all(member.is_heard for member in self.members.values()):
            return self._world.after(_HEARTBEAT_S, self._end_rebalance)
        self._is_rebalancing = False
        self.generation += 1
        newer = sorted(name for name, member in self.members.items() if not member.is_older)
        older = sorted(self.members.keys() - set(newer))
        if self._planner not in newer:
            self._planner = self._world.random.choice(newer) if newer else None
        self._older_slots = {name: range(at, self._slots, len(older)) for at, name in enumerate(older)}
        for member in self.members.values():
            self._assign(member)
        return None

    def _assign(self, member):
        share = self._older_slots.get(member.name, ()) if member.is_older else member.name == self._planner
        member.hear_assignment(b"%d" % self.generation, share)
