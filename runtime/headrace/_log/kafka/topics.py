"""Looks up the topics of a plan, and creates those that are Headrace's to create."""

from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AclOperation,
    AdminClient,
    ConfigResource,
    NewPartitions,
    NewTopic,
    ResourceType,
)

from headrace._errors import MissingTopicsError
from headrace._log.kafka.clients import ClientSettings
from headrace._log.kafka.errors import KafkaAccessDeniedError, error_of, raise_if_lasting
from headrace._topology.analysis import reusable_sources
from headrace._topology.layout import Layout, lay_out
from headrace._topology.nodes import Repartition
from headrace._topology.plan import Plan

_TIMEOUT_S = 5
_SEGMENT_BYTES = str(64 << 20)
_LARGE_RECORDS = {"max.message.bytes": str(16 << 20)}
_CHANGELOG = {"cleanup.policy": "compact", "segment.bytes": _SEGMENT_BYTES, **_LARGE_RECORDS}
_NEVER_EXPIRES = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
# Records are purged once they are processed, and never by age.
_REPARTITION = {**_NEVER_EXPIRES, "segment.bytes": _SEGMENT_BYTES, **_LARGE_RECORDS}


@dataclass(frozen=True)
class TopicInfo:
    id: str
    partitions: int
    replicas: int


@dataclass(frozen=True)
class Topics:
    layout: Layout
    info: dict[str, TopicInfo]
    slots_id: str

    def origin(self, topic: str) -> str:
        """What a store's files note as their source. After a reset it differs, for a user's topic too."""
        return f"{self.info[topic].id} {self.slots_id}"


def prepare_topics(admin: AdminClient, plan: Plan, settings: ClientSettings) -> Topics | None:
    """Return None until the brokers list what has just been created. Every thread may call this at once."""
    configs = {plan.repartition_topic(node): _REPARTITION for node in plan.graph.of_type(Repartition)}
    configs |= {plan.changelog_topic(store): _CHANGELOG for store in plan.stores}
    # It holds the app's lineage.
    configs[plan.slots_topic] = _NEVER_EXPIRES
    configs |= {topic: {} for topic in plan.output_topics if topic not in plan.readers}
    if dead_letters := plan.settings.dead_letter_topic:
        # With its added headers, a record that just fitted its own topic would not fit a default one.
        configs[dead_letters] = _LARGE_RECORDS
    info = describe_topics(admin, [*plan.readers, *configs], settings)
    if missing := [topic for topic in plan.readers if topic not in info]:
        raise MissingTopicsError(f"waiting for the input topic {', '.join(missing)} to be created")

    compacted = _compacted(admin, reusable_sources(plan).values())
    if compacted is None:
        return None
    layout = lay_out(plan, {topic: each.partitions for topic, each in info.items()}, compacted)
    for store in layout.reused:
        del configs[plan.changelog_topic(store)]
    replicas = settings.app.spec.kafka.replication_factor or max(info[t].replicas for t in plan.sources)
    if new := [
        NewTopic(topic, layout.partitions.get(topic, layout.slots), replicas, config=config)
        for topic, config in configs.items()
        if topic not in info
    ]:
        _await(
            admin.create_topics(new, request_timeout=_TIMEOUT_S), "create", KafkaError.TOPIC_ALREADY_EXISTS
        )
        return None
    if info[plan.slots_topic].partitions < layout.slots:
        widened = admin.create_partitions([NewPartitions(plan.slots_topic, layout.slots)])
        _await(widened, "widen", KafkaError.INVALID_PARTITIONS)
        return None
    return Topics(layout, info, info[plan.slots_topic].id)


def request_descriptions(admin: AdminClient, topics: Iterable[str]) -> dict[str, Future[Any]]:
    return admin.describe_topics(TopicCollection(list(topics)), request_timeout=_TIMEOUT_S)


def topic_info(description: Any) -> TopicInfo:
    partitions = description.partitions
    return TopicInfo(str(description.topic_id), len(partitions), len(partitions[0].replicas))


def describe_topics(admin: AdminClient, topics: list[str], settings: ClientSettings) -> dict[str, TopicInfo]:
    """Of those that exist."""
    info = {}
    for topic, future in (request_descriptions(admin, topics) if topics else {}).items():
        try:
            info[topic] = topic_info(future.result())
        except KafkaException as exception:
            if (error := error_of(exception)).code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise_if_lasting(error, f"describe the topic {topic}")
                admin.poll(0)
                raise settings.connection.why_silent() from None
    return info


def check_writable(admin: AdminClient, plan: Plan, topics: Topics) -> None:
    """For after a denied write, since a producer does not say to which topic."""
    written = sorted({*plan.output_topics, *topics.info.keys() - plan.readers.keys()})
    answers = admin.describe_topics(
        TopicCollection(written), include_authorized_operations=True, request_timeout=_TIMEOUT_S
    )
    described = [answer.result() for answer in answers.values() if not answer.exception()]
    if denied := [
        each.name for each in described if AclOperation.WRITE not in (each.authorized_operations or [])
    ]:
        names = ", ".join(denied)
        raise KafkaAccessDeniedError(f"Kafka refused the app's records, for lack of an ACL to write {names}")


def _compacted(admin: AdminClient, topics: Iterable[str]) -> list[str] | None:
    """Those that keep each key's last record for ever. None if the brokers should be asked again."""
    compacted = []
    resources = [ConfigResource(ResourceType.TOPIC, topic) for topic in topics]
    answers = admin.describe_configs(resources, request_timeout=_TIMEOUT_S) if resources else {}
    for resource, future in answers.items():
        try:
            if future.result()["cleanup.policy"].value == "compact":
                compacted.append(resource.name)
        except KafkaException as exception:
            if error_of(exception).code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
                return None
    return compacted


def _await(futures: dict[str, Future[Any]], verb: str, done_by_another: int) -> None:
    for topic, future in futures.items():
        try:
            future.result()
        except KafkaException as exception:
            if (error := error_of(exception)).code() != done_by_another:
                raise_if_lasting(error, f"{verb} the topic {topic}")
