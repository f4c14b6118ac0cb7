"""Observes, plans and applies for one app. The only writer of its status."""

import logging
import time
from datetime import UTC, datetime

from headrace._spec.report import Problem
from headrace_operator import metrics
from headrace_operator.api import Api, ApiError
from headrace_operator.autoscale.autoscaler import Autoscaler
from headrace_operator.autoscale.review import review
from headrace_operator.kinds import EVENT, FIELD_MANAGER, STREAM_APP, Json
from headrace_operator.observed import Observed
from headrace_operator.observer import Observer
from headrace_operator.plan.actions import Action, Apply, Delete, Event, Patch
from headrace_operator.plan.conditions import IN_PROGRESS, event_for, limit_event_for, status_for
from headrace_operator.plan.planner import Plan, hold, plan
from headrace_operator.plan.pod_spec import AppDefaults
from headrace_operator.status import Decision, Status

logger = logging.getLogger(__name__)

# Reports cannot be watched, so running pods are polled.
_BUSY_POLL_SECONDS = 1
_POLL_SECONDS = 5
_RESYNC_SECONDS = 30


class Reconciler:
    def __init__(self, api: Api, observer: Observer, defaults: AppDefaults) -> None:
        self.observer = observer
        self._api = api
        self._defaults = defaults
        self._lag_due_at = 0.0
        self._autoscaler = Autoscaler()
        self._uid: str | None = None

    async def reconcile(self) -> float | None:
        """Returns the seconds after which to look again, or None when the app is gone."""
        observed = await self.observer.observe()
        if observed is None:
            return None
        now = datetime.now(UTC)
        if self._uid != (uid := observed.resource["metadata"]["uid"]):
            # An app that was deleted and created again between two looks starts afresh.
            self._uid, self._autoscaler = uid, Autoscaler()
        reviewed = review(self._autoscaler, observed, self._defaults, now)
        try:
            observed = await self._keep(observed, reviewed.decision)
            outcome = await self._carry_out(observed, plan(observed, self._defaults, now), now)
            status = status_for(observed, outcome, reviewed, now)
            await self._write_status(observed, status)
        except ApiError as error:
            if not error.is_race:
                raise
            logger.info("%s: looking again: %s", observed.key, error)
            return _BUSY_POLL_SECONDS
        metrics.record_app(observed, outcome.size, status, reviewed.hot_partitions)
        delay = _next_look(observed, status)
        return delay if reviewed.due_in is None else min(delay, max(reviewed.due_in, _BUSY_POLL_SECONDS))

    async def _keep(self, observed: Observed, decision: Decision | None) -> Observed:
        """A decision is stored before it is carried out, so that a restart in between cannot reverse it."""
        if decision is None or decision == observed.status.autoscale:
            return observed
        status = observed.status.model_copy(update={"autoscale": decision})
        await self._put_status(observed, status)
        metrics.DECISIONS.labels(*observed.key, decision.reason).inc()
        await self._record(observed, Event(decision.reason, decision.message))
        return observed.with_status(status)

    async def _carry_out(self, observed: Observed, planned: Plan, now: datetime) -> Plan:
        """Returns the plan that took effect."""
        for action in planned.actions:
            try:
                await self._write(observed.key.namespace, action)
            except ApiError as error:
                if not (isinstance(action, Apply) and error.is_refusal):
                    raise
                refusal = Problem("ChildRefused", f"The API server refused the {action.kind.name}: {error}")
                return await self._carry_out(observed, hold(observed, refusal, now), now)
            finally:
                self.observer.invalidate(action.kind)
            await self._record(observed, action.event)
        return planned

    async def _write(self, namespace: str, action: Action) -> None:
        match action:
            case Apply(kind, body):
                await self._api.apply(kind, body)
            case Patch(kind, name, metadata):
                await self._api.patch(kind, namespace, name, {"metadata": metadata})
            case Delete(kind, name, uid):
                await self._api.delete(kind, namespace, name, uid)

    async def _write_status(self, observed: Observed, status: Status) -> None:
        previous = observed.status
        # A write wakes this reconciler, which would find a new lag and write again without end.
        lag_can_wait = time.monotonic() < self._lag_due_at
        old_lag = {"lag": previous.lag, "seconds_behind": previous.seconds_behind}
        if status == previous or (lag_can_wait and status.model_copy(update=old_lag) == previous):
            return
        await self._put_status(observed, status)
        self._lag_due_at = time.monotonic() + _POLL_SECONDS
        await self._record(observed, event_for(previous, status))
        await self._record(observed, limit_event_for(previous, status))

    async def _put_status(self, observed: Observed, status: Status) -> None:
        body = {
            "apiVersion": STREAM_APP.api_version,
            "kind": STREAM_APP.name,
            "metadata": _identity(observed),
            "status": status.as_json(),
        }
        try:
            await self._api.apply(STREAM_APP, body, "/status")
        finally:
            self.observer.invalidate(STREAM_APP)

    async def _record(self, observed: Observed, event: Event | None) -> None:
        if event is None:
            return
        level = logging.WARNING if event.warning else logging.INFO
        logger.log(level, "%s: %s: %s", observed.key, event.reason, event.message)
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        name = f"{observed.key.name}.{time.time_ns():x}"
        subject = {"apiVersion": STREAM_APP.api_version, "kind": STREAM_APP.name, **_identity(observed)}
        body = {
            "metadata": {"namespace": observed.key.namespace, "name": name},
            "involvedObject": subject,
            "type": "Warning" if event.warning else "Normal",
            "reason": event.reason,
            "message": event.message,
            "source": {"component": FIELD_MANAGER},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            await self._api.create(EVENT, body)
        except ApiError as error:
            logger.warning("%s: the Event was not recorded: %s", observed.key, error)


def _identity(observed: Observed) -> Json:
    return {field: observed.resource["metadata"][field] for field in ("namespace", "name", "uid")}


def _next_look(observed: Observed, status: Status) -> float:
    ready = status.condition("Ready")
    in_progress = ready is not None and ready.reason in IN_PROGRESS
    if any(instance.running for instance in observed.instances):
        return _BUSY_POLL_SECONDS if in_progress else _POLL_SECONDS
    return _POLL_SECONDS if in_progress else _RESYNC_SECONDS
