"""What the API server checks beyond types and bounds, keyed by the model's classes and fields."""

from headrace.model import rollout
from headrace.model.app import APP_NAME_PATTERN, MAX_APP_NAME_LENGTH
from headrace.model.autoscale import LONGEST_TIME, SHORTEST_TIME, TIME_FIELDS
from headrace.model.durations import DURATION_PATTERN
from headrace_operator.kinds import Json

_RECREATE = "delete the StreamApp but not its topics, and create it again to restore its state from Kafka"


def _rules(*rules: Json) -> Json:
    return {"x-kubernetes-validations": list(rules)}


def _either(first: str, second: str) -> Json:
    return {"rule": f"has(self.{first}) != has(self.{second})", "message": f"give either {first} or {second}"}


def _fixed(field: str, message: str) -> Json:
    # A rule on the field itself would not run when the field is added or removed.
    new, old = f"self.{field}", f"oldSelf.{field}"
    rule = f"has({new}) ? has({old}) && {new} == {old} : !has({old})"
    return {"rule": rule, "message": message, "fieldPath": f".{field}"}


def _duration_between(low: str, high: str) -> Json:
    # The pattern reports a malformed duration. CEL has no days, and no range holds a whole one.
    in_range = f"duration(self) >= duration('{low}') && duration(self) <= duration('{high}')"
    return {
        "rule": f"!self.matches('{DURATION_PATTERN}') || !self.endsWith('d') && {in_range}",
        "message": f"must be from {low} to {high}",
    }


# The API server also checks the default, {}, before it fills in the defaults of the fields.
_ORDERED = _rules({"rule": "!has(self.min) || self.min <= self.max", "message": "min must not be above max"})

NAME_RULES = _rules(
    {
        "rule": f"size(self.metadata.name) <= {MAX_APP_NAME_LENGTH}",
        "message": f"metadata.name may have at most {MAX_APP_NAME_LENGTH} characters, to fit in pod labels",
    },
    {
        "rule": f"self.metadata.name.matches('{APP_NAME_PATTERN}')",
        "message": "metadata.name also names a Service, so it must start with a letter and have no dots",
    },
)

SPEC_ADDITIONS = {
    "StreamAppSpec": _rules(
        _either("topology", "entrypoint"),
        {
            "rule": "!has(self.code) || has(self.topology)",
            "message": "code serves the expressions of a topology, and cannot go with entrypoint",
        },
        _fixed(
            "applicationId",
            "applicationId cannot be changed, added or removed: offsets and state are kept under it",
        ),
        {
            "rule": "has(self.storage) == has(oldSelf.storage)",
            "message": f"storage cannot be added or removed: {_RECREATE}",
            "fieldPath": ".storage",
        },
    ),
    "Storage": _rules(_fixed("storageClassName", f"storageClassName cannot be changed: {_RECREATE}")),
    "Storage.size": _rules(
        {
            "rule": "!quantity(self).isLessThan(quantity(oldSelf))",
            "message": f"a volume cannot shrink: keep the size, or {_RECREATE}",
        }
    ),
    "StreamAppSpec.commitInterval": _rules(_duration_between("1ms", "5m")),
    "StreamAppSpec.failoverTimeout": _rules(_duration_between("1s", "30m")),
    **{f"Autoscale.{field}": _rules(_duration_between(SHORTEST_TIME, LONGEST_TIME)) for field in TIME_FIELDS},
    # The API server must not fill these in, or an app's own would hide those of the platform.
    "Rollout.soak": {"default": None, **_rules(_duration_between("0s", rollout.LONGEST_TIME))},
    "Rollout.progressDeadline": _rules(_duration_between("1s", rollout.LONGEST_TIME)),
    "Rollout.maxErrorPercent": {"default": None},
    "Rollout.onFailure": {"default": None},
    "InstanceBounds": _ORDERED,
    "ThreadBounds": _ORDERED,
    # A pattern binds only text, so the mapping form passes.
    "StreamAppSpec.onError": {"pattern": "^(fail|skip)$"},
    "Step": _rules(
        {
            # CEL cannot name an untyped field such as an expression, but it can count one.
            "rule": "size(dyn(self)) == 1 + (has(self.name) ? 1 : 0) + (has(self.from) ? 1 : 0)",
            "message": "a step has exactly one verb: start each with '- ', and write {} for no options",
        }
    ),
    "StreamOptions": _rules(
        {
            "rule": "[has(self.topic), has(self.topics), has(self.pattern)].exists_one(given, given)",
            "message": "give either topic or topics, or a pattern",
        }
    ),
}

STATUS_ADDITIONS: dict[str, Json] = {
    "Status.conditions": {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
}
