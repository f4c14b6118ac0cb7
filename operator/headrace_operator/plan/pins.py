"""Gives every pod of a revision the same versions of spec.requirements: those that its first pod found.

They are stored with the revision's ConfigMap before any pod is told, so a return to it gets them again.
"""

from headrace.model.packages import MAX_PINS_LENGTH
from headrace_operator.kinds import CONFIG_MAP, PINS_ANNOTATION, POD
from headrace_operator.observed import Observed, annotations_of, revision_of
from headrace_operator.plan.actions import Action, Event, Patch


def pins_of(observed: Observed, revision: str | None) -> str | None:
    """If the ConfigMap has been made anew, the pods and their template still know."""
    pods = (each.pod for each in observed.instances if each.revision == revision)
    template = [observed.template] if revision_of(observed.template) == revision else []
    holders = filter(None, (observed.config_map(revision or ""), *template, *pods))
    return next(filter(None, (annotations_of(each).get(PINS_ANNOTATION) for each in holders)), None)


def share_pins(observed: Observed) -> list[Action]:
    actions: list[Action] = []
    for revision in dict.fromkeys(each.revision for each in observed.instances):
        pods = [each for each in observed.instances if each.revision == revision and not each.terminating]
        found = (each.report.pins for each in pods if each.report and each.report.pins)
        config_map = observed.config_map(revision or "")
        pins = pins_of(observed, revision) or next((it for it in found if len(it) <= MAX_PINS_LENGTH), None)
        if pins is None or config_map is None:
            continue
        told = {"annotations": {PINS_ANNOTATION: pins}}
        if PINS_ANNOTATION not in annotations_of(config_map):
            name, version = (config_map["metadata"][field] for field in ("name", "resourceVersion"))
            event = Event("RequirementsPinned", f"Revision {revision} installs {pins:.800}")
            actions.append(Patch(CONFIG_MAP, name, {"resourceVersion": version, **told}, event))
        actions += [
            Patch(POD, each.name, {"uid": each.uid, **told})
            for each in pods
            if annotations_of(each.pod).get(PINS_ANNOTATION) != pins
        ]
    return actions
