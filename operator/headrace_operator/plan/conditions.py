"""Works out a StreamApp's status, and the Event that a change of it deserves."""

from datetime import datetime
from typing import NamedTuple

from headrace.model.app import StreamApp
from headrace.model.report import Problem
from headrace_operator.autoscale.review import Review
from headrace_operator.kinds import APP_LABEL
from headrace_operator.observed import Instance, Observed
from headrace_operator.plan.actions import Event
from headrace_operator.plan.claims import unfinished_growth
from headrace_operator.plan.faults import find_fault
from headrace_operator.plan.planner import Plan
from headrace_operator.plan.topology_change import state_layouts
from headrace_operator.plan.totals import Totals, add_up
from headrace_operator.status import Condition, Status, Summary

IN_PROGRESS = frozenset(
    {"Starting", "RollingOut", "ScalingIn", "ChangingThreads", "Restoring", "Rebalancing", "Deleting"}
)
AT_REST = frozenset({"Running", "Suspended", "ScaledToZero", "Sleeping"})
_MAX_MESSAGE_LENGTH = 1000


class _Verdict(NamedTuple):
    holds: bool
    reason: str
    message: str


def status_for(
    observed: Observed, plan: Plan, review: Review, now: datetime, claim_refusal: Problem | None = None
) -> Status:
    totals = add_up(observed.instances)
    previous = observed.status
    verdicts = {
        "Accepted": _failed(plan.refusal) or _Verdict(True, "Applied", "The spec is valid and applied"),
        "Available": _available(totals),
        "Ready": _failed(plan.refusal or find_fault(observed, now)) or _progress(observed, plan, totals),
        **(_scaling(review) if review.decision else {}),
    }
    if observed.claims:
        sized = _Verdict(True, "Sized", "Every claim has the size that spec.storage asks for")
        verdicts["StorageSized"] = _failed(claim_refusal or unfinished_growth(observed)) or sized
    ready = sum(each.ready and each.draining_since is None for each in observed.instances)
    app = observed.app
    return Status(
        observed_generation=observed.generation,
        conditions=[
            _condition(name, verdict, previous.condition(name), observed.generation, now)
            for name, verdict in verdicts.items()
        ],
        application_id=app.application_id if isinstance(app, StreamApp) else previous.application_id,
        revision=plan.revision,
        selector=f"{APP_LABEL}={observed.key.name}",
        instances=len(observed.instances),
        ready_instances=ready,
        updated_instances=sum(each.revision == plan.revision for each in observed.instances),
        threads=totals.threads,
        tasks=totals.tasks,
        running_tasks=totals.running_tasks,
        lag=totals.lag,
        seconds_behind=totals.seconds_behind,
        autoscale=review.decision,
        state_layouts=state_layouts(observed) or None,
        summary=Summary(
            instances=f"{ready}/{plan.size.instances}",
            tasks=None if totals.tasks is None else f"{totals.running_tasks}/{totals.tasks}",
        ),
    )


def deleting_status(observed: Observed, state: Problem, now: datetime) -> Status:
    verdict = _Verdict(False, state.reason, state.message)
    ready = _condition("Ready", verdict, observed.status.condition("Ready"), observed.generation, now)
    return Status(
        observed_generation=observed.generation,
        conditions=[ready],
        application_id=observed.status.application_id,
        instances=len(observed.instances),
    )


def event_for(previous: Status, status: Status) -> Event | None:
    """Faults and arrivals get an Event. The steps between them have their own."""
    before, after = previous.condition("Ready"), status.condition("Ready")
    if after is None or after.reason in IN_PROGRESS:
        return None
    if before and (before.reason, before.observed_generation) == (after.reason, after.observed_generation):
        return None
    return Event(after.reason, after.message, warning=after.reason not in AT_REST)


def limit_event_for(previous: Status, status: Status) -> Event | None:
    before, after = previous.condition("ScalingLimited"), status.condition("ScalingLimited")
    if after is None or after.status == "False" or (before and before.reason == after.reason):
        return None
    return Event(after.reason, after.message, warning=True)


def _scaling(review: Review) -> dict[str, _Verdict]:
    limit = review.limit
    return {
        "ScalingActive": _failed(review.hold) or _Verdict(True, "Measuring", "The load is being measured"),
        "ScalingLimited": (
            _Verdict(True, limit.reason, limit.message)
            if limit
            else _Verdict(False, "NotLimited", "Nothing keeps the app from the size that it needs")
        ),
    }


def _failed(problem: Problem | None) -> _Verdict | None:
    return _Verdict(False, problem.reason, problem.message) if problem else None


def _available(totals: Totals) -> _Verdict:
    if totals.all_running:
        return _Verdict(True, "TasksRunning", f"All {totals.tasks} tasks are running")
    if totals.tasks is None:
        return _Verdict(False, "TasksNotRunning", "No task is running")
    return _Verdict(False, "TasksNotRunning", f"{totals.running_tasks} of {totals.tasks} tasks are running")


def _progress(observed: Observed, plan: Plan, totals: Totals) -> _Verdict:
    instances, size = observed.instances, plan.size
    if surplus := [each for each in instances if each.ordinal >= size.instances]:
        return _Verdict(False, "ScalingIn", f"Stopping {_names(surplus)}")
    if size.instances == 0:
        if observed.resource["spec"].get("suspend"):
            return _Verdict(False, "Suspended", "Every pod has stopped, as spec.suspend asks")
        if (decision := observed.status.autoscale) and decision.instances == 0:
            return _Verdict(True, "Sleeping", decision.message)
        return _Verdict(False, "ScaledToZero", "No instance is wanted")
    if stale := [each for each in instances if each.revision != plan.revision]:
        return _Verdict(False, "RollingOut", f"Not yet on revision {plan.revision}: {_names(stale)}")
    if totals.restoring_tasks:
        left = f"{totals.restore_remaining} records to go"
        return _Verdict(False, "Restoring", f"{totals.restoring_tasks} tasks are restoring, with {left}")
    if (ready := sum(each.ready for each in instances)) < size.instances:
        return _Verdict(False, "Starting", f"{ready} of {size.instances} instances are ready")
    if changing := [each for each in instances if not _runs_threads(each, size.threads)]:
        return _Verdict(False, "ChangingThreads", f"Not yet at {size.threads} threads: {_names(changing)}")
    if not totals.all_running:
        return _Verdict(False, "Rebalancing", _available(totals).message)
    return _Verdict(True, "Running", f"All {totals.tasks} tasks are running on revision {plan.revision}")


def _runs_threads(instance: Instance, threads: int) -> bool:
    report = instance.report
    if report is None or instance.threads_annotation != str(threads):
        return False
    return report.wanted_threads == len(report.threads) == threads


def _names(instances: list[Instance]) -> str:
    more = f" and {len(instances) - 3} more" if len(instances) > 3 else ""
    return ", ".join(each.name for each in instances[:3]) + more


def _condition(
    name: str, verdict: _Verdict, previous: Condition | None, generation: int, now: datetime
) -> Condition:
    unchanged = previous is not None and previous.status == str(verdict.holds)
    return Condition(
        type=name,
        status="True" if verdict.holds else "False",
        reason=verdict.reason,
        # kubectl get shows only the first line.
        message=" ".join(verdict.message.split())[:_MAX_MESSAGE_LENGTH],
        observed_generation=generation,
        last_transition_time=(
            previous.last_transition_time if previous and unchanged else now.replace(microsecond=0)
        ),
    )
