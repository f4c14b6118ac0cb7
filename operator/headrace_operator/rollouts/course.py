"""Puts choice and judgement together: what an app's pods should run, and how far a rollout may go."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from headrace.model.app import StreamApp
from headrace.model.report import Problem
from headrace.model.revisions import AppDefaults
from headrace.model.rollout import Rollout
from headrace_operator.defaults.layers import LAYERS
from headrace_operator.defaults.waves import Waves
from headrace_operator.kinds import Json
from headrace_operator.observed import Observed
from headrace_operator.plan.actions import Event
from headrace_operator.plan.faults import fault_of
from headrace_operator.plan.revision import Revision
from headrace_operator.plan.topology_change import incompatibility
from headrace_operator.rollouts import canary, errors, history, way_back
from headrace_operator.rollouts.choice import Choice, choose
from headrace_operator.status import Attempt, is_on_trial, last_good

Gate = Literal["open", "canary", "closed"]
"""Whether old pods are replaced: all, only until a new one has tasks, or none."""


@dataclass(frozen=True)
class Course:
    target: Revision | Problem
    """What new pods should run, or why the spec cannot be applied."""
    rollouts: list[Attempt]
    settings: Rollout
    pending: Problem | None = None
    gate: Gate = "open"
    halted: frozenset[str] = frozenset()
    """The pods that must stop their threads now."""
    kept: str | None = None
    """A failed revision whose pods stay, to be looked at."""

    @property
    def failure(self) -> Problem | None:
        if (good := last_good(self.rollouts)) is None or not (latest := self.rollouts[-1]).has_failed:
            return None
        layer = LAYERS.get(latest.cause) if latest.defaults else None
        made = f", which has the {layer.owner}'s new defaults," if layer else ""
        if good.no_return:
            stopped = "Every thread is stopped, and the" if latest.fails_records else "The"
            outcome = f"{stopped} app does not go back to {good.revision}, because {good.no_return}"
        elif latest.state == "Paused":
            outcome = f"Its pods are kept, and the others stay on {good.revision}"
        else:
            outcome = f"The app has gone back to {good.revision}"
        way_on = f"Change the spec{' or the defaults' if layer else ''} to try again"
        return Problem(
            f"Rollout{latest.state}",
            f"Revision {latest.revision}{made} failed: {latest.message}. {outcome}. {way_on}",
        )


def steer(
    observed: Observed, installed: AppDefaults, of_namespace: Json | Problem, waves: Waves, now: datetime
) -> Course:
    rollouts = history.rollouts_of(observed, now)
    choice = choose(observed, rollouts, installed, of_namespace, waves)
    wanted = choice.revision
    is_new = not (rollouts and history.goes_on_with(rollouts[-1], wanted))
    if is_new and isinstance(wanted, Revision):
        wanted = incompatibility(observed, wanted) or wanted
    settings = _settings(observed, wanted)
    rollouts = _learn(rollouts, observed)
    if is_new and isinstance(wanted, Revision):
        rollouts = history.with_attempt(rollouts, _begin(rollouts, wanted, choice, observed, now))
    elif rollouts and (observed := observed.with_rollouts(rollouts)).is_rolling:
        latest = canary.advance(rollouts[-1], last_good(rollouts), observed, settings, now)
        if isinstance(wanted, Revision):
            latest = latest.but(settings=history.limits_hash(wanted))
        rollouts[-1] = latest
    return _follow(Course(wanted, rollouts, settings, choice.pending), observed)


def rollout_event(before: Attempt | None, course: Course) -> Event | None:
    """A failure has its Event through the condition Ready."""
    after = course.rollouts[-1]
    if before is not None and before.number == after.number:
        passed = (before.state, after.has_failed) == ("Canary", False) and after.state != "Canary"
        return Event("CanaryPassed", f"Revision {after.revision} has passed its soak") if passed else None
    if not is_on_trial(course.rollouts):
        return None
    why = f"the {LAYERS[after.cause].owner}'s defaults have" if after.defaults else "the spec has"
    return Event("RolloutStarted", f"Trying revision {after.revision} on one pod, since {why} changed")


def _settings(observed: Observed, wanted: Revision | Problem) -> Rollout:
    """A canary is still judged while a later edit is refused."""
    app = wanted.app if isinstance(wanted, Revision) else observed.app
    return (isinstance(app, StreamApp) and app.spec.rollout) or Rollout()


def _learn(rollouts: list[Attempt], observed: Observed) -> list[Attempt]:
    if (good := last_good(rollouts)) is None:
        return list(rollouts)
    known, latest = way_back.with_traits(good, observed), rollouts[-1]
    if not good.no_return and latest.revision != good.revision and latest.state != "Reverted":
        known = known.but(no_return=way_back.why_no_return(known, latest, observed))
    return [known if each is good else each for each in rollouts]


def _begin(
    rollouts: list[Attempt], revision: Revision, choice: Choice, observed: Observed, now: datetime
) -> Attempt:
    good = last_good(rollouts)
    on_trial = good is not None and good.revision != revision.id
    # The good revision's pods may all have gone in an attempt that this one follows.
    baseline = errors.baseline(observed.recent_outcomes) or (rollouts[-1].baseline if rollouts else None)
    fields = {
        "number": rollouts[-1].number + 1 if rollouts else 1,
        "revision": revision.id,
        "state": "Canary" if on_trial else "Progressing",
        "started_at": now.replace(microsecond=0),
        "image": revision.image,
        "settings": history.limits_hash(revision),
        "baseline": baseline if on_trial else None,
        "before_canary": observed.before_canary if on_trial else None,
    }
    return Attempt.model_validate(fields | choice.cause)


def _follow(course: Course, observed: Observed) -> Course:
    if (good := last_good(course.rollouts)) is None:
        return course
    latest = course.rollouts[-1]
    if not latest.has_failed:
        halted = frozenset(
            it.name for it in observed.instances if it.is_halted and it.revision != latest.revision
        )
        return replace(course, halted=halted, gate="canary" if latest.state == "Canary" else "open")
    if good.no_return:
        # Stopping only the new pods would give their tasks to the old revision.
        halted = frozenset(each.name for each in observed.instances if latest.fails_records)
        return replace(course, halted=halted, gate="closed")
    failed = [each for each in observed.instances if each.revision != good.revision]
    halted = frozenset(
        each.name for each in failed if latest.fails_records or each.is_halted or fault_of(each)
    )
    if (
        latest.state == "Paused"
        and course.settings.on_failure == "revert"
        and isinstance(course.target, Revision)
    ):
        course = replace(course, rollouts=[*course.rollouts[:-1], latest := latest.but(state="Reverted")])
    target = course.target
    if isinstance(target, Revision):
        lost = f"Revision {latest.revision} failed: {latest.message}. {good.revision}'s ConfigMap is gone"
        earlier = history.stored_revision(observed, good.revision, target.app)
        target = earlier or Problem("RolloutPaused", lost)
    return replace(
        course, target=target, halted=halted, kept=latest.revision if latest.state == "Paused" else None
    )
