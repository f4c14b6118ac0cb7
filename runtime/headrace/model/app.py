"""The StreamApp resource."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from headrace._errors import Fault, InvalidSpecError
from headrace.model.autoscale import Autoscale
from headrace.model.base import Duration, Model, Name, SerdeName, TopicName, check_name
from headrace.model.credentials import Credential, usual_key
from headrace.model.durations import check_duration_between
from headrace.model.kafka import Kafka, SchemaRegistry
from headrace.model.packages import PackageIndex, Requirement
from headrace.model.rollout import Rollout
from headrace.model.steps import Step
from headrace.model.workload import (
    MAX_INSTANCES,
    QUANTITY_PATTERN,
    EnvVar,
    PodTemplate,
    Quantity,
    Resources,
    Storage,
    parse_quantity,
)
from headrace.model.workload import MAX_THREADS as MAX_THREADS

GROUP = "headrace.dev"
VERSION = "v1alpha1"
KIND = "StreamApp"
MAX_STEPS = 500
# A StatefulSet puts its name, a dash and a 10-character hash into a label of at most 63.
MAX_APP_NAME_LENGTH = 52
APP_NAME_PATTERN = "^[a-z][-a-z0-9]*$"
ENTRYPOINT_PATTERN = r"^[A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_]*$"


class Parallelism(Model):
    instances: int = Field(1, ge=0, le=MAX_INSTANCES)
    """How many pods run the app. kubectl scale sets this."""
    threads: int = Field(1, ge=1, le=MAX_THREADS)
    """How many threads each pod runs. A thread is a process, and can use one core. Changing this
    restarts no pod."""


class DefaultSerdes(Model):
    key: SerdeName = "string"
    """How keys are stored in topics."""
    value: SerdeName = "json"
    """How values are stored in topics."""


class Queries(Model):
    token: Annotated[Credential, usual_key("token")]
    """The bearer token that a request must send: at least 16 characters, usually under the key token."""


class DeadLetter(Model):
    dead_letter_topic: TopicName
    """The topic that takes failed records, with their original bytes."""


def _check_error_policy(policy: Any) -> Any:
    if isinstance(policy, dict):
        return DeadLetter.model_validate(policy)
    if policy not in ("fail", "skip") and not isinstance(policy, DeadLetter):
        raise ValueError(f"{policy!r} is not a policy: write fail, skip or {{deadLetterTopic: NAME}}")
    return policy


ErrorPolicy = Annotated[
    Literal["fail", "skip"] | DeadLetter,
    BeforeValidator(_check_error_policy),
    WithJsonSchema({"$comment": "text or mapping", "x-kubernetes-preserve-unknown-fields": True}),
]


def check_start(start: str) -> str:
    if start not in ("earliest", "latest"):
        try:
            time = datetime.fromisoformat(start)
        except ValueError:
            raise ValueError(
                f"{start!r} is not earliest, latest, or a time such as 2025-01-31T09:00Z"
            ) from None
        if time.replace(tzinfo=time.tzinfo or UTC).timestamp() < 0:
            raise ValueError(f"{start!r} is before 1970: write earliest")
    return start


def record_bytes(size: Any) -> int:
    """Read a maxRecordSize. Raises ValueError."""
    if isinstance(size, bool) or not re.fullmatch(QUANTITY_PATTERN, str(size)):
        raise ValueError(f"{size!r:.60} is not a size: write bytes, or a quantity such as 5Mi or 5M")
    # A broker takes no request over 100 MiB by default, and a record must fit in one.
    if not 1000 <= parse_quantity(size) <= 64 << 20:
        raise ValueError(f"maxRecordSize must be from 1k to 64Mi, not {size!s:.60}")
    return round(parse_quantity(size))


def _check_record_size(size: Any) -> Any:
    record_bytes(size)
    return size


class StreamAppSpec(Model):
    """What the app does, and how it runs."""

    kafka: Kafka | None = None
    """The Kafka cluster that the app reads and writes. Required, unless a default gives it."""
    schema_registry: SchemaRegistry | None = None
    """The registry of the serdes avro, protobuf and jsonSchema."""
    topology: list[Step] | None = Field(None, min_length=1, max_length=MAX_STEPS)
    """The steps of the app. Give this or entrypoint."""
    code: str | None = Field(None, max_length=262_144)
    """An inline Python module, whose names the topology's expressions can use."""
    entrypoint: str | None = Field(None, pattern=ENTRYPOINT_PATTERN, max_length=500)
    """A headrace.Topology in the image, or a function that returns one, as package.module:name."""
    image: str | None = Field(None, min_length=1, max_length=1000)
    """The pods' image. The default is the one that the operator was installed with."""
    requirements: list[Requirement] = Field([], max_length=200)
    """pip requirements, installed before the app starts. Every pod of a revision gets the same versions."""
    package_index: PackageIndex | None = None
    """Where requirements come from. The default is pip's."""
    application_id: Name | None = None
    """The consumer group's id and the prefix of internal topics. The default is <namespace>.<name>.
    It cannot change."""
    parallelism: Parallelism = Parallelism()
    """How many pods and threads run the app. With autoscale, how many it starts with."""
    autoscale: Autoscale | None = None
    """Lets the operator size the app to its load. The size is kept in the status, never in the spec."""
    rollout: Rollout | None = None
    """How a new revision is tried on one pod, and what happens if it fails."""
    processing_guarantee: Literal["exactly_once_v2", "at_least_once"] = "exactly_once_v2"
    """Whether a failure may repeat output. Neither guarantee loses a record."""
    commit_interval: Duration = "1s"
    """How often output, state and input offsets are committed, from 1ms to 5m."""
    failover_timeout: Duration = "30s"
    """How long a thread that has stopped responding keeps its tasks before they move to other threads, from
    1s to 30m. The brokers' group.min.session.timeout.ms, 6s by default, is a lower limit too."""
    standbys: int = Field(0, ge=0, le=2)
    """How many up-to-date copies of each task's stores other instances keep, in other zones and on other
    nodes where there are any. With one, a lost pod's tasks go on with no restore."""
    state_cleanup_delay: Duration = "10m"
    """How long a pod keeps the files of a task that has moved away, in case it comes back."""
    start_from: Annotated[str, AfterValidator(check_start)] = Field("earliest", max_length=64)
    """Where a stream starts when the app first reads it: earliest, latest, or an ISO 8601 time. Tables,
    and partitions that are added later, start at their first record."""
    optimize: bool = True
    """Whether to fuse stateless steps and share internal topics. Final results are the same."""
    default_serdes: DefaultSerdes = DefaultSerdes()
    """How keys and values are stored in topics, where a step does not say."""
    on_error: ErrorPolicy = "fail"
    """What happens to a record that cannot be decoded or makes user code raise: fail, skip, or
    {deadLetterTopic: NAME}."""
    max_record_size: Annotated[Quantity, BeforeValidator(_check_record_size)] = "1M"
    """The largest record that the app writes or repartitions, and the largest row that it stores: bytes,
    or a quantity such as 5Mi, from 1k to 64Mi. A larger one follows onError."""
    discard_stores: list[TopicName] = Field([], max_length=MAX_STEPS)
    """Stores and repartition topics that an edit may remove from the topology, though what they hold
    is then never read again. Their topics are not deleted."""
    queries: Queries | None = None
    """Lets stores be read over HTTP, from any pod. Off unless given."""
    storage: Storage | None = None
    """A persistent volume for each pod's state. Without one, a new pod rebuilds its state from Kafka."""
    resources: Resources | None = None
    """The compute resources of each pod's container. Caches and queues are sized to fit its memory. With
    none, it requests 100m of CPU and 256Mi. Write {} for no request."""
    env: list[EnvVar] | None = Field(None, max_length=200)
    """Environment variables of each pod's container."""
    pod_template: PodTemplate | None = None
    """Merged over the generated pod template. The app's container is named headrace."""
    suspend: bool = False
    """Stops every pod, and keeps the app's state and offsets."""
    on_delete: Literal["keepTopics", "deleteTopics"] = "keepTopics"
    """Whether deleting the StreamApp also deletes its internal topics and its offsets, and so its state.
    Input and output topics always stay."""

    @property
    def cluster(self) -> Kafka:
        """`kafka`, for whatever goes on to use it. Raises InvalidSpecError if it names no brokers."""
        if self.kafka is None or self.kafka.bootstrap_servers is None:
            message = "spec.kafka.bootstrapServers is missing, and no default gives it"
            raise InvalidSpecError(Fault(message, ("spec", "kafka")))
        return self.kafka

    @property
    def max_record_bytes(self) -> int:
        return record_bytes(self.max_record_size)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.topology is None) == (self.entrypoint is None):
            raise ValueError("give either topology or entrypoint")
        if self.code is not None and self.topology is None:
            raise ValueError("code serves the expressions of a topology, and cannot go with entrypoint")
        check_duration_between("commitInterval", self.commit_interval, "1ms", "5m")
        check_duration_between("failoverTimeout", self.failover_timeout, "1s", "30m")
        return self


class Metadata(Model):
    model_config = ConfigDict(extra="ignore")

    name: str = Field(min_length=1)
    namespace: str = "default"


class StreamApp(Model):
    """A stateful, exactly-once Kafka stream app."""

    api_version: Literal["headrace.dev/v1alpha1"]
    kind: Literal["StreamApp"]
    metadata: Metadata
    spec: StreamAppSpec
    # A manifest saved from `kubectl get` has one.
    status: dict[str, Any] | None = None

    @property
    def application_id(self) -> str:
        return self.spec.application_id or f"{self.metadata.namespace}.{self.metadata.name}"

    @model_validator(mode="after")
    def _usable_application_id(self) -> Self:
        try:
            check_name(self.application_id)
        except ValueError as error:
            raise ValueError(f"<namespace>.<name> is the default applicationId, but {error}") from None
        return self
