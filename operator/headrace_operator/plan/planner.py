"""Puts the parts of a plan in order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from headrace.model.report import Problem
from headrace_operator.kinds import CONFIG_MAP, DISRUPTION_BUDGET, SERVICE, STATEFUL_SET
from headrace_operator.observed import Instance, Observed, revision_of
from headrace_operator.plan.actions import Action, Apply, Event
from headrace_operator.plan.children import Children, resized
from headrace_operator.plan.claims import template_size
from headrace_operator.plan.deletion import keep_finalizer
from headrace_operator.plan.drift import converge, name_conflict
from headrace_operator.plan.placement import tell_zones
from headrace_operator.plan.pod_spec import AppDefaults
from headrace_operator.plan.revision import revision_for
from headrace_operator.plan.rollout import delete_unused_config_maps, plan_rollout
from headrace_operator.plan.scaling import applied_size, replicas_for, set_threads, wanted_size
from headrace_operator.plan.surge import (
    awaiting_successor,
    discards_claim,
    make_room,
    plan_surge,
    surge_event,
    with_surge,
)
from headrace_operator.plan.topology_change import incompatibility
from headrace_operator.size import Size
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


def plan(observed: Observed, defaults: AppDefaults, now: datetime) -> Plan:
    app = observed.app
    if isinstance(app, Problem):
        return hold(observed, app, now)
    revision = revision_for(app, defaults, observed.restarted_at)
    children = Children(app, observed.resource["metadata"]["uid"], revision, defaults)
    config_maps = {each["metadata"]["name"]: each for each in observed.config_maps}
    config_map = config_maps.get(children.config_map_name)
    for live in (observed.stateful_set, observed.service, observed.disruption_budget, config_map):
        if conflict := name_conflict(live, observed.resource):
            return Plan([], Size(0, 0), None, conflict)
    if refusal := incompatibility(observed, app, revision):
        return hold(observed, refusal, now)

    size = wanted_size(app.spec, observed.status.autoscale)
    surge = plan_surge(observed, revision.id, size, now, rolls_to=children.image)
    pods = with_surge(size, surge)
    rollout = plan_rollout(observed, revision.id, pods, now)
    actions = [
        *keep_finalizer(observed),
        *converge(CONFIG_MAP, children.config_map(), config_map),
        *converge(SERVICE, children.service(), observed.service),
        *converge(DISRUPTION_BUDGET, children.disruption_budget(), observed.disruption_budget),
        # Before any pod is touched, so that a template which the API server refuses disturbs none.
        *_resize(observed, children, pods, surge, now),
        *set_threads(observed, pods, now, rollout.drain),
        *tell_zones(observed),
        *rollout.replacements,
        *make_room(observed, surge, now),
        *delete_unused_config_maps(observed, revision.id),
    ]
    return Plan(actions, size, revision.id, None, surge, awaiting_successor(observed, pods, surge, now))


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


def hold(observed: Observed, refusal: Problem, now: datetime) -> Plan:
    """Leave the pods as they are, but for one caught mid-drain, which would otherwise idle for good.

    A pod is still added for an eviction, and removed afterwards.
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
    ]
    actions = set_threads(replace(observed, instances=tuple(caught)), pods, now)
    replicas = replicas_for(observed, pods, now)
    if live and is_ours and (replicas, surge) != (observed.replicas, observed.surge):
        body = resized(live, replicas, surge, discards_claim(observed, surge, replicas))
        actions.append(Apply(STATEFUL_SET, body, surge_event(observed, surge, replicas)))
    return Plan(actions, size, revision, refusal, surge, awaiting_successor(observed, pods, surge, now))
