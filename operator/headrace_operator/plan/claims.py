"""Grows the pods' claims to spec.storage.size.

A StatefulSet's claim template cannot change. So it keeps its first size, and a new claim grows once bound.
"""

from headrace.model.app import StreamApp
from headrace.model.report import Problem
from headrace.model.workload import parse_quantity
from headrace_operator.kinds import CLAIM, Json
from headrace_operator.observed import Observed
from headrace_operator.plan.actions import Apply, Event


def template_size(observed: Observed) -> str | None:
    templates = (observed.stateful_set or {}).get("spec", {}).get("volumeClaimTemplates")
    return _requested(templates[0]) if templates else None


def grow_claims(observed: Observed) -> list[Apply]:
    return [
        _grow(claim, size)
        for claim, size in _bound_claims(observed)
        if parse_quantity(_requested(claim)) < parse_quantity(size)
    ]


def unfinished_growth(observed: Observed) -> Problem | None:
    for claim, size in _bound_claims(observed):
        if parse_quantity(capacity := claim["status"]["capacity"]["storage"]) < parse_quantity(size):
            return Problem("Growing", f"Claim {claim['metadata']['name']} has {capacity} of {size}")
    return None


def _bound_claims(observed: Observed) -> list[tuple[Json, str]]:
    if isinstance(observed.app, StreamApp) and (storage := observed.app.spec.storage):
        return [(each, storage.size) for each in observed.claims if each["status"].get("phase") == "Bound"]
    return []


def _requested(claim: Json) -> str:
    return str(claim["spec"]["resources"]["requests"]["storage"])


def _grow(claim: Json, size: str) -> Apply:
    metadata = {field: claim["metadata"][field] for field in ("namespace", "name", "uid")}
    body = {
        "apiVersion": CLAIM.api_version,
        "kind": CLAIM.name,
        "metadata": metadata,
        "spec": {"resources": {"requests": {"storage": size}}},
    }
    message = f"Growing claim {metadata['name']} from {_requested(claim)} to {size}"
    return Apply(CLAIM, body, Event("GrowingClaim", message))
