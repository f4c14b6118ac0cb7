"""The supervisor's view of one thread: its process, its last word, and when to replace it."""

import contextlib
import logging
import multiprocessing
import time
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import msgspec

from headrace._engine.witness import Witness
from headrace._instance.last_stack import StackPipe, dump_stacks_to, kill_with_a_dump
from headrace._instance.messages import Command, Heartbeat, InstanceOptions, Order
from headrace._instance.queries.line import QueryLine
from headrace._instance.totals import Rows, added
from headrace.model.report import Problem, ThreadReport
from headrace.model.timeouts import hang_timeout_ms

_FIRST_BACKOFF_S, _MAX_BACKOFF_S = 0.5, 30
_EXIT_TIMEOUT_S = 25
# User code may load a model when it is imported.
_START_TIMEOUT_S = 600

log = logging.getLogger(__name__)


def _thread_main(stacks: Connection, *arguments: Any) -> None:
    dump_stacks_to(stacks)
    # Imported here, so that the supervisor itself loads neither librdkafka nor RocksDB.
    from headrace._instance.worker import run_thread

    run_thread(*arguments)


class ThreadHandle:
    _stacks: StackPipe

    def __init__(self, options: InstanceOptions, number: int, budget: int) -> None:
        self.number = number
        self.restarts = 0
        self.command: Command | None = None
        self.pipe: Connection | None = None
        self.line: QueryLine | None = None
        self.heartbeat = Heartbeat(ThreadReport(number, "starting"))
        self._past_totals: Rows = []
        """Of the processes that have ended."""
        self._options = options
        self._budget = budget
        self._process: BaseProcess | None = None
        self._witness: Witness | None = None
        self._failure: Problem | None = None
        self._failures_in_a_row = 0
        self._start_at = self._deadline = 0.0

    @property
    def finished(self) -> bool:
        return self.command is not None and self._process is None

    @property
    def report(self) -> ThreadReport:
        report = self.heartbeat.report
        if self.command is not None:
            return msgspec.structs.replace(report, state="stopping")
        return msgspec.structs.replace(report, problem=report.problem or self._failure)

    @property
    def totals(self) -> list[Rows]:
        return [self._past_totals, self.heartbeat.totals, [("restarts", "", self.restarts)]]

    def tell(self, command: Command) -> None:
        if self.command is None:
            self.command = command
            self._deadline = time.monotonic() + _EXIT_TIMEOUT_S
            self._send(command)

    def set_budget(self, budget: int) -> None:
        if budget != self._budget:
            self._budget = budget
            self._send(budget)

    def check(self) -> None:
        if self._process is None:
            if self.command is None and time.monotonic() >= self._start_at:
                self._start()
            return
        alive = self._process.is_alive()
        self._read_heartbeats()
        if not alive:
            self._ended("ThreadCrashed", f"the thread ended with exit code {self._process.exitcode}")
        elif time.monotonic() > self._deadline:
            log.error("Thread %d has been silent for too long, and is killed", self.number)
            kill_with_a_dump(self._process)
            self._ended("ThreadHung", "the thread stopped making progress")

    def _send(self, order: Order) -> None:
        if self.pipe is not None:
            with contextlib.suppress(OSError):
                self.pipe.send_bytes(msgspec.msgpack.encode(order))

    def _start(self) -> None:
        # Spawned, never forked: librdkafka's threads do not survive a fork.
        spawn = multiprocessing.get_context("spawn")
        self.pipe, far_end = spawn.Pipe()
        # Noting each record costs a little, so only a replacement does it.
        self._witness = Witness() if self.restarts else None
        self._stacks = StackPipe()
        arguments = (self._stacks.far_end, self._options, self.number, far_end, self._budget, self._witness)
        if self._options.query_address is not None:
            self.line = QueryLine(f"thread {self.number} of {self._options.name}")
        queries = self.line.far_end if self.line else None
        self._process = spawn.Process(target=_thread_main, args=(*arguments, queries))
        self._process.start()
        for end in filter(None, (far_end, queries)):
            end.close()
        self._deadline = time.monotonic() + _START_TIMEOUT_S
        self.heartbeat = Heartbeat(ThreadReport(self.number, "starting"))
        log.info("Thread %d started as process %s", self.number, self._process.pid)

    def _read_heartbeats(self) -> None:
        try:
            while self.pipe is not None and self.pipe.poll():
                self.heartbeat = msgspec.msgpack.decode(self.pipe.recv_bytes(), type=Heartbeat)
                if self.command is None:
                    self._deadline = time.monotonic() + hang_timeout_ms(self._options.app.spec) / 1000
                # A record that always kills the thread stays in the report until the thread gets past it.
                if self.heartbeat.proven:
                    self._failure, self._failures_in_a_row = None, 0
        except (EOFError, OSError):
            self._close_pipe()

    def _close_pipe(self) -> None:
        if self.pipe is not None:
            self.pipe.close()
            self.pipe = None

    def _ended(self, reason: str, what: str) -> None:
        assert self._process is not None
        self._process.join()
        self._process = None
        self._close_pipe()
        if stack := self._stacks.finish():
            log.error("Thread %d ended here", self.number, exc_info=stack)
        if self.command is not None:
            return
        self._past_totals = added(self._past_totals, self.heartbeat.totals)
        last, record = self.heartbeat.report, self._witness and self._witness.testimony()
        suspected = Problem(reason, f"{what} while it processed {record}" if record else what)
        self._failure = last.problem if last.state == "failed" and last.problem else suspected
        self.heartbeat = Heartbeat(ThreadReport(self.number, "failed"))
        # A first failure is retried at once.
        backoff = min(_MAX_BACKOFF_S, _FIRST_BACKOFF_S * (2 ** min(self._failures_in_a_row, 10) - 1))
        self._failures_in_a_row += 1
        self.restarts += 1
        self._start_at = time.monotonic() + backoff
        log.warning("Thread %d starts again in %.1f s: %s", self.number, backoff, self._failure.message)
