"""Observes, plans and applies for one app. The only writer of its status."""

import asyncio
import logging
import math
import time
from dataclasses import replace
from datetime import UTC, datetime

from headrace.model.report import Problem
from headrace_operator import metrics
from headrace_operator.api import Api, ApiError
from headrace_operator.autoscale.autoscaler import Autoscaler
from headrace_operator.autoscale.review import review
from headrace_operator.defaults.namespaces import NamespaceDefaults
from headrace_operator.defaults.waves import Waves
from headrace_operator.installation import Installation
from headrace_operator.observed import Observed
from headrace_operator.observer import Observer
from headrace_operator.plan.actions import Apply, Event
from headrace_operator.plan.claims import grow_claims
from headrace_operator.plan.conditions import (
    IN_PROGRESS,
    deleting_status,
    event_for,
    limit_event_for,
    status_for,
)
from headrace_operator.plan.deletion import Deletion, failure, plan_deletion, release
from headrace_operator.plan.faults import memory_kills
from headrace_operator.plan.planner import Plan, hold, plan
from headrace_operator.rate import RateMeter, is_worth_a_write
from headrace_operator.reports import Reports
from headrace_operator.rollouts.course import Course, rollout_event, steer
from headrace_operator.status import Decision, Status
from headrace_operator.writer import Writer

logger = logging.getLogger(__name__)

# Reports cannot be watched, so running pods are polled.
_BUSY_POLL_SECONDS = 1
_POLL_SECONDS = 5
_RESYNC_SECONDS = 30


