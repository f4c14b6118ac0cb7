"""Puts the parts of a plan in order."""

from dataclasses import dataclass, replace
from datetime import datetime

from headrace.model.report import Problem
from headrace_operator.kinds import CONFIG_MAP, DISRUPTION_BUDGET, SERVICE, STATEFUL_SET
from headrace_operator.observed import Observed, revision_of
from headrace_operator.plan.actions import Action, Event
from headrace_operator.plan.children import Children
from headrace_operator.plan.claims import template_size
from headrace_operator.plan.deletion import keep_finalizer
from headrace_operator.plan.drift import converge, name_conflict
from headrace_operator.plan.pod_spec import AppDefaults
from headrace_operator.plan.revision import revision_for
from headrace_operator.plan.rollout import delete_unused_config_maps, replace_stale_pods
from headrace_operator.plan.scaling import applied_size, replicas_for, set_threads, wanted_size
from headrace_operator.plan.topology_change import incompatibility
from headrace_operator.size import Size


@dataclass(frozen=True)
class Plan:
    actions: list[Action]
    """To be carried out in order, stopping at the first that fails."""
    size: Size
    revision: str | None
    refusal: Problem | None = None
    """Why the spec cannot be applied. Size and revision are then those that still hold."""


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
    replicas = replicas_for(observed, size, now)
    stateful_set = children.stateful_set(replicas, size.threads, template_size(observed))
    resize = converge(STATEFUL_SET, stateful_set, observed.stateful_set)
    if resize and resize[-1].event is None and replicas != observed.replicas:
        scaled = Event("Scaled", f"Changed the instances from {observed.replicas} to {replicas}")
        resize[-1] = replace(resize[-1], event=scaled)
    actions = [
        *keep_finalizer(observed),
        *converge(CONFIG_MAP, children.config_map(), config_map),
        *converge(SERVICE, children.service(), observed.service),
        *converge(DISRUPTION_BUDGET, children.disruption_budget(), observed.disruption_budget),
        # Before any pod is touched, so that a template which the API server refuses disturbs none.
        *resize,
        *set_threads(observed, size, now),
        *replace_stale_pods(observed, revision.id, size, now),
        *delete_unused_config_maps(observed, revision.id),
    ]
    return Plan(actions, size, revision.id)


def hold(observed: Observed, refusal: Problem, now: datetime) -> Plan:
    """Leave the pods as they are, but for one caught mid-drain, which would otherwise idle for good."""
    size = applied_size(observed)
    caught = [each for each in observed.instances if each.draining_since and each.ordinal < size.instances]
    actions = set_threads(replace(observed, instances=tuple(caught)), size, now)
    return Plan(actions, size, revision_of(observed.template), refusal)
