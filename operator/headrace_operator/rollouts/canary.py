"""Judges a rollout by the pods that have its revision.

    Canary ──> Progressing ──> Complete
       └────────────┴────────> Reverted, or Paused

A first revision, and a return to the last good one, begin at Progressing and are not judged.
"""

from datetime import datetime, timedelta

from headrace.model.durations import format_duration
from headrace.model.rollout import Rollout
from headrace_operator.observed import Instance, Observed
from headrace_operator.plan.faults import fault_of, find_fault
from headrace_operator.plan.totals import add_up
from headrace_operator.rollouts import errors
from headrace_operator.status import Attempt

NEEDS_AN_EDIT = frozenset(
    {
        "InvalidSpec",
        "InvalidTopology",
        "IncompatibleChange",
        "TopicMismatch",
        "InvalidKafkaSettings",
        "RecordFailed",
        "StateUnreadable",
        "StateVersion",
        "UpgradeFailed",
    }
)
"""Any other fault may pass, as when an image is pushed or a Secret is made a moment later."""
_CRASHES = frozenset({"ThreadCrashed", "ThreadHung", "OutOfMemory", "InstanceKilled", "ContainerFailed"})
# Only the second crash names its record.
_CRASHES_TO_FAIL = 2


def is_overdue(observed: Observed, settings: Rollout, now: datetime) -> bool:
    return observed.progress_at is not None and now - observed.progress_at > timedelta(
        seconds=settings.deadline_s
    )


def advance(
    attempt: Attempt, good: Attempt | None, observed: Observed, settings: Rollout, now: datetime
) -> Attempt:
    """For a rollout that is under way, in an app that should have pods."""
    new = [each for each in observed.instances if each.revision == attempt.revision and not each.terminating]
    if attempt.state == "Canary":
        attempt = _soak(attempt, new, now)
    since = attempt.soaking_since
    has_soaked = since is not None and now - since >= timedelta(seconds=settings.soak_s)
    # A canary that does not answer may be failing every record.
    has_soaked &= any(each.works for each in new)
    if good is not None and good.revision != attempt.revision:
        old = [each for each in observed.instances if each.revision == good.revision]
        if any(map(_has_stopped_at_a_record, old)):
            # Its past then says nothing of the input that waits, and the edit may be meant to get past that.
            attempt = attempt.but(baseline=None)
        outcomes = errors.added(each.outcomes for each in new)
        if outcomes:
            attempt = attempt.but(before_canary=(attempt.before_canary or {}) | observed.before_canary)
        excess = errors.worst_excess(
            outcomes, attempt.baseline or {}, observed.concurrent_outcomes, settings.max_error_percent
        )
        # Once the last old pod has stopped, bad input could not be told from a bad revision.
        can_tell = attempt.state == "Canary" or any(each.works for each in old)
        if excess and can_tell and excess.evidence > (errors.ENOUGH if has_soaked else errors.CLEAR):
            why = f"{excess}, and rollout.maxErrorPercent is {settings.max_error_percent:g}"
            return _failed(attempt, good, why, settings).but(fails_records=True)
        if fault := _lasting_fault(new, observed):
            return _failed(attempt, good, fault, settings)
        if not has_soaked and is_overdue(observed, settings, now):
            return _failed(attempt, good, _standstill(observed, settings, now), settings)
    if has_soaked:
        attempt = attempt.but(state="Progressing", soaking_since=None)
    is_whole = len(new) == len(observed.instances) >= observed.replicas and all(each.ready for each in new)
    if attempt.state == "Progressing" and is_whole and add_up(new).all_running:
        return attempt.but(state="Complete", baseline=None, before_canary=None)
    return attempt


def _soak(attempt: Attempt, new: list[Instance], now: datetime) -> Attempt:
    """A pod is unready for a moment whenever it takes a slot, which is no reason to start again."""
    if any(fault_of(each) for each in new) or not any(each.running for each in new):
        return attempt.but(soaking_since=None)
    if attempt.soaking_since is None and any(each.ready and each.works for each in new):
        return attempt.but(soaking_since=now.replace(microsecond=0))
    return attempt


def _has_stopped_at_a_record(instance: Instance) -> bool:
    return any(each.problem and each.problem.reason == "RecordFailed" for each in instance.threads)


def _lasting_fault(new: list[Instance], observed: Observed) -> str | None:
    """One that old pods have too is not the revision's."""
    others = (fault_of(each) for each in observed.instances if each not in new and not each.is_halted)
    shared = {fault.reason for fault in others if fault}
    for instance in new:
        if (fault := fault_of(instance)) is None or fault.reason in shared:
            continue
        crashes = instance.container_status.get("restartCount", 0) + (
            instance.report.restarts if instance.report else 0
        )
        if fault.reason in NEEDS_AN_EDIT or (fault.reason in _CRASHES and crashes >= _CRASHES_TO_FAIL):
            return f"{fault.reason} in {instance.name}: {fault.message}"
    return None


def _standstill(observed: Observed, settings: Rollout, now: datetime) -> str:
    fault = find_fault(observed, now)
    cause = f"{fault.reason}: {fault.message}" if fault else "its pods did not get ready and run their tasks"
    deadline = format_duration(round(settings.deadline_s * 1000))
    return f"no progress in the progressDeadline of {deadline}: {cause}"


def _failed(attempt: Attempt, good: Attempt, why: str, settings: Rollout) -> Attempt:
    state = "Paused" if good.no_return or settings.on_failure == "pause" else "Reverted"
    message = " ".join(why.split())[:600].rstrip(".")
    return attempt.but(state=state, message=message, soaking_since=None, before_canary=None)
