"""Spreads an app's pods, and tells each its zone, which the downward API cannot."""

from headrace_operator.kinds import APP_LABEL, POD, ZONE_ANNOTATION, ZONE_LABEL, Json
from headrace_operator.observed import Observed
from headrace_operator.plan.actions import Action, Patch

_WEIGHTS = {"kubernetes.io/hostname": 100, ZONE_LABEL: 50}


def spreading(app_name: str, pod_template: Json) -> Json:
    """Fields of a PodSpec. There are none if the user's template has rules of its own."""
    affinity = pod_template.get("affinity")
    has_own = isinstance(affinity, dict) and "podAntiAffinity" in affinity
    if has_own or "topologySpreadConstraints" in pod_template:
        return {}
    # Spread constraints would pass over every node with no zone, and so spread nothing on many clusters.
    selector = {"matchLabels": {APP_LABEL: app_name}}
    terms = [
        {"weight": weight, "podAffinityTerm": {"topologyKey": key, "labelSelector": selector}}
        for key, weight in _WEIGHTS.items()
    ]
    return {"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}}


def tell_zones(observed: Observed) -> list[Action]:
    return [
        Patch(POD, each.name, {"uid": each.uid, "annotations": {ZONE_ANNOTATION: observed.zones[each.node]}})
        for each in observed.instances
        if each.zone is None
        and each.node is not None
        and each.node in observed.zones
        and not each.terminating
    ]
