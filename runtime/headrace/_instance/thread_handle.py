"""The supervisor's view of one thread: its process, its last word, and when to replace it."""

import contextlib
import logging
import multiprocessing
import signal
import time
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import msgspec

from headrace._engine.witness import Testimony, Witness
from headrace._instance.container import Container
from headrace._instance.crashes import Crashes
from headrace._instance.inspecting.messages import Insight
from headrace._instance.last_stack import StackPipe, kill_with_a_dump
from headrace._instance.messages import Heartbeat, InstanceOptions, Order
from headrace._instance.queries.line import QueryLine
from headrace._instance.totals import Rows, added
from headrace._kafka.ownership.events import Intent
from headrace._meters.failures import merged_failures
from headrace.model.inspection import Failure, Step
from headrace.model.memory import MIB
from headrace.model.report import Problem, ThreadReport
from headrace.model.timeouts import hang_timeout_ms

_EXIT_TIMEOUT_S = 25
# User code may load a model when it is imported.
_START_TIMEOUT_S = 600

log = logging.getLogger(__name__)


def _thread_main(*arguments: Any) -> None:
    # Imported here, so that the supervisor itself loads neither librdkafka nor RocksDB.
    from headrace._instance.fork_server import run_forked

    run_forked(*arguments)


def _while_on(record: Testimony | None) -> str:
    return " while it processed topic {}, partition {}, offset {}".format(*record) if record else ""


