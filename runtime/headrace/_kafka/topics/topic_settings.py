"""The settings that Headrace gives the topics it creates, and what it makes of those that exist."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ResourceType,
)

from headrace._compile.graph.nodes import Repartition
from headrace._compile.plan.plan import Plan
from headrace._kafka.client.errors import error_of
from headrace._verbs.kit.topic_rules import UNLIMITED, TopicRules
from headrace.model.app import StreamAppSpec

Config = dict[str, str]

_TIMEOUT_S = 5
_MAX_BYTES = "max.message.bytes"
# What a batch of one record takes beside its key, its value and its headers.
_FRAMING_BYTES = 512
_USUAL_MAX_BYTES = 1_048_588
_USUAL_TOMBSTONE_MS = 86_400_000
_COMPACTED = {"cleanup.policy": "compact"}
# Records are purged once they are processed, and never by age.
_NEVER_EXPIRES = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_SMALL_SEGMENTS = {"segment.bytes": str(64 << 20)}
# Kafka counts a record's age from its timestamp, which for a result is an event time. So size is the bound.
_KEEPS_OLD_RESULTS = {"retention.ms": "-1", "retention.bytes": str(10 << 30)}
_TAKES_ANY_TIME = {f"message.timestamp.{side}.max.ms": str(2**63 - 1) for side in ("before", "after")}
_MAY_PASS = (
    KafkaError._TIMED_OUT,
    KafkaError._TRANSPORT,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Wanted:
    """The settings of one topic that the app writes."""

    needed: Config = field(default_factory=dict)
    """Without these, the app would lose data."""
    least_bytes: int = 0
    """The max.message.bytes below which it could not write every record."""
    preferred: tuple[Config, ...] = ({},)
    """For a new topic: the first of these that the brokers accept."""
    users: Config = field(default_factory=dict)
    is_internal: bool = False

    def choices(self) -> list[Config]:
        return [each | self.needed | self.users for each in self.preferred]

    def faults(self, actual: Config) -> Config:
        """The settings to change so that the app can rely on the topic, with their right values."""
        wrong = {name: value for name, value in self.needed.items() if actual.get(name, value) != value}
        if int(actual.get(_MAX_BYTES, UNLIMITED)) < self.least_bytes and _MAX_BYTES not in self.users:
            wrong[_MAX_BYTES] = self.choices()[0][_MAX_BYTES]
        return wrong


def message_bytes(spec: StreamAppSpec) -> int:
    """Room for the largest record, with a dead letter's added headers or a row's encoding on top."""
    return spec.max_record_bytes + (1 << 20)


def wanted_settings(plan: Plan, spec: StreamAppSpec) -> dict[str, Wanted]:
    """For each topic that Headrace creates if it is missing."""
    for_internal, for_outputs = map(
        _as_text, (spec.cluster.internal_topic_config, spec.cluster.output_topic_config)
    )
    least, roomy = spec.max_record_bytes + _FRAMING_BYTES, {_MAX_BYTES: str(message_bytes(spec))}

    def internal(needed: Config, preferred: Config) -> Wanted:
        return Wanted(needed, least if _MAX_BYTES in preferred else 0, (preferred,), for_internal, True)

    repartitions = map(plan.repartition_topic, plan.graph.of_type(Repartition))
    wanted = dict.fromkeys(repartitions, internal(_NEVER_EXPIRES, _SMALL_SEGMENTS | roomy))
    wanted |= dict.fromkeys(
        map(plan.changelog_topic, plan.stores), internal(_COMPACTED, _SMALL_SEGMENTS | roomy)
    )
    wanted[plan.positions_topic] = internal(_COMPACTED, _SMALL_SEGMENTS)
    wanted[plan.slots_topic] = internal(_NEVER_EXPIRES, {})
    wanted[plan.control_topic] = internal(_NEVER_EXPIRES, _SMALL_SEGMENTS)
    wanted[plan.requests_topic] = internal(_NEVER_EXPIRES, roomy)
    outputs = (topic for topic in plan.output_topics if topic not in plan.readers)
    wanted |= dict.fromkeys(outputs, wanted_of_outputs(spec))
    if dead_letters := plan.settings.dead_letter_topic:
        # They are stamped when they are written, so the brokers' retention suits them.
        wanted[dead_letters] = Wanted(preferred=(roomy,), users=for_outputs)
    return wanted


def wanted_of_outputs(spec: StreamAppSpec) -> Wanted:
    is_large = spec.max_record_bytes + _FRAMING_BYTES > _USUAL_MAX_BYTES
    size = {_MAX_BYTES: str(message_bytes(spec))} if is_large else {}
    # Brokers before 3.6 lack the timestamp settings, and a cluster's policy may forbid any of them.
    choices = (size | _KEEPS_OLD_RESULTS | _TAKES_ANY_TIME, size | _KEEPS_OLD_RESULTS, size)
    return Wanted(preferred=choices, users=_as_text(spec.cluster.output_topic_config))


def read_configs(admin: AdminClient, topics: Iterable[str]) -> dict[str, Config] | None:
    """Empty for a topic whose settings the app may not see. None if the brokers should be asked again."""
    resources = [ConfigResource(ResourceType.TOPIC, topic) for topic in topics]
    configs: dict[str, Config] = {}
    for resource, future in admin.describe_configs(resources, request_timeout=_TIMEOUT_S).items():
        try:
            entries = future.result().items()
        except KafkaException as exception:
            if error_of(exception).code() in _MAY_PASS:
                return None
            entries = ()
        configs[resource.name] = {name: entry.value for name, entry in entries if entry.value is not None}
    return configs


def change_config(admin: AdminClient, topic: str, changes: Config) -> KafkaError | None:
    """Returns why the brokers refused, if they did. Raises KafkaException if they gave no answer."""
    entries = [ConfigEntry(*each, incremental_operation=AlterConfigOpType.SET) for each in changes.items()]
    resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=entries)
    try:
        admin.incremental_alter_configs([resource], request_timeout=_TIMEOUT_S)[resource].result()
    except KafkaException as exception:
        if error_of(exception).code() in _MAY_PASS:
            raise
        return error_of(exception)
    log.info("Changed the settings of %s: %s", topic, spelled(changes))
    return None


def spelled(config: Config) -> str:
    return ", ".join(f"{name}={value}" for name, value in config.items())


def record_room(config: Config) -> int:
    """How large a record the topic takes."""
    return max(1, int(config.get(_MAX_BYTES, UNLIMITED)) - _FRAMING_BYTES)


def tombstone_seconds(config: Config) -> float:
    """For how long compaction keeps the record that deletes a key."""
    return int(config.get("delete.retention.ms", _USUAL_TOMBSTONE_MS)) / 1000


def output_rules(topic: str, config: Config) -> TopicRules:
    policies = config.get("cleanup.policy", "")
    if config.get("message.timestamp.type") == "LogAppendTime":
        return TopicRules(topic, record_room(config), "compact" in policies)

    def limit(name: str) -> int:
        return UNLIMITED if (value := int(config.get(name, -1))) < 0 else value

    # Before Kafka 4, one setting could bound both sides.
    either_side = limit("message.timestamp.difference.max.ms")
    before, after = (min(either_side, limit(name)) for name in _TAKES_ANY_TIME)
    retention = limit("retention.ms") if "delete" in policies else UNLIMITED
    return TopicRules(topic, record_room(config), "compact" in policies, before, after, retention)


def _as_text(config: Mapping[str, object] | None) -> Config:
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in (config or {}).items()
    }
