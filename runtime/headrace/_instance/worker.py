"""The process of one thread. It reports from its main loop, so silence means that it hangs."""

import contextlib
import gc
import logging
import signal
import sys
import time
from multiprocessing.connection import Connection
from typing import Literal

import msgspec
from confluent_kafka.admin import AdminClient

from headrace._errors import HeadraceError, MissingTopicsError, TopicMismatchError
from headrace._instance.logs import configure_logging
from headrace._instance.messages import Command, Heartbeat, InstanceOptions
from headrace._instance.thread_report import heartbeat_of
from headrace._log.kafka.clients import ClientSettings
from headrace._log.kafka.errors import KafkaRefusedError, KafkaUnreachableError
from headrace._log.kafka.thread import StreamThread
from headrace._log.kafka.topics import Topics, prepare_topics
from headrace._spec.report import Problem, ThreadReport
from headrace._state.directory import StateDirectory
from headrace._state.disk import DiskError
from headrace._topology.loading import load_plan
from headrace._topology.plan import Plan

_HEARTBEAT_S = 0.25
_TOPIC_RETRY_S = 1
_WORTH_WAITING_OUT = (MissingTopicsError, TopicMismatchError, KafkaUnreachableError, KafkaRefusedError)

log = logging.getLogger(__name__)


def run_thread(options: InstanceOptions, number: int, pipe: Connection) -> None:
    # A terminal or a container runtime may signal the whole group. The supervisor decides what follows.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    configure_logging(options.log_format, number)
    worker = _Worker(options, number, pipe)
    try:
        worker.run()
    except HeadraceError as error:
        log.error("%s", error, exc_info=error.__cause__)
        worker.say("failed", Problem(error.reason, str(error)))
        sys.exit(1)
    except (Exception, DiskError) as error:
        log.exception("The thread crashed")
        reason = "DiskFailed" if isinstance(error, DiskError | OSError) else "ThreadCrashed"
        worker.say("failed", Problem(reason, f"{type(error).__name__}: {error}"))
        sys.exit(1)


class _Worker:
    def __init__(self, options: InstanceOptions, number: int, pipe: Connection) -> None:
        self._options = options
        self._number = number
        self._pipe = pipe
        self._settings = ClientSettings(options.app, options.name, number)
        self._command: Command | None = None

    def run(self) -> None:
        plan = load_plan(self._options.app)
        admin = AdminClient(self._settings.admin())
        state = StateDirectory(self._options.state_dir)
        # Batches make many short-lived objects and few cycles, so frequent collections are wasted.
        gc.freeze()
        gc.set_threshold(50_000, 20, 100)
        while topics := self._await_topics(admin, plan):
            with contextlib.closing(StreamThread(plan, topics, self._settings, state, admin)) as thread:
                self._loop(thread, topics)
                thread.stop(leave=self._command is Command.RETIRE or thread.monitor.must_force_rebalance)

    def say(self, state: Literal["waiting", "failed"], problem: Problem | None) -> None:
        self._send(Heartbeat(ThreadReport(self._number, state, problem=problem)))

    def _await_topics(self, admin: AdminClient, plan: Plan) -> Topics | None:
        problem = None
        while not self._told_to_stop(0):
            try:
                if topics := prepare_topics(admin, plan, self._settings):
                    return topics
                self._told_to_stop(0.1)
            except _WORTH_WAITING_OUT as error:
                if problem is None or problem.reason != error.reason:
                    log.warning("%s", error)
                problem = Problem(error.reason, str(error))
            self.say("waiting", problem)
            self._told_to_stop(_TOPIC_RETRY_S if problem else 0)
            admin.poll(0)
        return None

    def _loop(self, thread: StreamThread, topics: Topics) -> None:
        heartbeat_at = 0.0
        while thread.monitor.changed_topic is None:
            if thread.monitor.must_force_rebalance:
                log.info("Joining the group afresh, so that it shares out the new slots")
                return
            if time.monotonic() >= heartbeat_at:
                if self._told_to_stop(0):
                    return
                self._send(heartbeat_of(thread, self._number, topics, self._settings))
                heartbeat_at = time.monotonic() + _HEARTBEAT_S
            thread.step()
        log.warning("The topic %s has changed, so the tasks start again", thread.monitor.changed_topic)

    def _told_to_stop(self, timeout: float) -> bool:
        if self._command is None and self._pipe.poll(timeout):
            try:
                self._command = Command(self._pipe.recv_bytes())
            except (EOFError, OSError):
                # The supervisor is gone.
                self._command = Command.STOP
        return self._command is not None

    def _send(self, heartbeat: Heartbeat) -> None:
        with contextlib.suppress(OSError):
            self._pipe.send_bytes(msgspec.msgpack.encode(heartbeat))
