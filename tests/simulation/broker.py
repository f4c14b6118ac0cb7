"""Transactions, offsets, output and the control topic. It also judges each commit."""

from collections import Counter
from dataclasses import dataclass

from headrace._kafka.ownership.events import Read
from tests.simulation.world import Violation

TRANSACTION_TIMEOUT_S = 6


@dataclass(eq=False)
class Run:
    """One slot's task, from when a thread opened it. It counts records, and writes each count."""

    thread: str
    slot: int
    offset: int
    count: int
    generation: bytes | None = None
    number: int = 0


class Broker:
    def __init__(self, world, group, slots):
        self.available = [0] * slots
        self.offsets, self.counts = [0] * slots, [0] * slots
        self.output = [[] for _ in range(slots)]
        self.has_new_format = [False] * slots
        self.log, self.log_start = [], 0
        self.readers = []
        self.after_append = lambda record: None
        self._world = world
        self._group = group
        self._epochs = Counter()
        self._open = {}
        self._runs = 0
        self._last_to_commit = {}

    def initialise(self, name):
        self._open.pop(name, None)
        self._epochs[name] += 1
        return self._epochs[name]

    def open_run(self, thread, slot):
        """None while an open transaction has an offset for the slot."""
        if any(run.slot == slot for work in self._open.values() for run, _ in work):
            return None
        self._runs += 1
        return Run(thread, slot, self.offsets[slot], self.counts[slot], number=self._runs)

    def send_offsets(self, process, epoch, work, generation):
        """`work` pairs runs with how many records each has processed."""
        if epoch != self._epochs[process.name] or (
            generation and not self._group.accepts(process, generation)
        ):
            return False
        self._open[process.name] = work
        self._world.after(TRANSACTION_TIMEOUT_S, self._time_out, process.name, work)
        return True

    def commit(self, process, epoch):
        if epoch != self._epochs[process.name]:
            return False
        for run, records in self._open.pop(process.name):
            last = self._last_to_commit.get(run.slot, run)
            if last.number > run.number or run.offset != self.offsets[run.slot]:
                raise Violation(f"two owners committed slot {run.slot}: {last.thread}, then {run.thread}")
            self._last_to_commit[run.slot] = run
            self.output[run.slot] += range(run.count + 1, run.count + records + 1)
            self.offsets[run.slot], self.counts[run.slot] = run.offset + records, run.count + records
            self.has_new_format[run.slot] = not process.is_older
        return True

    def append(self, record):
        self._world.note("log", (len(self.log), record))
        self.log.append(record)
        self.after_append(record)
        for reader in self.readers:
            self._world.after(self._world.delay(), reader.hear_log, len(self.log))

    def trim(self, offset):
        self.log_start = max(self.log_start, offset)

    def read(self, start, end):
        start = max(start, self.log_start)
        return Read([*enumerate(self.log[start:end], start)], end) if end > start or not end else None

    def _time_out(self, name, work):
        if self._open.get(name) is work:
            self.initialise(name)