class ThreadHandle:
    _stacks: StackPipe

    def __init__(self, options: InstanceOptions, number: int, order: Order, container: Container) -> None:
        self.number = number
        self.order = order
        self.restarts = 0
        self.line: QueryLine | None = None
        self.heartbeat = Heartbeat(ThreadReport(number, "starting"))
        self._past_totals: Rows = []
        self.past_failures: list[Failure] = []
        """Of the processes that have ended, as are the totals."""
        self.insight = Insight()
        self.steps: list[Step] = []
        self._options = options
        self._pipe: Connection | None = None
        self._process: BaseProcess | None = None
        self._container = container
        self._memory_kills = 0
        """In the whole container, before the process started."""
        self._out_of_memory = 0
        self._crashes = Crashes()
        self._has_left = True
        """Whether no process of it can still have slots."""
        self._deadline = 0.0
        # Only a thread that has finished removes the file.
        path = options.state_dir / f".thread-{number}"
        self._has_died = path.exists()
        self._witness: Witness | None = None
        with contextlib.suppress(OSError):
            self._witness = Witness.at(path)
        record, is_repeat = self._testimony()
        if record is not None:
            problem = Problem("InstanceKilled", f"the instance was killed{_while_on(record)}")
            self._crashes.note_death_of_instance(problem, record[:2], is_repeat, time.monotonic())
            log.warning("Thread %d: %s", number, problem.message)

    @property
    def last_words(self) -> str:
        """The record that it has died on, until it has got past it."""
        problem = self._crashes.problem
        return problem.message if problem and self._crashes.suspects else ""

    @property
    def finished(self) -> bool:
        """One that crashes while it is retired is started again, to hand over."""
        intent = self.order.intent
        is_done = self._has_left or intent.is_urgent or self._crashes.is_hopeless
        return intent.ends and self._process is None and is_done

    @property
    def is_due(self) -> bool:
        """Whether the next `check` starts a process."""
        return self._process is None and not self.finished and time.monotonic() >= self._crashes.start_at

    @property
    def waitables(self) -> list[Connection | int]:
        return [end for end in (self._pipe, self._process and self._process.sentinel) if end]

    @property
    def report(self) -> ThreadReport:
        report = self.heartbeat.report
        if self.order.intent.ends:
            return msgspec.structs.replace(report, state="stopping")
        return msgspec.structs.replace(report, problem=report.problem or self._crashes.problem)

    @property
    def totals(self) -> list[Rows]:
        own: Rows = [("restarts", "", self.restarts), ("out_of_memory", "", self._out_of_memory)]
        return [self._past_totals, self.heartbeat.totals, own]

    def close(self) -> None:
        if self._witness is not None:
            with contextlib.suppress(OSError):
                self._witness.path.unlink()

    def tell(self, order: Order) -> None:
        if order.intent is Intent.WORK and self._crashes.is_resting(time.monotonic()):
            order = msgspec.structs.replace(order, intent=Intent.REST)
        if order != self.order:
            if order.intent.is_urgent and not self.order.intent.is_urgent:
                self._deadline = time.monotonic() + _EXIT_TIMEOUT_S
            self.order = order
            if self._pipe is not None:
                with contextlib.suppress(OSError):
                    self._pipe.send_bytes(msgspec.msgpack.encode(order))

    def check(self) -> None:
        if self._process is not None:
            alive = self._process.is_alive()
            self._read_heartbeats()
            if not alive:
                self._ended(*self._cause_of_death(self._process.exitcode))
            elif time.monotonic() > self._deadline:
                log.error("Thread %d has been silent for too long, and is killed", self.number)
                kill_with_a_dump(self._process)
                self._ended("ThreadHung", "the thread stopped making progress")
        elif self.is_due:
            self._start()

    def _start(self) -> None:
        # librdkafka's threads do not survive a fork, so the parent is a server that never makes a client.
        forker = multiprocessing.get_context("forkserver")
        forker.set_forkserver_preload(["headrace._instance.fork_server"])
        self._pipe, far_end = forker.Pipe()
        # Noting each record costs a little, so only a replacement does it.
        witness = self._witness if self._has_died else None
        self._memory_kills = self._container.memory_kills()
        self._stacks = StackPipe()
        self.line = QueryLine(f"thread {self.number} of {self._options.name}")
        queries = self.line.far_end
        arguments = (self._options, self.number, far_end, self.order, witness, self._crashes.suspects)
        process = forker.Process(target=_thread_main, args=(self._stacks.far_end, *arguments, queries))
        try:
            process.start()
        except (EOFError, BrokenPipeError, ConnectionRefusedError):
            # A signal to the whole group has ended the server while it started. The next try makes another.
            self._crashes.note(Problem("ThreadCrashed", "the fork server ended"), None, time.monotonic())
            self._stacks.finish()
            return self._close_pipe()
        finally:
            for end in (far_end, queries):
                end.close()
        self._process, self._has_left = process, False
        self._deadline = time.monotonic() + _START_TIMEOUT_S
        self.heartbeat = Heartbeat(ThreadReport(self.number, "starting"))
        return log.info("Thread %d started as process %s", self.number, process.pid)

    def _read_heartbeats(self) -> None:
        try:
            while self._pipe is not None and self._pipe.poll():
                self.heartbeat = msgspec.msgpack.decode(self._pipe.recv_bytes(), type=Heartbeat)
                self.insight = self.heartbeat.insight or self.insight
                self.steps = self.insight.steps or self.steps
                if not self.order.intent.is_urgent:
                    self._deadline = time.monotonic() + hang_timeout_ms(self._options.app.spec) / 1000
                if self.heartbeat.proven:
                    self._crashes.note_health(bool(self.heartbeat.report.tasks), time.monotonic())
        except (EOFError, OSError):
            self._close_pipe()

    def _close_pipe(self) -> None:
        if self._pipe is not None:
            self._pipe.close()
            self._pipe = None

    def _testimony(self) -> tuple[Testimony | None, bool]:
        return self._witness.take_testimony() if self._witness else (None, False)

    def _cause_of_death(self, exit_code: int | None) -> tuple[str, str]:
        if exit_code != -signal.SIGKILL or self._container.memory_kills() == self._memory_kills:
            return "ThreadCrashed", f"the thread ended with exit code {exit_code}"
        self._out_of_memory += 1
        limit = self._container.memory_limit()
        memory = f"the container's {limit / MIB:,.0f}Mi" if limit else "the node's memory"
        return "OutOfMemory", f"{memory} ran out, and the kernel killed the thread"

    def _ended(self, reason: str, what: str) -> None:
        assert self._process is not None
        self._process.join()
        self._process = None
        self._close_pipe()
        if stack := self._stacks.finish():
            log.error("Thread %d ended here", self.number, exc_info=stack)
        last, (record, _) = self.heartbeat.report, self._testimony()
        self._past_totals = added(self._past_totals, self.heartbeat.totals)
        self.past_failures, self.insight = (
            merged_failures(self.past_failures, self.insight.failures),
            Insight(),
        )
        self._has_left = last.state == "stopping"
        self.heartbeat = Heartbeat(ThreadReport(self.number, "starting" if self._has_left else "failed"))
        if self._has_left or self.order.intent.is_urgent:
            return
        if last.state == "failed" and last.problem:
            problem, record = last.problem, None
        else:
            problem = Problem(reason, what + _while_on(record))
            death = Failure(
                None, reason, 1, time.time(), None, problem.message, str(stack) if stack else None
            )
            self.past_failures = merged_failures(self.past_failures, [death])
        self._crashes.note(problem, record and record[:2], now := time.monotonic())
        self.restarts, self._has_died = self.restarts + 1, True
        wait_s = self._crashes.start_at - now
        log.warning("Thread %d starts again in %.1f s: %s", self.number, wait_s, problem.message)
