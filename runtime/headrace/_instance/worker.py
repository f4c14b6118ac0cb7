"""The process of one thread. It reports from its main loop, so silence means that it hangs."""

import contextlib
import gc
import logging
import signal
import sys
import time
from collections.abc import Iterable
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Literal

import msgspec
from confluent_kafka.admin import AdminClient

from headrace._compile.plan.plan import Plan
from headrace._compile.yaml.loading import load_plan
from headrace._engine.homes import StrayKey
from headrace._engine.task import Task
from headrace._engine.witness import Witness
from headrace._errors import (
    HeadraceError,
    IncompatibleChangeError,
    MissingTopicsError,
    ServiceUnavailable,
    TopicMismatchError,
)
from headrace._instance.inspecting.activities import ON_KAFKA
from headrace._instance.inspecting.observer import Observer
from headrace._instance.logs import configure_logging
from headrace._instance.memory import Shares, collection_thresholds
from headrace._instance.messages import Heartbeat, InstanceOptions, Order, Suspects
from headrace._instance.queries.desk import QueryDesk
from headrace._instance.queries.owner import Owner
from headrace._instance.queries.thread_stores import ThreadStores
from headrace._instance.thread_report import Reporter
from headrace._instance.totals import Rows, added, zeros
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.errors import KafkaRefusedError, KafkaUnreachableError, OffsetsLostError
from headrace._kafka.ownership.events import Intent, Told
from headrace._kafka.ownership.records import Profile
from headrace._kafka.requests.inbox import load_skips
from headrace._kafka.resizing.preparation import join_resize
from headrace._kafka.resizing.wish import wish_of
from headrace._kafka.tasks.chosen_topics import ProducerOutgrown
from headrace._kafka.tasks.ledger.first_start import record_start
from headrace._kafka.tasks.ledger.log import LedgerCopy
from headrace._kafka.tasks.owned_task import task_id
from headrace._kafka.tasks.parking import Parking
from headrace._kafka.tasks.services import TaskServices
from headrace._kafka.thread import StreamThread
from headrace._kafka.topics.lineage_log import LineageLog
from headrace._kafka.topics.placing import MoveWatch, Placer, Unsettled
from headrace._kafka.topics.topics import Topics, prepare_topics
from headrace._outside.outside import Outside
from headrace._registry.choose import use_registry
from headrace._state.directory import StateDirectory
from headrace._state.disk import DiskError
from headrace.model.report import Problem, ThreadReport

_HEARTBEAT_S, _ASLEEP_HEARTBEAT_S = 0.2, 0.8
_INSIGHT_S = 1
_TOPIC_RETRY_S = 1
_WORTH_WAITING_OUT = (
    MissingTopicsError,
    TopicMismatchError,
    IncompatibleChangeError,
    KafkaUnreachableError,
    KafkaRefusedError,
    OffsetsLostError,
)

log = logging.getLogger(__name__)


def run_thread(
    options: InstanceOptions,
    number: int,
    pipe: Connection,
    order: Order,
    witness: Witness | None,
    suspects: Suspects,
    queries: Connection,
) -> None:
    # A terminal or a container runtime may signal the whole group. The supervisor decides what follows.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    configure_logging(options.log_format, number)
    desk = QueryDesk(queries, f"thread {number} of {options.name}")
    worker = _Worker(options, number, pipe, order, suspects, desk)
    try:
        worker.run(witness)
    except HeadraceError as error:
        log.error("%s", error, exc_info=error.__cause__)
        worker.fail(error, Problem(error.reason, str(error)))
        sys.exit(1)
    except (Exception, DiskError) as error:
        log.exception("The thread crashed")
        reason = "DiskFailed" if isinstance(error, DiskError | OSError) else "ThreadCrashed"
        worker.fail(error, Problem(reason, f"{type(error).__name__}: {error}"))
        sys.exit(1)