class Reconciler:
    def __init__(
        self,
        api: Api,
        observer: Observer,
        reports: Reports,
        installation: Installation,
        namespace_defaults: NamespaceDefaults,
        waves: Waves,
    ) -> None:
        self.observer = observer
        self._writer = Writer(api, observer)
        self._reports = reports
        self._installation = installation
        self._namespace_defaults = namespace_defaults
        self._waves = waves
        self._generation: int | None = None
        self._memory_kills: set[str] | None = None
        self._written_at = -math.inf
        self._rate = RateMeter()
        self._autoscaler = Autoscaler()
        self._uid: str | None = None
        self._claim_refusal: tuple[int, float, Problem | None] = (0, 0, None)
        """The generation that was refused, when to try again, and why."""

    async def reconcile(self) -> float | None:
        """Returns the seconds after which to look again, or None when the app is gone."""
        observed = await self.observer.observe()
        if observed is None:
            return None
        now = datetime.now(UTC)
        if self._uid != (uid := observed.resource["metadata"]["uid"]):
            # An app that was deleted and created again between two looks starts afresh.
            self._uid, self._autoscaler, self._generation = uid, Autoscaler(), None
        is_edited, self._generation = self._generation != observed.generation, observed.generation
        is_edited &= observed.status.observed_generation != observed.generation
        of_namespace = await self._namespace_defaults.of(observed.key.namespace, afresh=is_edited)
        course = steer(observed, self._installation.defaults, of_namespace, self._waves, now)
        self._waves.seen(observed.key)
        try:
            return await (self._clean_up if observed.deleting else self._converge)(observed, course, now)
        except ApiError as error:
            if not error.is_race:
                raise
            logger.info("%s: looking again: %s", observed.key, error)
            return _BUSY_POLL_SECONDS

    async def _converge(self, observed: Observed, course: Course, now: datetime) -> float:
        reviewed = review(self._autoscaler, observed, course, now)
        observed = await self._keep(observed, course, reviewed.decision)
        outcome = await self._carry_out(
            observed, course, plan(observed, course, now, self._installation.peers), now
        )
        await asyncio.gather(*map(self._reports.announce_successor, outcome.awaiting_successor))
        claim_refusal = None if outcome.refusal else await self._grow_claims(observed)
        status = status_for(observed, course, outcome, reviewed, now, claim_refusal)
        rate = self._rate.measure(observed.instances, time.monotonic(), observed.status.rate)
        await self._write_status(observed, status.model_copy(update={"rate": rate}))
        await self._tell_of_memory_kills(observed)
        metrics.record_app(observed, outcome.size, status, reviewed.hot_partitions)
        delay = _next_look(observed, status)
        return delay if reviewed.due_in is None else min(delay, max(reviewed.due_in, _BUSY_POLL_SECONDS))

    async def _keep(self, observed: Observed, course: Course, decision: Decision | None) -> Observed:
        """A decision is stored before it is carried out, so that a restart in between cannot reverse it."""
        before = observed.status
        status = before.model_copy(
            update={"autoscale": decision or before.autoscale, "rollouts": course.rollouts or None}
        )
        if status == before:
            return observed
        await self._writer.put_status(observed, status)
        if decision and decision != before.autoscale:
            metrics.DECISIONS.labels(*observed.key, decision.reason).inc()
            await self._writer.record(observed, Event(decision.reason, decision.message))
        if course.rollouts:
            await self._writer.record(observed, rollout_event(before.rollout, course))
        return observed.with_status(status)

    async def _carry_out(self, observed: Observed, course: Course, planned: Plan, now: datetime) -> Plan:
        """Returns the plan that took effect."""
        for action in planned.actions:
            try:
                await self._writer.carry_out(observed, action)
            except ApiError as error:
                if not (isinstance(action, Apply) and error.is_refusal):
                    raise
                if planned.refusal:
                    logger.warning("%s: the StatefulSet cannot be resized: %s", observed.key, error)
                    return replace(planned, surge=observed.surge, awaiting_successor=())
                refusal = Problem("ChildRefused", f"The API server refused the {action.kind.name}: {error}")
                return await self._carry_out(observed, course, hold(observed, course, refusal, now), now)
        return planned

    async def _tell_of_memory_kills(self, observed: Observed) -> None:
        """Those that are there at the first look were an earlier operator's to tell of."""
        kills = memory_kills(observed)
        known, self._memory_kills = self._memory_kills, set(kills)
        for kill in () if known is None else kills.keys() - known:
            metrics.MEMORY_KILLS.labels(*observed.key).inc()
            await self._writer.record(observed, Event("OOMKilled", kills[kill], warning=True))

    async def _grow_claims(self, observed: Observed) -> Problem | None:
        """A refusal holds up nothing else, since the size cannot be lowered again."""
        if not (actions := grow_claims(observed)):
            return None
        generation, retry_at, refusal = self._claim_refusal
        if generation == observed.generation and time.monotonic() < retry_at:
            return refusal
        try:
            for action in actions:
                await self._writer.carry_out(observed, action)
        except ApiError as error:
            if not error.is_refusal:
                raise
            problem = Problem("GrowthRefused", f"The API server refused to grow a claim: {error}")
            self._claim_refusal = (observed.generation, time.monotonic() + _RESYNC_SECONDS, problem)
            if problem != refusal:
                await self._writer.record(observed, Event(problem.reason, problem.message, warning=True))
            return problem
        return None

    async def _clean_up(self, observed: Observed, course: Course, now: datetime) -> float:
        self._waves.forget(observed.key)
        deletion = plan_deletion(observed, course.target, now)
        try:
            for action in deletion.actions:
                await self._writer.carry_out(observed, action)
        except ApiError as error:
            if error.is_namespace_terminating:
                kept = Event(
                    "TopicsKept", "No Job can run in a namespace that is being deleted", warning=True
                )
                deletion = release(observed, kept)
                for action in deletion.actions:
                    await self._writer.carry_out(observed, action)
            elif error.is_refusal:
                deletion = Deletion([], failure(str(error)))
            else:
                raise
        if deletion.state is not None:
            await self._write_status(observed, deleting_status(observed, deletion.state, now))
        return _BUSY_POLL_SECONDS if deletion.actions else _POLL_SECONDS

    async def _write_status(self, observed: Observed, status: Status) -> None:
        previous = observed.status
        if not is_news(previous, status, time.monotonic() - self._written_at):
            return
        await self._writer.put_status(observed, status)
        self._written_at = time.monotonic()
        await self._writer.record(observed, event_for(previous, status))
        await self._writer.record(observed, limit_event_for(previous, status))


def is_news(previous: Status, status: Status, seconds_since_write: float) -> bool:
    # A write wakes the reconciler, which would find a new lag and write again without end.
    if seconds_since_write < _POLL_SECONDS:
        return status.without_gauges() != previous.without_gauges()
    has_changed = status.model_copy(update={"rate": previous.rate}) != previous
    return has_changed or is_worth_a_write(previous.rate, status.rate, seconds_since_write)


def _next_look(observed: Observed, status: Status) -> float:
    ready = status.condition("Ready")
    in_progress = (ready is not None and ready.reason in IN_PROGRESS) or observed.is_trying
    in_progress |= status.resize is not None and status.resize.stage in ("Following", "Switching")
    if running := [instance for instance in observed.instances if instance.running]:
        handing_over = any(each.terminating or each.draining_since for each in running)
        return _BUSY_POLL_SECONDS if in_progress or handing_over else _POLL_SECONDS
    return _POLL_SECONDS if in_progress else _RESYNC_SECONDS
