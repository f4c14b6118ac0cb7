"""The supervisor's view of one thread: its process, its last word, and when to replace it."""

import contextlib
import logging
import multiprocessing
import time
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

import msgspec

from headrace._instance.messages import Command, Heartbeat, InstanceOptions
from headrace._spec.durations import parse_duration
from headrace._spec.report import Problem, ThreadReport

_FIRST_BACKOFF_S, _MAX_BACKOFF_S = 0.5, 30
_PROVEN_AFTER_S = 30
_EXIT_TIMEOUT_S = 25
_MIN_HANG_S = 60

log = logging.getLogger(__name__)


def _thread_main(options: InstanceOptions, number: int, pipe: Connection) -> None:
    # Imported here, so that the supervisor itself loads neither librdkafka nor RocksDB.
    from headrace._instance.worker import run_thread

    run_thread(options, number, pipe)


class ThreadHandle:
    def __init__(self, options: InstanceOptions, number: int) -> None:
        self.number = number
        self.restarts = 0
        self.command: Command | None = None
        self.pipe: Connection | None = None
        self.heartbeat = Heartbeat(ThreadReport(number, "starting"))
        self._options = options
        self._process: BaseProcess | None = None
        self._failure: Problem | None = None
        self._failures_in_a_row = 0
        self._start_at = self._started_at = self._deadline = 0.0
        spec = options.app.spec
        # A commit may block for a whole transaction timeout without being hung.
        longest_commit_s = (
            parse_duration(spec.failover_timeout) + parse_duration(spec.commit_interval)
        ) / 1000
        self._hang_s = max(_MIN_HANG_S, 2 * longest_commit_s)

    @property
    def finished(self) -> bool:
        return self.command is not None and self._process is None

    @property
    def report(self) -> ThreadReport:
        report = self.heartbeat.report
        if self.command is not None:
            return msgspec.structs.replace(report, state="stopping")
        return msgspec.structs.replace(report, problem=report.problem or self._failure)

    def tell(self, command: Command) -> None:
        if self.command is None:
            self.command = command
            self._deadline = time.monotonic() + _EXIT_TIMEOUT_S
            if self.pipe is not None:
                with contextlib.suppress(OSError):
                    self.pipe.send_bytes(command.value)

    def check(self) -> None:
        now = time.monotonic()
        if self._process is None:
            if self.command is None and now >= self._start_at:
                self._start()
            return
        alive = self._process.is_alive()
        self._read_heartbeats()
        if not alive:
            self._ended(Problem("ThreadCrashed", f"the thread ended with exit code {self._process.exitcode}"))
        elif now > self._deadline:
            log.error("Thread %d has been silent for too long, and is killed", self.number)
            self._process.kill()
            self._ended(Problem("ThreadHung", "the thread stopped making progress, and was killed"))

    def _start(self) -> None:
        # Spawned, never forked: librdkafka's threads do not survive a fork.
        spawn = multiprocessing.get_context("spawn")
        self.pipe, far_end = spawn.Pipe()
        self._process = spawn.Process(target=_thread_main, args=(self._options, self.number, far_end))
        self._process.start()
        far_end.close()
        self._started_at = time.monotonic()
        self._deadline = self._started_at + self._hang_s
        self.heartbeat = Heartbeat(ThreadReport(self.number, "starting"))
        log.info("Thread %d started as process %s", self.number, self._process.pid)

    def _read_heartbeats(self) -> None:
        try:
            while self.pipe is not None and self.pipe.poll():
                self.heartbeat = msgspec.msgpack.decode(self.pipe.recv_bytes(), type=Heartbeat)
                if self.command is None:
                    self._deadline = time.monotonic() + self._hang_s
        except (EOFError, OSError):
            self._close_pipe()
        # A record that always kills the thread stays in the report until the thread gets past it.
        committed = any(kind == "commits" and count > 1 for kind, _, count in self.heartbeat.totals)
        caught_up = all(task.lag == 0 for task in self.heartbeat.report.tasks)
        if self.heartbeat.report.state == "running" and (committed or caught_up):
            self._failure = None

    def _close_pipe(self) -> None:
        if self.pipe is not None:
            self.pipe.close()
            self.pipe = None

    def _ended(self, suspected: Problem) -> None:
        assert self._process is not None
        self._process.join()
        self._process = None
        self._close_pipe()
        if self.command is not None:
            return
        last = self.heartbeat.report
        self._failure = last.problem if last.state == "failed" and last.problem else suspected
        self.heartbeat = Heartbeat(ThreadReport(self.number, "failed"))
        if time.monotonic() - self._started_at > _PROVEN_AFTER_S:
            self._failures_in_a_row = 0
        # A first failure is retried at once.
        backoff = min(_MAX_BACKOFF_S, _FIRST_BACKOFF_S * (2 ** min(self._failures_in_a_row, 10) - 1))
        self._failures_in_a_row += 1
        self.restarts += 1
        self._start_at = time.monotonic() + backoff
        log.warning("Thread %d starts again in %.1f s: %s", self.number, backoff, self._failure.message)
