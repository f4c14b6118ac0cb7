"""Runs the autoscaler on one observation of an app."""

from dataclasses import dataclass
from datetime import datetime

from headrace.model.report import Problem
from headrace_operator.autoscale.autoscaler import Autoscaler, first_decision
from headrace_operator.autoscale.policy import Policy
from headrace_operator.autoscale.readings import NOT_ACCEPTED, take_reading
from headrace_operator.observed import Observed, revision_of
from headrace_operator.plan.scaling import applied_size, wanted_size
from headrace_operator.rollouts.course import Course
from headrace_operator.size import Size
from headrace_operator.status import Decision


@dataclass(frozen=True)
class Review:
    decision: Decision | None = None
    """None for an app that is not autoscaled."""
    hold: Problem | None = None
    limit: Problem | None = None
    hot_partitions: int = 0
    due_in: float | None = None
    """The seconds after which the autoscaler should look again."""


def review(autoscaler: Autoscaler, observed: Observed, course: Course, now: datetime) -> Review:
    """Every app is measured, for its hot partitions."""
    target, last, clock = course.target, observed.status.autoscale, now.timestamp()
    if isinstance(target, Problem):
        return Review(last, NOT_ACCEPTED)
    app, pods = target.app, (each for each in observed.instances if each.revision == target.id)
    policy = Policy.of(app.spec, next((each.limits for each in pods), {}))
    reading = take_reading(observed, wanted_size(app.spec, last))
    hold = reading if isinstance(reading, Problem) else None
    autoscaler.measure(policy, None if isinstance(reading, Problem) else reading, clock)
    hot = len(autoscaler.load.hot) if autoscaler.load else 0
    if app.spec.autoscale is None:
        return Review(hot_partitions=hot)
    if last is None:
        # A StreamApp restored from a backup has no status, but its StatefulSet still has the size.
        given = Size(app.spec.parallelism.instances, app.spec.parallelism.threads)
        last = first_decision(policy, applied_size(observed) if observed.replicas else given, clock)
    if app.spec.suspend:
        return Review(last, hold)
    decision = autoscaler.decide(policy, last, clock, edited=target.id != revision_of(observed.template))
    if decision.instances == 0:
        return Review(decision, hold, due_in=decision.time.timestamp() + policy.wake_interval - clock)
    return Review(decision, hold, autoscaler.limit, hot, None if hold else policy.window / 4)