class _Worker:
    def __init__(
        self,
        options: InstanceOptions,
        number: int,
        pipe: Connection,
        order: Order,
        suspects: Suspects,
        desk: QueryDesk,
    ) -> None:
        self._options = options
        self._desk = desk
        self._number = number
        self._pipe = pipe
        self._order = order
        self._suspects = suspects
        self._outside = Outside()
        self._ledger: tuple[str, LedgerCopy] | None = None
        self._observer: Observer | None = None
        self._insight_due_at = 0.0
        self._has_ended = False
        self._totals: Rows = []
        self._earlier_totals: Rows = []
        """Of the StreamThreads that this process has closed."""

    def run(self, witness: Witness | None) -> None:
        plan = load_plan(self._options.app)
        use_registry(plan, self._options.app.spec.schema_registry)
        self._totals = zeros(plan)
        has_queries = self._options.query_address is not None
        self._observer = self._desk.observer = observer = Observer(plan, self._number, has_queries, ON_KAFKA)
        gc.freeze()
        placer = Placer(plan)
        with contextlib.closing(observer), contextlib.closing(self._outside):
            while not self._has_ended:
                try:
                    self._run_on_new_clients(observer, plan, placer, witness)
                except ServiceUnavailable as outage:
                    self._wait_out(outage)
        self.say("stopping", None)

    def say(self, state: Literal["waiting", "stopping", "failed"], problem: Problem | None) -> None:
        self._insight_due_at = 0
        self._send(Heartbeat(ThreadReport(self._number, state, problem=problem), self._totals), ())

    def fail(self, error: BaseException, problem: Problem) -> None:
        if self._observer is not None:
            self._observer.plan.meters.failures.note_fault(error)
        self.say("failed", problem)

    def _run_on_new_clients(
        self, observer: Observer, plan: Plan, placer: Placer, witness: Witness | None
    ) -> None:
        """Return when told to stop, or when the thread must be built anew. Every client is closed by then."""
        shares = Shares.of(self._order.budget)
        gc.set_threshold(*collection_thresholds(self._order.budget))
        settings = ClientSettings(self._options.app, self._options.name, self._number, shares.queues)
        with settings.open_admin() as admin:
            lineage = LineageLog(admin, plan, settings)
            if not (ready := self._await_topics(admin, placer, lineage, settings)):
                return
            (topics, after), plan = ready, ready[0].plan
            self._totals = added(zeros(plan), self._totals)
            observer.follow(plan)
            state = StateDirectory(self._options.state_dir, shares.stores)
            moves = MoveWatch(admin, lineage, plan, topics)
            services = TaskServices(topics, after, settings, state, admin, witness, lineage, self._outside)
            self._keep_ledger(services)
            thread = StreamThread(services, self._profile(services), self._parking(plan), moves.settle)
            address = self._options.query_address
            stores = address and ThreadStores(thread, Owner(self._options.name, self._number, *address))
            with contextlib.closing(thread), self._desk.serving(stores):
                try:
                    self._run_tasks(thread, Reporter(thread), shares, moves)
                except StrayKey as stray:
                    # What is not committed may have missed that record, and is done again.
                    placer.note(stray)
                    moves.announce(stray)
                except Unsettled:
                    log.info("Starting the tasks again, to agree on where their keys lie")
                except (KafkaUnreachableError, ProducerOutgrown) as error:
                    log.warning("Starting the tasks again, because %s", error)

    def _keep_ledger(self, services: TaskServices) -> None:
        """Reading it from its start takes seconds in a busy app, and output waits meanwhile."""
        origin, ledger = services.topics.origin(services.plan.positions_topic), services.ledger.copy
        if self._ledger is not None and self._ledger[0] == origin:
            ledger.go_on_from(self._ledger[1])
        self._ledger = origin, ledger

    def _profile(self, services: TaskServices) -> Profile:
        plan = services.plan
        return Profile(
            self._options.name,
            self._number,
            *services.slots,
            self._options.app.spec.standbys,
            transactional=services.is_transactional,
            node=self._options.node,
            address=self._options.query_address,
            kept=services.state.kept(map(plan.kept_as, plan.stores)),
            resize=services.watch.wish.shape,
        )

    def _parking(self, plan: Plan) -> Parking:
        """The task of a record that killed the last process waits, and the others start at once."""
        parking, suspects, self._suspects = Parking(), self._suspects, {}
        for (topic, partition), failure in suspects.items():
            parts = (part for part in plan.sub_topologies if topic in part.inputs)
            parking.failures |= {
                task_id(part, partition): replace(failure, at=time.monotonic()) for part in parts
            }
        return parking

    def _run_tasks(self, thread: StreamThread, reporter: Reporter, shares: Shares, moves: MoveWatch) -> None:
        self._earlier_totals = self._totals
        try:
            self._loop(thread, reporter, shares, moves)
            self._has_ended = thread.ending is not None
            thread.finish()
        except HeadraceError:
            # The record that stops a thread must show in the errors of its step.
            thread.tasks.collect_counts()
            self._take_stock(reporter)
            raise
        self._take_stock(reporter)

    def _take_stock(self, reporter: Reporter) -> Heartbeat:
        heartbeat = reporter.heartbeat()
        heartbeat.totals = self._totals = added(self._earlier_totals, heartbeat.totals)
        return heartbeat

    def _await_topics(
        self, admin: AdminClient, placer: Placer, lineage: LineageLog, settings: ClientSettings
    ) -> tuple[Topics, Topics] | None:
        """Those for now, and for after a resize. None when told to stop, or when it takes a new client."""
        problem = None
        stranded_at = time.monotonic() + settings.stranded_after_s
        while not self._gives_up(problem) and not settings.connection.outdated:
            try:
                if (
                    (plan := placer.plan(admin, lineage, settings))
                    and (topics := prepare_topics(admin, plan, settings))
                    # Before the claim, so that a resize that is refused changes nothing for the other pods.
                    and (wish := wish_of(plan, topics.layout))
                    and record_start(admin, topics, settings, lineage.entries)
                    and lineage.claim(plan, topics)
                    and (after := join_resize(admin, topics, wish, lineage, settings))
                    and load_skips(admin, topics, settings)
                ):
                    return topics, after
            except _WORTH_WAITING_OUT as error:
                if isinstance(error, KafkaUnreachableError) and time.monotonic() > stranded_at:
                    break
                if problem is None or problem.reason != error.reason:
                    log.warning("%s", error)
                problem = Problem(error.reason, str(error))
            else:
                problem = None
            self.say("waiting", problem)
            self._take_orders(_TOPIC_RETRY_S if problem else 0.05)
            admin.poll(0)
        return None

    def _gives_up(self, problem: Problem | None) -> bool:
        """A thread that is retired still starts if it can, to hand over what its last process had."""
        intent = self._order.intent
        self._has_ended = intent.is_urgent or (intent.ends and problem is not None)
        return self._has_ended

    def _wait_out(self, outage: ServiceUnavailable) -> None:
        """For a global table, which every task may need. The thread holds no transaction open meanwhile."""
        log.warning("Going back to the last commit, to wait: %s", outage)
        while not self._gives_up(problem := Problem(outage.reason, str(outage))):
            self.say("waiting", problem)
            self._take_orders(_TOPIC_RETRY_S)
            try:
                # Any other fault is the record's, and follows onError when its task meets it again.
                with contextlib.suppress(Exception):
                    outage.retry()
                return
            except ServiceUnavailable as again:
                outage = again

    def _loop(self, thread: StreamThread, reporter: Reporter, shares: Shares, moves: MoveWatch) -> None:
        """Return when told to stop, or when the thread must be built anew."""
        look_at = reported_at = 0.0
        told = shown = None
        while thread.ending is None:
            # A change of tasks is reported at once, so that status never shows one in two places for long.
            is_news = shown != (
                shown := (thread.tasks.hold, thread.tasks.is_opening, thread.ownership.is_placed)
            )
            if is_news or thread.services.watch.is_outdated or time.monotonic() >= look_at:
                look_at = time.monotonic() + _HEARTBEAT_S
                self._take_orders(0)
                if told != (told := Told(self._order.intent, self._order.zone)):
                    thread.liaison.tell(told)
                if reason := self._reason_to_rebuild(thread, shares):
                    return log.info("Starting the tasks again, because %s", reason)
                thread.services.state.resize(Shares.of(self._order.budget, shares.queues).stores)
                thread.services.state.disk_memory.free_deleted_rows(time.monotonic())
                if (
                    is_news
                    or not thread.feeder.is_asleep
                    or time.monotonic() - reported_at >= _ASLEEP_HEARTBEAT_S
                ):
                    reported_at = time.monotonic()
                    if is_news:
                        self._insight_due_at = 0
                    self._send(self._take_stock(reporter), thread.tasks.running())
            moves.check()
            thread.step()
            self._desk.serve()
            if self._observer is not None:
                self._observer.listeners.attach(thread.tasks.running)
        return None

    def _reason_to_rebuild(self, thread: StreamThread, shares: Shares) -> str | None:
        if self._order.intent.is_urgent:
            return None
        if thread.services.watch.is_outdated:
            return "the app's repartition topics have changed"
        if changed := thread.monitor.changed_topic or thread.services.ledger.guard.changed_topic:
            return f"the topic {changed} has changed"
        if thread.services.settings.connection.outdated:
            return "its credentials have changed"
        if thread.is_stranded:
            return "its clients have lost touch with the brokers or the group"
        if (place := thread.feeder.stalls.stalled) is not None:
            return "its consumer has stopped fetching {}[{}]".format(*place)
        if thread.liaison.group.needs_rebalance:
            return "the group has not yet taken in its subscription"
        return "its queues no longer fit its memory" if shares.queues > self._order.budget * 3 // 4 else None

    def _take_orders(self, timeout: float) -> None:
        while not self._order.intent.is_urgent and self._pipe.poll(timeout):
            timeout = 0
            try:
                self._order = msgspec.msgpack.decode(self._pipe.recv_bytes(), type=Order)
            except (EOFError, OSError):
                # The supervisor is gone.
                self._order = msgspec.structs.replace(self._order, intent=Intent.STOP)

    def _send(self, heartbeat: Heartbeat, tasks: Iterable[Task]) -> None:
        if self._observer is not None:
            heartbeat.totals = [*heartbeat.totals, *self._observer.totals()]
            if time.monotonic() >= self._insight_due_at:
                self._insight_due_at = time.monotonic() + _INSIGHT_S
                heartbeat.insight = self._observer.insight(tasks)
        with contextlib.suppress(OSError):
            self._pipe.send_bytes(msgspec.msgpack.encode(heartbeat))
