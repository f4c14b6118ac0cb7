"""Decides whether a child needs a write.

Values cannot be compared: the API server defaults and rewrites them, and so may webhooks. But a child
carries the hash of what was last applied, and whoever edits or removes a field takes it out of the
operator's entry in managedFields. Both survive a restart of the operator.
"""

import json
from functools import reduce
from typing import Any

from headrace.model.report import Problem
from headrace_operator.kinds import APP_LABEL, APPLIED_ANNOTATION, FIELD_MANAGER, Json, Kind
from headrace_operator.observed import annotations_of, labels_of
from headrace_operator.plan.actions import Action, Apply, Delete, Event, Patch
from headrace_operator.plan.overlay import overlay


def name_conflict(live: Json | None, app: Json) -> Problem | None:
    """Refuse to take over an object that only shares the app's name. An orphan of the app is adopted."""
    if live is None:
        return None
    owners = live["metadata"].get("ownerReferences", ())
    controller = next((owner for owner in owners if owner.get("controller")), None)
    if controller is None and labels_of(live).get(APP_LABEL) == app["metadata"]["name"]:
        return None
    if controller is not None and controller["uid"] == app["metadata"]["uid"]:
        return None
    return Problem(
        "NameConflict",
        f"{live['kind']} {live['metadata']['name']} exists and does not belong to this StreamApp: "
        "delete it, or give the StreamApp another name",
    )


def converge(kind: Kind, wanted: Json, live: Json | None) -> list[Action]:
    name = wanted["metadata"]["name"]
    if live is None:
        return [Apply(kind, wanted, Event("Created", f"Created {kind.name} {name}"))]
    if "deletionTimestamp" in live["metadata"]:
        return []
    repaired = Event("Repaired", f"Undid an edit of {kind.name} {name}: change the StreamApp instead")
    if live.get("data") != wanted.get("data"):
        # Someone replaced the ConfigMap. It is immutable, so that is also the only way to put it back.
        return [Delete(kind, name, live["metadata"]["uid"]), Apply(kind, wanted, repaired)]
    if takeover := _take_over_kubectl_edits(live):
        return [Patch(kind, name, takeover), Apply(kind, wanted, repaired)]
    if annotations_of(live).get(APPLIED_ANNOTATION) != annotations_of(wanted)[APPLIED_ANNOTATION]:
        return [Apply(kind, wanted)]
    if not _owns((applied_entry(live) or {}).get("fieldsV1", {}), _tracked_fields(wanted)):
        return [Apply(kind, wanted, repaired)]
    return []


def applied_entry(live: Json) -> Json | None:
    """The entry of managedFields that records the operator's last apply."""
    entries = live["metadata"].get("managedFields", ())
    return next((e for e in entries if (e.get("manager"), e["operation"]) == (FIELD_MANAGER, "Apply")), None)


def _take_over_kubectl_edits(live: Json) -> Json | None:
    """An apply removes only fields that its manager owns, so claim those that a person added.

    What other controllers add stays, since they would only put it back.
    """
    entries = live["metadata"].get("managedFields", ())
    edits = [e for e in entries if e.get("manager", "").startswith("kubectl") and "f:spec" in e["fieldsV1"]]
    ours = applied_entry(live)
    if not edits or ours is None:
        return None
    fields = reduce(overlay, ({"f:spec": edit["fieldsV1"]["f:spec"]} for edit in edits), ours["fieldsV1"])
    others = [entry for entry in entries if entry is not ours and entry not in edits]
    return {
        "resourceVersion": live["metadata"]["resourceVersion"],
        "managedFields": [{**ours, "fieldsV1": fields}, *others],
    }


def _tracked_fields(wanted: Json) -> Json:
    metadata = {field: wanted["metadata"][field] for field in ("labels", "annotations", "ownerReferences")}
    content = {field: value for field, value in wanted.items() if field not in ("apiVersion", "kind")}
    return content | {"metadata": metadata}


def _owns(fields: Json, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        members = [(fields.get(f"f:{name}"), value) for name, value in wanted.items()]
    else:
        members = [(_item_fields(fields, item), item) for item in wanted]
    # An empty set of fields stands for a value that is owned whole.
    return all(
        owned == {} or (owned is not None and _owns(owned, value))
        for owned, value in members
        if value not in (None, [], {})
    )


def _item_fields(fields: Json, item: Any) -> Json | None:
    if not isinstance(item, dict):
        return fields.get(f"v:{json.dumps(item)}")
    for name, owned in fields.items():
        # A key may hold a default that the item leaves out, such as a port's protocol.
        if name.startswith("k:") and all(item.get(k, v) == v for k, v in json.loads(name[2:]).items()):
            return dict(owned)
    return None
