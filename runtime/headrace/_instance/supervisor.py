"""Keeps the wanted number of threads running.

Only the main thread changes anything. The HTTP server's threads read `snapshot`, which is replaced whole.
"""

import logging
import math
import signal
import time
from multiprocessing.connection import wait

from headrace._errors import HeadraceError
from headrace._instance.messages import InstanceOptions, Order
from headrace._instance.packages.installer import Installer
from headrace._instance.shutdown import Shutdown
from headrace._instance.snapshot import Snapshot
from headrace._instance.surroundings import Surroundings
from headrace._instance.thread_handle import ThreadHandle
from headrace._instance.totals import Rows, added
from headrace._kafka.ownership.events import Intent
from headrace._meters.failures import merged_failures
from headrace._state.cleaner import Cleaner
from headrace.model.app import DeadLetter
from headrace.model.durations import parse_duration
from headrace.model.inspection import Failure
from headrace.model.memory import is_too_small, memory_limit, thread_budget
from headrace.model.report import HALT, InstanceReport, ThreadReport

_TICK_S = 0.1
_REPORT_VERSION = 2
_FOR_A_SURPLUS_THREAD = {Intent.WORK: Intent.RETIRE, Intent.STOP: Intent.QUIT}

log = logging.getLogger(__name__)


class Supervisor:
    """A thread's problem whose reason is in `fatal_reasons` ends the instance."""

    def __init__(
        self,
        options: InstanceOptions,
        surroundings: Surroundings,
        fatal_reasons: set[str],
        installer: Installer,
    ) -> None:
        self._installer = installer
        self._options = options
        self._surroundings = surroundings
        self._fatal_reasons = fatal_reasons
        self._told = options.app.spec.parallelism.threads
        self._threads: dict[int, ThreadHandle] = {}
        self._retired_totals: Rows = []
        self._retired_failures: list[Failure] = []
        self._shutdown = Shutdown(surroundings.hand_over_s)
        self._fatal: str | None = None
        self._memory_in_spec = memory_limit(options.app.spec)
        self._last_words = ""
        self._cleaner = Cleaner(
            options.state_dir, parse_duration(options.app.spec.state_cleanup_delay) / 1000
        )
        self.snapshot = Snapshot(InstanceReport(options.name, False, self._wanted, [], _REPORT_VERSION))

    def run(self) -> None:
        """Return once a signal has ended every thread."""
        signal.signal(signal.SIGTERM, lambda *_: self._shutdown.terminate(time.monotonic()))
        signal.signal(signal.SIGINT, lambda *_: self._shutdown.interrupt())
        self._installer.start()
        while not self._shutdown.has_begun or self._threads:
            self._tick()
            if not any(thread.is_due for thread in self._threads.values()):
                wait([end for thread in self._threads.values() for end in thread.waitables], _TICK_S)
        if self._fatal is not None:
            raise HeadraceError(self._fatal)

    def expect_successor(self) -> None:
        self._shutdown.expect_successor(time.monotonic())

    @property
    def _wanted(self) -> int:
        return 0 if self._told == HALT else self._told

    def _tick(self) -> None:
        container = self._surroundings.container
        if (told := self._surroundings.threads(self._told)) != self._told:
            self._told = told
            log.info("The instance now runs %d threads", self._wanted)
        wanted, memory = self._wanted, container.memory_limit() or self._memory_in_spec
        budget, zone = thread_budget(memory, wanted), self._surroundings.current_zone()
        if (intent := self._shutdown.intent(time.monotonic())) is Intent.WORK and self._installer.is_done:
            for number in set(range(wanted)) - self._threads.keys():
                self._threads[number] = ThreadHandle(
                    self._options, number, Order(intent, budget, zone), container
                )
                if number == wanted - 1:
                    _warn_of_limits(wanted, memory, container.cpu_limit())
        for_surplus = Intent.QUIT if told == HALT else _FOR_A_SURPLUS_THREAD.get(intent, intent)
        # A thread that is handing over still has its memory.
        has_room = len(self._threads) <= wanted
        for number, thread in list(self._threads.items()):
            own = intent if number < wanted else for_surplus
            thread.tell(Order(own, budget if has_room else thread.order.budget, zone))
            thread.check()
            if (problem := thread.report.problem) and problem.reason in self._fatal_reasons:
                self._fatal = problem.message
                self._shutdown.fail()
            if thread.finished:
                thread.close()
                self._retired_failures = merged_failures(self._retired_failures, thread.past_failures)
                self._retired_totals = added(self._retired_totals, *self._threads.pop(number).totals)
        if (
            words := "\n".join(filter(None, (it.last_words for it in self._threads.values())))
        ) != self._last_words:
            self._surroundings.leave_last_words(words)
            self._last_words = words
        self._take_snapshot(budget, memory)
        if self.snapshot.report.ready and wanted:
            self._cleaner.clean()

    def _take_snapshot(self, budget: int, memory: int | None) -> None:
        threads = [thread for _, thread in sorted(self._threads.items())]
        reports = [thread.report for thread in threads]
        if not self._installer.is_done:
            reports = [
                ThreadReport(n, "waiting", problem=self._installer.problem) for n in range(self._wanted)
            ]
        working = [r for r in reports[: self._wanted] if r.state == "running" and r.problem is None]
        ready = not self._shutdown.has_begun and len(working) == self._wanted
        self.snapshot = Snapshot(
            InstanceReport(
                self._options.name,
                ready,
                self._wanted,
                reports,
                _REPORT_VERSION,
                pins=self._installer.proposal,
            ),
            [thread.heartbeat for thread in threads],
            [self._retired_totals, *(rows for thread in threads for rows in thread.totals)],
            budget * self._wanted,
            memory,
            self._options.app.application_id,
            isinstance(self._options.app.spec.on_error, DeadLetter),
            {thread.number: thread.line for thread in threads if thread.line},
            next((thread.steps for thread in threads if thread.steps), self.snapshot.steps),
            [thread.insight for thread in threads],
            [self._retired_failures, *(thread.past_failures for thread in threads)],
        )


def _warn_of_limits(threads: int, memory: int | None, cpu: float | None) -> None:
    if is_too_small(memory, threads):
        log.warning("The memory in spec.resources may be too little for %d threads", threads)
    if cpu is not None and threads > math.ceil(cpu):
        log.warning(
            "%d threads share a CPU limit of %g, so steps that compute gain nothing from them", threads, cpu
        )
