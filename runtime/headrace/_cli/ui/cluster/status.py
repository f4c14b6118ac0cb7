"""A StreamApp's status and Events, in words."""

import re
from collections.abc import Iterator

from headrace._cli.ui.cluster import resources
from headrace._cli.ui.cluster.resources import App, Event, Rollout
from headrace._cli.ui.views import AppRow, Condition, Health, Level, Mark
from headrace.model.durations import parse_duration

_HEALTH: dict[str | None, Health] = {"Failed": "failed", "Healthy": "healthy", "Suspended": "resting"}
_UNDER_WAY = {
    *("Starting", "RollingOut", "ScalingIn", "ChangingThreads", "Restoring", "Rebalancing", "HandingOver"),
    *("Switching", "Deleting"),
}
"""Any other reason is a fault, though in a rollout the phase stays Progressing in case it passes."""
_Words = tuple[str, Level]
_CONDITIONS: dict[str, tuple[_Words, _Words]] = {
    "Ready": (("Ready", "ok"), ("Not ready", "warning")),
    "Accepted": (("The spec is accepted", "ok"), ("The spec is refused", "error")),
    "Available": (("Available", "ok"), ("Not available", "warning")),
    "ScalingActive": (("Autoscaling is active", "ok"), ("Autoscaling holds", "info")),
    "ScalingLimited": (("It cannot grow as it needs to", "warning"), ("It is free to grow", "ok")),
    "StorageSized": (("Volumes have their size", "ok"), ("Volumes are too small", "warning")),
    "StandbysWarm": (("Standbys are warm", "ok"), ("Standbys are not warm", "warning")),
    "TasksSettled": (("Tasks are settled", "ok"), ("Tasks are not settled", "info")),
    "DefaultsPending": (("New defaults are waiting", "info"), ("It has the defaults", "ok")),
}
"""When each holds, and when it does not."""
_REPEATS_READY = ("Reconciling", "Stalled")
_WORST_FIRST = ("error", "warning", "info", "ok")
_DECISIONS = {
    *("AutoscalingStarted", "ScaledUp", "ScaledDown", "BoundsChanged", "GrowthUndone", "CeilingLifted"),
    *("FellAsleep", "Looking", "Woke"),
}
_BY_HAND = ("Scaled", "ThreadsChanged")
_CAUSES = {
    "InstallationDefaults": "The installation's defaults changed.",
    "NamespaceDefaults": "The namespace's defaults changed.",
}
_OUTCOMES = {
    "Canary": "It is on trial in one pod.",
    "Progressing": "It is going to every pod.",
    "Complete": "It reached every pod.",
    "Reverted": "It failed, and the app went back.",
    "Paused": "It failed, and is paused.",
    "Superseded": "Another began before it was done.",
}
_MARKS_OF_A_KIND = 20


def row_of(app: App) -> AppRow:
    status = app.status
    ready = next((each for each in status.conditions if each.type == "Ready"), None)
    health = _HEALTH.get(status.phase, "progressing")
    reason, message = (ready.reason, ready.message) if ready else ("NotSeen", "No operator has seen it yet")
    if ready and status.phase is None and ready.status == "True":
        health = "healthy"
    if status.phase == "Progressing" and reason not in _UNDER_WAY:
        health = "degraded"
    if reason == "Sleeping":
        health = "resting"
    if ready and status.observed_generation < app.metadata.generation and health != "failed":
        health, reason, message = "progressing", "Edited", "The operator has yet to see the latest edit"
    return AppRow(
        id=app.id,
        name=app.metadata.name,
        namespace=app.metadata.namespace,
        health=health,
        reason=reason,
        message=message,
        lag=status.lag,
        seconds_behind=status.seconds_behind,
        target_seconds=_target_seconds(app),
        rate=status.rate,
        instances=status.instances,
        ready_instances=status.ready_instances,
        threads=status.threads,
        tasks=status.tasks,
        running_tasks=status.running_tasks,
    )


def conditions_of(app: App) -> list[Condition]:
    """The worst first."""
    shown = (_condition(each, app) for each in app.status.conditions if each.type not in _REPEATS_READY)
    return sorted(shown, key=lambda each: _WORST_FIRST.index(each.level))


def marks_of(app: App, events: list[Event]) -> list[Mark]:
    """The newest first. The status keeps rollouts and the last decision after their Events have expired."""
    marks = [_rollout(each) for each in app.status.rollouts]
    if (last := app.status.autoscale) and not any(each.message == last.message for each in events):
        events = [*events, Event(last.reason, last.message, last_timestamp=last.time)]
    told = sorted(_events(app, events), key=lambda mark: -mark.at)
    for kind in ("scaling", "warning", "event"):
        marks += [mark for mark in told if mark.kind == kind][:_MARKS_OF_A_KIND]
    return sorted(marks, key=lambda mark: -mark.at)


def _target_seconds(app: App) -> float | None:
    try:
        return parse_duration(app.spec.autoscale.target_lag) / 1000 if app.spec.autoscale else None
    except ValueError:
        # The operator refuses such a spec, and its condition says why.
        return None


def _condition(condition: resources.Condition, app: App) -> Condition:
    name = _in_words(condition.type)
    holds, fails = _CONDITIONS.get(condition.type, ((name, "info"), (f"Not {name.lower()}", "info")))
    title, level = {"True": holds, "False": fails}.get(condition.status, (f"{name}: unknown", "info"))
    if level == "warning" and row_of(app).health == "resting":
        level = "info"
    if (condition.type == "Ready" and app.status.phase == "Failed") or condition.reason == "Parked":
        level = "error"
    since = condition.last_transition_time
    return Condition(
        type=condition.type,
        level=level,
        title=title,
        message=condition.message,
        since=since.timestamp() if since else None,
    )


def _rollout(rollout: Rollout) -> Mark:
    cause = _CAUSES.get(rollout.cause, "The spec changed.") if rollout.number > 1 else "The app was created."
    return Mark(
        at=rollout.started_at.timestamp(),
        kind="rollout",
        level="error" if rollout.state in ("Reverted", "Paused") else "info",
        title=f"Rollout of revision {rollout.revision}",
        message=" ".join(filter(None, (cause, _OUTCOMES.get(rollout.state), rollout.message))),
    )


def _events(app: App, events: list[Event]) -> Iterator[Mark]:
    scales_itself = app.spec.autoscale is not None and not app.spec.autoscale.advice_only
    for event in events:
        if not event.last_timestamp or event.reason == "RolloutStarted":
            continue
        at, title = event.last_timestamp.timestamp(), _in_words(event.reason)
        if event.reason in _DECISIONS or (event.reason in _BY_HAND and not scales_itself):
            is_advice = event.reason in _DECISIONS and app.spec.autoscale and not scales_itself
            title = f"Advice: {title.lower()}" if is_advice else title
            yield Mark(at=at, kind="scaling", level="info", title=title, message=event.message)
        elif event.type == "Warning":
            yield Mark(at=at, kind="warning", level="warning", title=title, message=event.message)
        else:
            yield Mark(at=at, kind="event", level="info", title=title, message=event.message)


def _in_words(camel_case: str) -> str:
    return re.sub(r"(?<=[a-z])[A-Z]", lambda found: f" {found[0].lower()}", camel_case)
