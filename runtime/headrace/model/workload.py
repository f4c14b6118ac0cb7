"""The fields of a StreamApp that shape its pods."""

import re
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from headrace.model.base import Model

MAX_INSTANCES = 1000
MAX_THREADS = 64
QUANTITY_PATTERN = r"^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$"

# YAML reads `cpu: 0.5` as a float, which int-or-string would refuse. The pattern binds only text.
Quantity = Annotated[
    Annotated[str, Field(pattern=QUANTITY_PATTERN)] | int | float,
    WithJsonSchema(
        {"$comment": "quantity", "x-kubernetes-preserve-unknown-fields": True, "pattern": QUANTITY_PATTERN}
    ),
]
KubernetesObject = Annotated[
    dict[str, Any], WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True})
]
_SUFFIXES = {"n": 1e-9, "u": 1e-6, "m": 1e-3, "K": 1e3}
_SUFFIXES |= {letter: 1000.0**power for power, letter in enumerate("kMGTPE", 1)}
_SUFFIXES |= {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTPE", 1)}


def parse_quantity(quantity: str | float) -> float:
    number, suffix = re.findall(r"(.*?)([a-zA-Z]*)$", str(quantity))[0]
    return float(number) * _SUFFIXES.get(suffix, 1)


class Storage(Model):
    size: str = Field(pattern=QUANTITY_PATTERN, max_length=32)
    """The size of each pod's volume, such as 10Gi. It can be raised where the StorageClass allows."""
    storage_class_name: str | None = Field(None, max_length=253)
    """The volumes' StorageClass. The default is the cluster's."""


class Resources(Model):
    requests: dict[str, Quantity] | None = None
    """What the container is guaranteed, such as {cpu: 500m, memory: 512Mi}."""
    limits: dict[str, Quantity] | None = None
    """What the container may use at most."""


class EnvVar(Model):
    name: str = Field(min_length=1, max_length=253)
    """The variable's name."""
    value: str | None = None
    """The variable's value."""
    value_from: KubernetesObject | None = None
    """A source for the value, as in a Pod: secretKeyRef, configMapKeyRef, fieldRef or resourceFieldRef."""


class PodMetadata(Model):
    labels: dict[str, str] | None = None
    """Labels to add to each pod."""
    annotations: dict[str, str] | None = None
    """Annotations to add to each pod."""


class PodTemplate(Model):
    metadata: PodMetadata | None = None
    """Labels and annotations for each pod."""
    spec: KubernetesObject | None = None
    """Fields of a PodSpec, such as nodeSelector, tolerations, volumes or imagePullSecrets."""
