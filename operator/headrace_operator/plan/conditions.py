"""Works out a StreamApp's status, and the Event that a change of it deserves."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from headrace.model.app import StreamApp
from headrace.model.report import Problem
from headrace_operator.autoscale.review import Review
from headrace_operator.kinds import APP_LABEL
from headrace_operator.observed import Instance, Observed
from headrace_operator.plan.actions import Event
from headrace_operator.plan.claims import unfinished_growth
from headrace_operator.plan.faults import fault_of, find_fault
from headrace_operator.plan.planner import Plan
from headrace_operator.plan.resizing import describe, resize_of
from headrace_operator.plan.standbys import count_standbys
from headrace_operator.plan.surge import WAIT_FOR_ROOM
from headrace_operator.plan.topology_change import state_layouts
from headrace_operator.plan.totals import Totals, add_up
from headrace_operator.rollouts.canary import NEEDS_AN_EDIT, is_overdue
from headrace_operator.rollouts.course import Course
from headrace_operator.status import Condition, Resize, Standbys, Status, Summary

IN_PROGRESS = frozenset(
    {
        "Starting",
        "RollingOut",
        "ScalingIn",
        "ChangingThreads",
        "Restoring",
        "Rebalancing",
        "HandingOver",
        "Switching",
        "Deleting",
    }
)
AT_REST = frozenset({"Running", "Resizing", "Suspended", "ScaledToZero", "Sleeping"})
_MAX_MESSAGE_LENGTH = 1000


class _Verdict(NamedTuple):
    holds: bool
    reason: str
    message: str


def status_for(
    observed: Observed,
    course: Course,
    plan: Plan,
    review: Review,
    now: datetime,
    claim_refusal: Problem | None = None,
) -> Status:
    totals = add_up(observed.instances)
    previous, resize = observed.status, resize_of(observed.instances)
    verdict = _failed(plan.refusal or course.failure or _fault(observed, plan, now)) or _progress(
        observed, course, plan, totals
    )
    verdict = _with_resize(verdict, resize) if resize else verdict
    verdicts = {
        "Accepted": _failed(plan.refusal) or _Verdict(True, "Applied", "The spec is valid and applied"),
        "Available": _available(totals),
        "Ready": verdict,
        **(_scaling(review) if review.decision else {}),
    }
    if observed.claims:
        sized = _Verdict(True, "Sized", "Every claim has the size that spec.storage asks for")
        verdicts["StorageSized"] = _failed(claim_refusal or unfinished_growth(observed)) or sized
    app, standbys = observed.app, None
    if hands_over := any(each.hands_over for each in observed.instances):
        verdicts["TasksSettled"] = _settled(totals)
    if each_task := observed.resource["spec"].get("standbys"):
        standbys = count_standbys(observed.instances, each_task)
        verdicts["StandbysWarm"] = _standbys_warm(standbys, each_task, plan.size.instances, totals)
    phase = _phase(observed, course, plan, verdict, now)
    # Flux and kpt go by these two, which by their convention are absent while they do not hold.
    if name := {"Progressing": "Reconciling", "Failed": "Stalled"}.get(phase):
        verdicts[name] = verdict._replace(holds=True)
    if resize:
        verdicts["Resizing"] = _Verdict(
            True, "Blocked" if resize.blocked else resize.stage, describe(resize).message
        )
    if course.pending:
        verdicts["DefaultsPending"] = _Verdict(True, course.pending.reason, course.pending.message)
    # An added pod counts only in another's place, or a HorizontalPodAutoscaler would take it for growth.
    most = plan.surge.ordinal if plan.surge else len(observed.instances)
    ready = min(most, sum(each.ready and each.draining_since is None for each in observed.instances))
    own = [each for each in observed.instances if not plan.surge or each.ordinal != plan.surge.ordinal]
    return Status(
        observed_generation=observed.generation,
        phase=phase,
        conditions=[
            _condition(name, each, previous.condition(name), observed.generation, now)
            for name, each in verdicts.items()
        ],
        application_id=app.application_id if isinstance(app, StreamApp) else previous.application_id,
        revision=plan.revision,
        rollouts=course.rollouts or None,
        selector=f"{APP_LABEL}={observed.key.name}",
        instances=max(len(own), min(most, len(observed.instances))),
        ready_instances=ready,
        updated_instances=sum(each.revision == plan.revision for each in own),
        surge_pod=_surge_pod(observed, plan),
        threads=totals.threads,
        tasks=totals.tasks,
        running_tasks=totals.running_tasks,
        parked_tasks=totals.parked_tasks if hands_over else None,
        moving_slots=totals.moving_slots if hands_over else None,
        resize=resize,
        standbys=standbys,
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
        phase="Progressing" if state.reason in IN_PROGRESS else "Failed",
        conditions=[ready],
        rollouts=observed.status.rollouts,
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


def _phase(
    observed: Observed, course: Course, plan: Plan, ready: _Verdict, now: datetime
) -> Literal["Progressing", "Healthy", "Suspended", "Failed"]:
    if ready.reason in AT_REST:
        return "Healthy" if ready.holds else "Suspended"
    if ready.reason in IN_PROGRESS:
        return "Progressing"
    if plan.refusal or not course.rollouts[-1].is_under_way:
        return "Failed"
    # A deployment tool should wait: an old pod's fault may be what the edit mends, and a new one's may pass.
    faults = (fault_of(each) for each in observed.instances if each.revision == plan.revision)
    needs_an_edit = any(fault and fault.reason in NEEDS_AN_EDIT for fault in faults)
    is_late = observed.is_rolling and is_overdue(observed, course.settings, now)
    return "Failed" if needs_an_edit or is_late else "Progressing"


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


def _with_resize(ready: _Verdict, resize: Resize) -> _Verdict:
    """The app is ready meanwhile, or a deployment tool would give up on a move that takes hours."""
    state = describe(resize)
    if ready.reason == "Running":
        return _Verdict(not resize.blocked, state.reason, state.message)
    if resize.stage == "Switching" and ready.reason in ("Restoring", "Rebalancing", "Starting"):
        return _Verdict(False, "Switching", state.message)
    return ready


def _settled(totals: Totals) -> _Verdict:
    if totals.parked_tasks:
        return _Verdict(False, "Parked", f"{totals.parked_tasks} tasks have failed, and will be tried again")
    if totals.moving_slots:
        return _Verdict(False, "Moving", f"{totals.moving_slots} slots are on their way to a new owner")
    if not totals.all_running:
        return _available(totals)
    return _Verdict(True, "Settled", "No task is parked or on the move")


def _standbys_warm(standbys: Standbys, each_task: int, instances: int, totals: Totals) -> _Verdict:
    if instances <= each_task:
        needs = f"spec.standbys of {each_task} needs {each_task + 1} instances"
        return _Verdict(False, "TooFewInstances", f"{needs}, and the app has {instances}")
    if standbys.warm < standbys.wanted:
        return _Verdict(False, "Warming", f"{standbys.warm} of {standbys.wanted} standbys are warm")
    if not totals.all_running:
        return _available(totals)
    return _Verdict(True, "Warm", f"All {standbys.wanted} standbys are warm")


def _surge_pod(observed: Observed, plan: Plan) -> str | None:
    surge = plan.surge
    if surge and (surge.stage == "wanted" or observed.instance(surge.ordinal)):
        return observed.pod_name(surge.ordinal)
    return None


def _fault(observed: Observed, plan: Plan, now: datetime) -> Problem | None:
    fault, surge = find_fault(observed, now), plan.surge
    if fault is None or surge is None or surge.stage != "wanted":
        return fault
    note = f"Pod {observed.pod_name(surge.ordinal)} is added to stand in for pods that are replaced"
    added = observed.instance(surge.ordinal)
    if observed.over_quota or (added and added.unschedulable_since):
        note += (
            f". With no room for it in {WAIT_FOR_ROOM.seconds // 60} minutes, they are replaced without it"
        )
    return Problem(fault.reason, f"{fault.message.rstrip('.')}. {note}")


def _rolling(observed: Observed, course: Course, plan: Plan, stale: list[Instance]) -> str:
    if since := course.rollouts[-1].soaking_since:
        canaries = [each for each in observed.instances if each.revision == plan.revision]
        until = since + timedelta(seconds=course.settings.soak_s)
        return f"Revision {plan.revision} soaks in {_names(canaries)} until {until:%H:%M:%S} UTC"
    message = f"Not yet on revision {plan.revision}: {_names(stale)}"
    if draining := [each for each in stale if each.draining_since]:
        return f"{message}. Draining {_names(draining)}"
    if plan.surge and plan.surge.stage == "wanted":
        added = observed.instance(plan.surge.ordinal)
        if added is None or not added.ready:
            return f"{message}. Waiting for the added pod {_surge_pod(observed, plan)} to be ready"
    return message


def _progress(observed: Observed, course: Course, plan: Plan, totals: Totals) -> _Verdict:
    instances, size = observed.instances, plan.size
    added = _surge_pod(observed, plan)
    if surplus := [each for each in instances if each.ordinal >= size.instances and each.name != added]:
        return _Verdict(False, "ScalingIn", f"Stopping {_names(surplus)}")
    if size.instances == 0:
        if observed.resource["spec"].get("suspend"):
            return _Verdict(False, "Suspended", "Every pod has stopped, as spec.suspend asks")
        if (decision := observed.status.autoscale) and decision.instances == 0:
            return _Verdict(True, "Sleeping", decision.message)
        return _Verdict(False, "ScaledToZero", "No instance is wanted")
    stale, rollout = [each for each in instances if each.revision != plan.revision], course.rollouts[-1]
    if stale or rollout.soaking_since:
        return _Verdict(False, "RollingOut", _rolling(observed, course, plan, stale))
    if plan.surge and added:
        doing = "stands in for pods that are replaced" if plan.surge.stage == "wanted" else "is being removed"
        return _Verdict(False, "HandingOver", f"The added pod {added} {doing}")
    if totals.restoring_tasks:
        left = f"{totals.restore_remaining} records to go"
        return _Verdict(False, "Restoring", f"{totals.restoring_tasks} tasks are restoring, with {left}")
    if (ready := sum(each.ready for each in instances)) < size.instances:
        if totals.warming_tasks:
            warming = f"{totals.warming_tasks} tasks move once their stores have been copied"
            return _Verdict(False, "Restoring", warming)
        return _Verdict(False, "Starting", f"{ready} of {size.instances} instances are ready")
    if changing := [each for each in instances if not _runs_threads(each, size.threads)]:
        return _Verdict(False, "ChangingThreads", f"Not yet at {size.threads} threads: {_names(changing)}")
    if not totals.all_running:
        return _Verdict(False, "Rebalancing", _available(totals).message)
    if rollout.is_under_way:
        return _Verdict(False, "RollingOut", f"Revision {plan.revision} has yet to run on every pod")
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
