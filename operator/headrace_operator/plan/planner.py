"""Puts the parts of a plan in order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from headrace.model.report import Problem
from headrace_operator.kinds import CONFIG_MAP, DISRUPTION_BUDGET, NETWORK_POLICY, SERVICE, STATEFUL_SET, Json
from headrace_operator.observed import Instance, Observed, revision_of
from headrace_operator.plan.actions import Action, Apply, Delete, Event
from headrace_operator.plan.children import Children, resized
from headrace_operator.plan.claims import template_size
from headrace_operator.plan.deletion import keep_finalizer
from headrace_operator.plan.drift import converge, name_conflict
from headrace_operator.plan.labels import pass_on_labels
from headrace_operator.plan.pins import pins_of, share_pins
from headrace_operator.plan.placement import tell_zones
from headrace_operator.plan.replacement import delete_unused_config_maps, plan_replacement
from headrace_operator.plan.scaling import applied_size, replicas_for, set_threads, wanted_size
from headrace_operator.plan.surge import (
    awaiting_successor,
    discards_claim,
    make_room,
    plan_surge,
    surge_event,
    with_surge,
)
from headrace_operator.rollouts.course import Course
from headrace_operator.rollouts.history import kept_revisions, record_origin
from headrace_operator.size import Size
from headrace_operator.status import last_good
from headrace_operator.surge import Surge


@dataclass(frozen=True)
class Plan:
    actions: list[Action]
    """To be carried out in order, stopping at the first that fails."""
    size: Size
    """Without the pod of a surge."""
    revision: str | None
    refusal: Problem | None = None
    """Why the spec cannot be applied. Size and revision are then those that still hold."""
    surge: Surge | None = None
    awaiting_successor: Sequence[Instance] = ()
    """The pods that stop, and are to be told that another is on its way."""


def plan(observed: Observed, course: Course, now: datetime, peers: Sequence[Json] | None = None) -> Plan:
    """`peers` may reach the pods' port. With None, the app has no NetworkPolicy."""
    revision = course.target
    if isinstance(revision, Problem):
        return hold(observed, course, revision, now)
    children = Children(observed.resource, revision, pins_of(observed, revision.id))
    config_map, policy = observed.config_map(revision.id), observed.network_policy if peers else None
    for live in (observed.stateful_set, observed.service, observed.disruption_budget, config_map, policy):
        if conflict := name_conflict(live, observed.resource):
            return Plan([], Size(0, 0), None, conflict)

    size = wanted_size(revision.app.spec, observed.status.autoscale)
    surge = _kept_surge(observed, course, size) or plan_surge(
        observed, revision.id, size, now, rolls_to=children.image
    )
    pods = with_surge(size, surge)
    replacement = plan_replacement(observed, revision.id, pods, now, course.gate, course.kept)
    good = last_good(course.rollouts)
    actions = [
        *keep_finalizer(observed),
        *(record_origin(observed, good) if good and good.revision != revision.id else ()),
        *converge(CONFIG_MAP, children.config_map(), config_map),
        *converge(SERVICE, children.service(), observed.service),
        *converge(DISRUPTION_BUDGET, children.disruption_budget(), observed.disruption_budget),
        *_guard_port(observed, children, peers),
        # Before any pod is touched, so that a template which the API server refuses disturbs none.
        *_resize(observed, children, pods, surge, now),
        *set_threads(observed, pods, now, replacement.drain, course.halted),
        *tell_zones(observed),
        *share_pins(observed),
        *pass_on_labels(observed),
        *replacement.deletions,
        *make_room(observed, surge, now),
        *delete_unused_config_maps(observed, {revision.id, *kept_revisions(course.rollouts)}),
    ]
    return Plan(actions, size, revision.id, None, surge, awaiting_successor(observed, pods, surge, now))


def _kept_surge(observed: Observed, course: Course, size: Size) -> Surge | None:
    """A canary that is kept to be looked at may be the added pod."""
    surge, added = observed.surge, observed.instance(size.instances)
    is_kept = added is not None and added.revision == course.kept and not added.terminating
    return surge if is_kept and surge and (surge.stage, surge.ordinal) == ("wanted", size.instances) else None


def _guard_port(observed: Observed, children: Children, peers: Sequence[Json] | None) -> list[Action]:
    live = observed.network_policy
    if peers:
        return converge(NETWORK_POLICY, children.network_policy(peers), live)
    if live is None or not live["metadata"].get("ownerReferences") or name_conflict(live, observed.resource):
        return []
    return [Delete(NETWORK_POLICY, live["metadata"]["name"], live["metadata"]["uid"])]


def _resize(
    observed: Observed, children: Children, pods: Size, surge: Surge | None, now: datetime
) -> list[Action]:
    replicas = replicas_for(observed, pods, now)
    stateful_set = children.stateful_set(
        replicas, pods.threads, template_size(observed), surge, discards_claim(observed, surge, replicas)
    )
    actions = converge(STATEFUL_SET, stateful_set, observed.stateful_set)
    event = surge_event(observed, surge, replicas)
    if event is None and replicas != observed.replicas:
        event = Event("Scaled", f"Changed the instances from {observed.replicas} to {replicas}")
    if actions and actions[-1].event is None:
        actions[-1] = replace(actions[-1], event=event)
    return actions


def hold(observed: Observed, course: Course, refusal: Problem, now: datetime) -> Plan:
    """Leave the pods as they are, but for one caught mid-drain, which would otherwise idle for good.

    A pod is still added for an eviction, and removed afterwards, and a canary that fails is still stopped.
    """
    size, revision, live = applied_size(observed), revision_of(observed.template), observed.stateful_set
    is_ours = live is not None and name_conflict(live, observed.resource) is None
    surge = plan_surge(observed, revision, size, now, rolls_to=None) if revision and is_ours else None
    pods = with_surge(size, surge)
    caught = [
        each
        for each in observed.instances
        if (each.draining_since and each.ordinal < pods.instances)
        or (surge and each.ordinal == surge.ordinal)
        or each.name in course.halted
    ]
    actions = set_threads(replace(observed, instances=tuple(caught)), pods, now, halt=course.halted)
    actions += share_pins(observed)
    replicas = replicas_for(observed, pods, now)
    if live and is_ours and (replicas, surge) != (observed.replicas, observed.surge):
        body = resized(live, replicas, surge, discards_claim(observed, surge, replicas))
        actions.append(Apply(STATEFUL_SET, body, surge_event(observed, surge, replicas)))
    return Plan(actions, size, revision, refusal, surge, awaiting_successor(observed, pods, surge, now))
