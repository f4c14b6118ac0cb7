"""Gives pods the labels of their StreamApp. They are no part of a revision, so a change restarts nothing."""

from collections.abc import Collection

from headrace.model.app import GROUP
from headrace_operator.kinds import INHERITED_ANNOTATION, POD, Json
from headrace_operator.observed import Observed, annotations_of, labels_of
from headrace_operator.plan.actions import Action, Patch

# With these, another controller or `kubectl apply --prune` would take a pod for its own.
_NOT_INHERITED = (
    f"{GROUP}/",
    "applyset.kubernetes.io/",
    "statefulset.kubernetes.io/",
    "apps.kubernetes.io/",
    "controller-revision-hash",
)


def inheritance(app: Json, taken: Collection[str]) -> dict[str, str]:
    labels = sorted(labels_of(app).items())
    return {
        name: value for name, value in labels if name not in taken and not name.startswith(_NOT_INHERITED)
    }


def pass_on_labels(observed: Observed) -> list[Action]:
    """An annotation lists those that a pod has inherited, so that no other is ever changed or removed."""
    actions: list[Action] = []
    for instance in observed.instances:
        labels, listed = labels_of(instance.pod), annotations_of(instance.pod).get(INHERITED_ANNOTATION, "")
        had = {name: labels[name] for name in listed.split(",") if name in labels}
        wanted = inheritance(observed.resource, labels.keys() - had.keys())
        if wanted != had and not instance.terminating:
            change = {
                "labels": dict.fromkeys(had) | wanted,
                "annotations": {INHERITED_ANNOTATION: ",".join(wanted) or None},
            }
            actions.append(Patch(POD, instance.name, {"uid": instance.uid, **change}))
    return actions
