"""Keeps the wanted number of threads running.

Only the main thread changes anything. The HTTP server's threads read `snapshot`, which is replaced whole.
"""

import contextlib
import logging
import signal
import time
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from pathlib import Path

from headrace._errors import HeadraceError
from headrace._instance.memory import is_too_small, thread_budget
from headrace._instance.messages import Command, Heartbeat, InstanceOptions
from headrace._instance.queries.line import QueryLine
from headrace._instance.thread_handle import ThreadHandle
from headrace._instance.totals import Rows, added
from headrace._state.cleaner import Cleaner
from headrace.model.app import MAX_THREADS, DeadLetter
from headrace.model.durations import parse_duration
from headrace.model.memory import memory_limit
from headrace.model.report import InstanceReport

_TICK_S = 0.1

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Snapshot:
    report: InstanceReport
    heartbeats: list[Heartbeat] = field(default_factory=list)
    totals: list[Rows] = field(default_factory=list)
    """To be added up: those of every process that the instance has had."""
    memory_budget: int = 0
    has_dead_letter_topic: bool = False
    query_lines: dict[int, QueryLine] = field(default_factory=dict)
    taken_at: float = field(default_factory=time.monotonic)


class Supervisor:
    """A thread's problem whose reason is in `fatal_reasons` ends the instance."""

    def __init__(self, options: InstanceOptions, threads_file: Path | None, fatal_reasons: set[str]) -> None:
        self._options = options
        self._threads_file = threads_file
        self._fatal_reasons = fatal_reasons
        self._wanted = options.app.spec.parallelism.threads
        self._threads: dict[int, ThreadHandle] = {}
        self._retired_totals: Rows = []
        self._ending: Command | None = None
        self._fatal: str | None = None
        self._memory_limit = memory_limit(options.app.spec)
        self._cleaner = Cleaner(
            options.state_dir, parse_duration(options.app.spec.state_cleanup_delay) / 1000
        )
        self.snapshot = Snapshot(InstanceReport(options.name, False, self._wanted, []))

    def run(self) -> None:
        """Return after SIGTERM, which keeps the threads' places in the group, or SIGINT, which does not."""
        signal.signal(signal.SIGTERM, lambda *_: self._end(Command.STOP))
        signal.signal(signal.SIGINT, lambda *_: self._end(Command.RETIRE))
        while self._ending is None or self._threads:
            self._tick()
            wait([thread.pipe for thread in self._threads.values() if thread.pipe], _TICK_S)
        if self._fatal is not None:
            raise HeadraceError(self._fatal)

    def _end(self, command: Command) -> None:
        self._ending = self._ending or command

    def _tick(self) -> None:
        self._read_wanted_threads()
        budget = thread_budget(self._memory_limit, self._wanted)
        if self._ending is None:
            for number in set(range(self._wanted)) - self._threads.keys():
                self._threads[number] = ThreadHandle(self._options, number, budget)
                if number == self._wanted - 1 and is_too_small(self._memory_limit, self._wanted):
                    log.warning("The memory in spec.resources may be too little for %d threads", self._wanted)
        for number, thread in list(self._threads.items()):
            if number >= self._wanted:
                thread.tell(Command.RETIRE)
            elif self._ending is not None:
                thread.tell(self._ending)
            elif len(self._threads) <= self._wanted:
                thread.set_budget(budget)
            thread.check()
            if (problem := thread.report.problem) and problem.reason in self._fatal_reasons:
                self._fatal = problem.message
                self._end(Command.STOP)
            if thread.finished:
                self._retired_totals = added(self._retired_totals, *self._threads.pop(number).totals)
        self._take_snapshot(budget)
        if self.snapshot.report.ready and self._wanted:
            self._cleaner.clean()

    def _read_wanted_threads(self) -> None:
        # The file may be missing or empty while it is being replaced. The last count then holds.
        if self._threads_file is not None:
            with contextlib.suppress(OSError, ValueError):
                wanted = min(max(int(self._threads_file.read_text()), 0), MAX_THREADS)
                if wanted != self._wanted:
                    log.info("The instance now runs %d threads", wanted)
                self._wanted = wanted

    def _take_snapshot(self, budget: int) -> None:
        threads = [thread for _, thread in sorted(self._threads.items())]
        reports = [thread.report for thread in threads]
        working = [r for r in reports[: self._wanted] if r.state == "running" and r.problem is None]
        ready = self._ending is None and len(working) == self._wanted
        self.snapshot = Snapshot(
            InstanceReport(self._options.name, ready, self._wanted, reports),
            [thread.heartbeat for thread in threads],
            [self._retired_totals, *(rows for thread in threads for rows in thread.totals)],
            budget * self._wanted,
            isinstance(self._options.app.spec.on_error, DeadLetter),
            {thread.number: thread.line for thread in threads if thread.line},
        )
