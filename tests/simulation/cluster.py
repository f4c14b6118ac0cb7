"""An app's threads, their supervisors, and the faults that befall them."""

from headrace._kafka.ownership import events
from headrace._kafka.ownership.events import Intent
from headrace._kafka.ownership.records import Drop, Plan, Profile
from tests.simulation.broker import Broker
from tests.simulation.group import Group
from tests.simulation.threads import OlderThread, Thread
from tests.simulation.world import FAILOVER_S

_PLACES = [("a", 0), ("b", 0), ("c", 0), ("a", 1)]
FAULTS = [
    *("crash", "freeze", "cut", "deafness", "freeze, then deafness", "twin", "second planner"),
    *("add", "retire", "stop", "change of mind", "failing task", "load"),
]


class Cluster:
    def __init__(self, world):
        draw = world.random
        self.world = world
        self.slots = draw.randint(1, 4)
        self.standbys = draw.choice([0, 0, 1, 1, 2])
        self.restore_s = draw.choice([0.05, 0.5, 1.5])
        self.group = Group(world, self.slots)
        self.broker = Broker(world, self.group, self.slots)
        self.loads = {}
        self.ran_as_version_1 = False
        self.ghosts = ()
        """The kinds of control record that land late."""
        self.broker.after_append = self._haunt
        self._sent = {}
        self.aborts = self.cold_starts = 0
        self.processes = []
        self.wanted = {}
        """By name, the profiles of the threads that supervisors keep running."""
        self._files = {}
        self._starts = 0

    def threads(self):
        return [each for each in self.processes if not each.is_older]

    def note_end(self, process):
        self.processes.remove(process)
        if not process.is_older:
            self.broker.readers.remove(process)
            self.world.after(
                self.world.random.choice([0.1, 0.1, 1, 2 * FAILOVER_S]), self._restart, process.name
            )

    def note_files(self, thread, slot, is_warm):
        """Returns whether the thread can run the slot with no restore."""
        instance = thread.name.partition("-")[0]
        is_warm |= self._files.get(slot, instance) == instance
        self._files[slot] = instance
        self.cold_starts += not is_warm
        return is_warm

    def start_older(self):
        self.ran_as_version_1 = True
        self.processes += [
            OlderThread(self, name) for name in ("a-0", "z-0")[: self.world.random.randint(1, 2)]
        ]

    def end_older(self):
        for process in [each for each in self.processes if each.is_older]:
            process.end(leaves_group=self.world.random.random() < 0.5)

    def add_thread(self):
        taken = {*self.wanted, *(each.name for each in self.threads())}
        if free := [place for place in _PLACES if "{}-{}".format(*place) not in taken]:
            profile = Profile(*self.world.random.choice(free), (self.slots,), self.slots, self.standbys)
            self.wanted[profile.name] = profile
            self._start(profile)

    def retire(self, intent=Intent.RETIRE):
        staying = [each for each in self.threads() if each.name in self.wanted]
        if len({each.name for each in staying}) > 1:
            thread = self.world.random.choice(staying)
            del self.wanted[thread.name]
            for each in self.threads():
                if each.name == thread.name:
                    each.tell(events.Told(intent))

    def strike(self, fault):
        draw = self.world.random
        if not self.processes:
            return
        victim, seconds = draw.choice(self.processes), draw.random() * 3 * FAILOVER_S
        if victim.is_older and fault not in ("crash", "cut"):
            fault = "freeze"
        self.world.note(victim.name, f"meets the fault {fault}")
        match fault:
            case "crash":
                victim.end()
            case "freeze":
                victim.freeze(seconds)
            case "deafness":
                victim.deaf_until = self.world.now + seconds
            case "freeze, then deafness":
                victim.freeze(seconds)
                victim.deaf_until = self.world.now + seconds + FAILOVER_S
            case "cut":
                victim.cut_off(seconds)
            case "twin" if victim.name in self.wanted:
                self._start(self.wanted[victim.name])
            case "add":
                self.add_thread()
            case "retire":
                self.retire(draw.choice([Intent.RETIRE, Intent.AWAIT_HEIR, Intent.QUIT]))
            case "stop":
                victim.tell(events.Told(Intent.STOP))
            case "change of mind" if victim.name in self.wanted and victim.machine.intent is Intent.WORK:
                victim.tell(events.Told(draw.choice([Intent.AWAIT_HEIR, Intent.REST])))
                self.world.after(seconds / 3, self._back_to_work, victim)
            case "failing task":
                victim.failing = frozenset({draw.randrange(self.slots)})
                victim.observe()
            case "second planner" if victim.generation:
                victim.tell(events.Rebalanced(victim.generation, is_planner=True))
            case "load":
                self.loads = {slot: draw.random() for slot in range(self.slots)}

    def lets_through(self, thread, record):
        """A record that is held back lands only as a ghost, and its writer may not live to send it again."""
        self._sent.setdefault(type(record), []).append(record)
        if type(record) not in self.ghosts or self.world.random.random() >= self.world.weather.holding_back:
            return True
        if self.world.random.random() < 0.5:
            self.world.after(0, thread.end)
        return False

    def _haunt(self, after):
        """Records that were sent long ago land now, perhaps again. Just after a decision they harm most."""
        if isinstance(after, Plan | Drop) and type(after) not in self.ghosts:
            for sent in filter(None, map(self._sent.get, self.ghosts)):
                for record in self.world.random.sample(sent, min(2, len(sent))):
                    self.world.after(0, self.broker.append, record)

    def heal(self):
        self.ghosts = ()
        self.end_older()
        for thread in self.threads():
            thread.failing = frozenset()
            thread.observe()
            self._back_to_work(thread)
        # A rebalance tells a false planner the truth.
        self.group.rebalance()

    def _back_to_work(self, thread):
        if thread.name in self.wanted:
            thread.tell(events.Told(Intent.WORK))

    def _restart(self, name):
        if name in self.wanted and all(each.name != name for each in self.threads()):
            self._start(self.wanted[name])

    def _start(self, profile):
        self._starts += 1
        self.processes.append(Thread(self, profile, str(self._starts)))
