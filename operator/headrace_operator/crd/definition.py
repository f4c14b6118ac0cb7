"""The CustomResourceDefinition."""

import yaml

from headrace.model.app import StreamApp, StreamAppSpec
from headrace_operator.crd.rules import NAME_RULES, SPEC_ADDITIONS, STATUS_ADDITIONS
from headrace_operator.crd.schema import structural_schema
from headrace_operator.kinds import STREAM_APP, Json
from headrace_operator.status import Status

NAME = f"{STREAM_APP.plural}.{STREAM_APP.group}"

_READY = '.status.conditions[?(@.type=="Ready")]'
_COLUMNS = [
    {"name": "Ready", "type": "string", "jsonPath": ".status.summary.instances"},
    {"name": "Threads", "type": "integer", "jsonPath": ".status.threads"},
    {"name": "Tasks", "type": "string", "jsonPath": ".status.summary.tasks"},
    {"name": "Lag", "type": "integer", "jsonPath": ".status.lag"},
    {"name": "Status", "type": "string", "jsonPath": f"{_READY}.reason"},
    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    {"name": "Seconds-Behind", "type": "integer", "jsonPath": ".status.secondsBehind", "priority": 1},
    {"name": "Revision", "type": "string", "jsonPath": ".status.revision", "priority": 1},
    {"name": "Message", "type": "string", "jsonPath": f"{_READY}.message", "priority": 1},
]


def resource_schema() -> Json:
    return {
        "description": StreamApp.__doc__,
        "type": "object",
        "required": ["spec"],
        **NAME_RULES,
        "properties": {
            "apiVersion": {"description": f"Always {STREAM_APP.api_version}.", "type": "string"},
            "kind": {"description": f"Always {STREAM_APP.name}.", "type": "string"},
            # The API server allows no description here, and supplies its own.
            "metadata": {"type": "object"},
            "spec": structural_schema(StreamAppSpec, SPEC_ADDITIONS),
            # Flux takes a resource with no status for one that is ready.
            "status": {**structural_schema(Status, STATUS_ADDITIONS), "default": {"observedGeneration": -1}},
        },
    }


def definition() -> Json:
    scale = {
        "specReplicasPath": ".spec.parallelism.instances",
        "statusReplicasPath": ".status.instances",
        "labelSelectorPath": ".status.selector",
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": NAME},
        "spec": {
            "group": STREAM_APP.group,
            "scope": "Namespaced",
            "names": {
                "kind": STREAM_APP.name,
                "plural": STREAM_APP.plural,
                "singular": STREAM_APP.name.lower(),
                "shortNames": ["sapp"],
            },
            "versions": [
                {
                    "name": STREAM_APP.version,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}, "scale": scale},
                    "additionalPrinterColumns": _COLUMNS,
                    "schema": {"openAPIV3Schema": resource_schema()},
                }
            ],
        },
    }


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def render() -> str:
    header = "# Generated from the StreamApp model by `make generate`. Do not edit.\n"
    return header + yaml.dump(definition(), Dumper=_Dumper, sort_keys=False, width=110)
