"""A process that can crash, freeze or lose its network wherever it waits, and that commits counts."""

from tests.simulation.world import FAILOVER_S

COMMIT_EVERY_S = 0.5
_TIMEOUT_S = 1.5


class Refused(Exception):
    """A request was refused, or its reply never came. It may have taken effect all the same."""


class Process:
    is_older = False

    def __init__(self, cluster, name):
        self.name = name
        self.cluster, self.world = cluster, cluster.world
        self.group, self.broker = cluster.group, cluster.broker
        self.is_alive = True
        self.is_frozen = self.is_cut_off = False
        self.silences = 0
        self.runs = {}
        self.epoch = None
        self._on_thaw = []
        self._is_idle = False
        self._wait = 0
        self._has_work = False
        self._loop = self.main()
        self.world.after(self.world.delay(), self.group.join, self)
        self.world.after(0, self._resume, 0, None)

    @property
    def is_heard(self):
        return self.is_alive and not (self.is_frozen or self.is_cut_off)

    def end(self, leaves_group=False):
        if self.is_alive:
            self.world.note(self.name, "ends")
            self._fall_silent()
            self.is_alive = False
            if leaves_group:
                self.world.send(self.group.leave, self)
            self.cluster.note_end(self)

    def freeze(self, seconds):
        if self.is_heard:
            self.world.note(self.name, f"freezes for {seconds:.2f} s")
            self._fall_silent()
            self.is_frozen = True
            self.world.after(seconds, self._come_back)

    def cut_off(self, seconds):
        if self.is_heard:
            self.world.note(self.name, f"is cut off for {seconds:.2f} s")
            self._fall_silent()
            self.is_cut_off = True
            self.world.after(seconds, self._come_back)

    def hear_of_twin(self):
        if self.is_heard and not self.group.has(self):
            self.end()

    def when_heard(self, action, *arguments):
        """For what a client gets as soon as it can: records, and the outcome of a rebalance."""
        if self.is_heard:
            action(*arguments)
        elif self.is_alive:
            self._on_thaw.append((action, arguments))

    def ask(self, on_reply, request, *arguments):
        """A request in the background. If it or its reply is lost, the reply is None."""
        world = self.world

        def serve():
            reply = request(*arguments)
            if self.is_cut_off or not world.send(on_reply, reply):
                world.after(_TIMEOUT_S, on_reply, None)

        if self.is_cut_off or not world.send(serve):
            world.after(_TIMEOUT_S, on_reply, None)

    def call(self, request, *arguments):
        """A request that the main loop waits for."""
        if not (reply := (yield request, arguments)):
            raise Refused
        return reply

    def idle(self, seconds):
        if not self._has_work:
            yield seconds
        self._has_work = False

    def wake(self):
        self._has_work = True
        if self._is_idle:
            self._resume(self._wait, None)

    def commit(self, generation):
        """`generation` gives the group's metadata for the commit, if it is to carry any."""
        available = self.broker.available
        if work := [
            (run, count) for run in self.runs.values() if (count := available[run.slot] - run.offset)
        ]:
            yield from self.call(self.broker.send_offsets, self, self.epoch, work, generation())
            yield from self.call(self.broker.commit, self, self.epoch)
            for run, count in work:
                run.offset, run.count, run.generation = run.offset + count, run.count + count, None
        return bool(work)

    def _resume(self, wait, reply):
        if wait != self._wait or not self.is_alive:
            return
        if self.is_frozen:
            self._on_thaw.append((self._resume, (wait, reply)))
            return
        self._wait += 1
        self._is_idle = False
        awaited = self._loop.send(reply)
        if type(awaited) is float:
            self._is_idle = True
            self.world.after(awaited, self._resume, self._wait, None)
        elif self.world.random.random() < self.world.weather.pause and self.is_heard:
            self.freeze(self.world.random.random() * 3 * FAILOVER_S)
            self._on_thaw.append((self._request, awaited))
        else:
            self._request(*awaited)

    def _request(self, request, arguments):
        self.ask(lambda reply, wait=self._wait: self._resume(wait, reply), request, *arguments)

    def _fall_silent(self):
        if self.is_heard:
            self.silences += 1
            self.group.note_silence(self)

    def _come_back(self):
        self.is_frozen = self.is_cut_off = False
        if not self.is_alive:
            return
        # Its next heartbeat tells it that it was dropped, or replaced.
        is_replaced = self.name in self.group.members and not self.group.has(self)
        self.world.after(0.3 * self.world.random.random(), self._rejoin, is_replaced)
        held, self._on_thaw = self._on_thaw, []
        for action, arguments in held:
            action(*arguments)

    def _rejoin(self, is_replaced):
        self.when_heard(self.hear_of_twin if is_replaced else lambda: self.group.join(self))
