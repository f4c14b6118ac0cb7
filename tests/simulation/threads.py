"""The real state machine in a simulated process, and a thread that behaves as version 1 did."""

from collections import deque
from functools import partial

from headrace._kafka.ownership import events
from headrace._kafka.ownership.machine import Ownership
from tests.simulation.process import COMMIT_EVERY_S, Process, Refused
from tests.simulation.world import FAILOVER_S

_RETRY_S = 0.2


class Thread(Process):
    """It does the machine's errands and duties as headrace._kafka.thread does, for tasks that only count."""

    def __init__(self, cluster, profile, incarnation):
        self.machine = Ownership(profile, incarnation, FAILOVER_S, cluster.world.now)
        self.hold = events.Hold()
        self.generation = b""
        self.failing = frozenset()
        self.deaf_until = 0
        """Until then its reader of the control topic gets nothing."""
        self.inbox = deque([events.Observed(frozenset())])
        self._duties = deque()
        self._warm = frozenset()
        self._openings = {}
        self._read_to = -1
        super().__init__(cluster, profile.name)
        self.broker.readers.append(self)
        self.world.after(self.world.delay(), self.hear_log, len(self.broker.log))

    def tell(self, event):
        self.inbox.append(event)
        self.wake()

    def observe(self):
        self.tell(events.Observed(self._warm, self.failing))

    def hear_assignment(self, generation, is_planner):
        self.generation = generation
        self.tell(events.Rebalanced(generation, is_planner))

    def hear_log(self, end):
        if not self.is_heard:
            self.when_heard(self.hear_log, end)
        elif self.world.now < self.deaf_until:
            self.world.after(self.deaf_until - self.world.now + 0.001, self.hear_log, end)
        elif end > self._read_to and (read := self.broker.read(max(0, self._read_to), end)):
            self._read_to = end
            self.tell(read)

    def main(self):
        commit_at = 0.0
        while True:
            yield from self.idle(max(0.0, commit_at - self.world.now))
            try:
                # It commits before it looks at its messages, as a thread that thaws may.
                if self.world.now >= commit_at:
                    commit_at = self.world.now + COMMIT_EVERY_S
                    yield from self._commit()
                    self.inbox.append(events.Tick())
                while self.inbox:
                    self._handle(self.inbox.popleft())
                while self._duties:
                    yield from self._do(self._duties.popleft())
            except Refused:
                self.cluster.aborts += 1
                self._duties = deque(duty for duty in self._duties if isinstance(duty, events.Exit))
                self._take(events.Hold(copies=self.hold.copies))
                self._handle(events.Abandoned())
                self.wake()

    def _handle(self, event):
        for action in self.machine.handle(event, self.world.now):
            match action:
                case events.Append(record):
                    if self.cluster.lets_through(self, record) and not self.is_cut_off:
                        self.world.send(self.broker.append, record)
                case events.Describe(question):
                    answer = partial(self._answer, events.Described, question)
                    self.ask(answer, self.group.describe, self, self.generation)
                case events.Fence(session):
                    self.world.note(self.name, action)
                    self.ask(
                        partial(self._answer, events.FenceEnded, session), self.broker.initialise, session[0]
                    )
                case events.Trim(offset):
                    self.world.send(self.broker.trim, offset)
                case events.Measure():
                    self.inbox.append(events.Measured(self.cluster.loads))
                case _:
                    self._duties.append(action)

    def _answer(self, kind, subject, reply):
        self.tell(kind(subject, reply))

    def _do(self, duty):
        self.world.note(self.name, duty)
        match duty:
            case events.Initialise():
                self.epoch = yield from self.call(self.broker.initialise, self.name)
                self._handle(events.Initialised())
            case events.Hold():
                self._take(duty)
            case events.Close(slots):
                yield from self._commit()
                self._take(events.Hold(self.hold.running - slots, self.hold.copies))
                self._handle(events.Closed(slots))
            case events.Abandon():
                self.cluster.aborts += bool(self.hold.running)
                self._take(events.Hold(copies=self.hold.copies))
            case events.Exit(leaves_group):
                self.end(leaves_group)
                yield 0.0

    def _commit(self):
        if (yield from self.commit(self._generation_to_carry)):
            self.machine.note_commit(self.world.now)

    def _generation_to_carry(self):
        wanted = {self.machine.doubt(self.world.now), *(run.generation for run in self.runs.values())} - {
            None
        }
        if len(wanted) > 1:
            raise Refused
        return wanted.pop() if wanted else None

    def _take(self, hold):
        before, self.hold = self.hold, hold
        for slot in before.running - hold.running:
            self.runs.pop(slot, None)
            self._openings.pop(slot, None)
        for slot in sorted(hold.running - before.running):
            is_cold = not self.cluster.note_files(self, slot, is_warm=slot in self._warm)
            self._openings[slot] = ticket = object()
            self._open(slot, ticket, self.cluster.restore_s * is_cold)
        for slot in sorted(hold.copies - before.copies):
            self.world.after(self.cluster.restore_s * self.world.random.random(), self._warm_up, slot)
        if self._warm - hold.copies:
            self._warm &= hold.copies
            self.inbox.append(events.Observed(self._warm, self.failing))
            self.wake()

    def _warm_up(self, slot):
        if slot in self.hold.copies:
            self._warm |= {slot}
            self.observe()

    def _open(self, slot, ticket, restore_s):
        if self._openings.get(slot) is ticket and self.is_alive:
            opened = partial(self._opened, slot, ticket, restore_s, self.machine.clear_generation)
            self.ask(opened, self._read_offset, slot)

    def _read_offset(self, slot):
        run = self.broker.open_run(self.name, slot)
        return run and (run, self.cluster.ran_as_version_1 and not self.broker.has_new_format[slot])

    def _opened(self, slot, ticket, restore_s, generation, reply):
        if reply is None or (reply[1] and generation is None):
            self.world.after(_RETRY_S, self._open, slot, ticket, restore_s)
        else:
            reply[0].generation = generation if reply[1] else None
            self.world.after(restore_s, self._run, ticket, reply[0])

    def _run(self, ticket, run):
        if self._openings.get(run.slot) is ticket:
            self.runs[run.slot] = run


class OlderThread(Process):
    """It runs what the group assigns it, and each of its commits carries the group's generation."""

    is_older = True

    def __init__(self, cluster, name):
        self._assignment = None
        super().__init__(cluster, name)

    def hear_assignment(self, generation, slots):
        self._assignment = (generation, slots)

    def main(self):
        running = None
        while True:
            yield from self.idle(COMMIT_EVERY_S)
            try:
                if (assignment := self._assignment) != running:
                    self.runs = {}
                    yield from self.call(self.group.accepts, self, assignment[0])
                    self.epoch = yield from self.call(self.broker.initialise, self.name)
                    for slot in assignment[1]:
                        self.runs[slot] = yield from self.call(self._open, slot)
                    running = assignment
                yield from self.commit(lambda: assignment[0])
            except Refused:
                running = None

    def _open(self, slot):
        if self.broker.has_new_format[slot]:
            return self.end()
        return self.broker.open_run(self.name, slot)
