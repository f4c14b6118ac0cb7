"""Looks up the topics of a plan, creates those that are Headrace's to create, and mends their settings."""

import logging
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AclOperation, AdminClient, NewPartitions, NewTopic  # type: ignore[attr-defined]

from headrace._compile.plan.layout import Layout, lay_out
from headrace._compile.plan.plan import Plan
from headrace._errors import MissingTopicsError, TopicMismatchError
from headrace._kafka.client.clients import BATCH_BYTES, ClientSettings
from headrace._kafka.client.errors import KafkaAccessDeniedError, error_of, raise_if_lasting
from headrace._kafka.client.offsets import OffsetQuery
from headrace._kafka.requests import records as requests
from headrace._kafka.topics.topic_settings import (
    Config,
    Wanted,
    change_config,
    output_rules,
    read_configs,
    record_room,
    spelled,
    wanted_of_outputs,
    wanted_settings,
)
from headrace._verbs.kit.topic_rules import TopicRules

_TIMEOUT_S = 5
_POSITIONS_PARTITIONS = 2
_REFUSED_SETTINGS = (KafkaError.INVALID_CONFIG, KafkaError.POLICY_VIOLATION)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TopicInfo:
    id: str
    partitions: int
    replicas: int


@dataclass(frozen=True)
class Topics:
    layout: Layout
    info: dict[str, TopicInfo]
    configs: dict[str, Config]
    """Empty for a topic whose settings the app may not see."""
    plan: Plan

    @property
    def slots_id(self) -> str:
        return self.info[self.plan.slots_topic].id

    @cached_property
    def internal(self) -> list[str]:
        return sorted(self.info.keys() - {*self.plan.readers, *self.plan.output_topics})

    @cached_property
    def ids(self) -> dict[str, str]:
        return {topic: info.id for topic, info in self.info.items()}

    @cached_property
    def rules(self) -> dict[str, TopicRules]:
        return {topic: output_rules(topic, self.configs[topic]) for topic in self.plan.output_topics}

    @property
    def batch_bytes(self) -> int:
        """The largest batch that every topic which the app writes would take."""
        return min(
            BATCH_BYTES, *(record_room(self.configs[t]) for t in (*self.internal, *self.plan.output_topics))
        )

    def origin(self, topic: str, topic_id: str | None = None) -> str:
        """What a store's files note as their source. After a reset it differs, for a user's topic too."""
        return f"{topic_id or self.info[topic].id} {self.slots_id}"

    def is_replaced(self, topic: str, description: Future[Any]) -> bool:
        """Whether the answer shows that it was deleted since the thread started."""
        if isinstance(failure := description.exception(), KafkaException):
            return error_of(failure).code() == KafkaError.UNKNOWN_TOPIC_OR_PART
        return str(description.result().topic_id) != self.info[topic].id


def prepare_topics(
    admin: AdminClient, plan: Plan, settings: ClientSettings, sizes: Mapping[str, int] | None = None
) -> Topics | None:
    """Return None until the brokers list what has just been created. Every thread may call this at once.

    `sizes` are those of topics that a resize has decided on.
    """
    wanted = wanted_settings(plan, settings.app.spec)
    info = describe_topics(admin, [*(plan.readers | wanted)], settings)
    # A chosen topic that was deleted is made again only when a record names it.
    if deleted := [each for each in plan.chosen if each[0] not in info]:
        for output in deleted:
            del plan.chosen[output]
        wanted = wanted_settings(plan, settings.app.spec)
    if missing := [topic for topic in plan.readers if topic not in info]:
        raise MissingTopicsError(f"waiting for the input topic {', '.join(missing)} to be created")
    if (configs := read_configs(admin, info)) is None:
        return None

    compacted = [topic for topic in plan.sources if configs[topic].get("cleanup.policy") == "compact"]
    layout = lay_out(
        plan, {**(sizes or {}), **{topic: each.partitions for topic, each in info.items()}}, compacted
    )
    for store in layout.reused:
        del wanted[plan.changelog_topic(store)]
    partitions = layout.partitions | {plan.positions_topic: _POSITIONS_PARTITIONS, plan.control_topic: 1}
    partitions[plan.requests_topic] = requests.PARTITIONS
    if new := {topic: partitions.get(topic, layout.slots) for topic in wanted if topic not in info}:
        _create(admin, new, _replicas(plan, info, settings), wanted)
        return None
    topics = Topics(layout, info, configs, plan)
    try:
        for topic, each in wanted.items():
            if each.is_internal and configs[topic]:
                _mend(admin, topics, topic, each)
    except KafkaException:
        return None
    return topics if is_wide_enough(admin, topics, plan.positions_topic, _POSITIONS_PARTITIONS) else None


def create_output(admin: AdminClient, topics: Topics, topic: str, settings: ClientSettings) -> None:
    replicas = _replicas(topics.plan, topics.info, settings)
    _create(admin, {topic: topics.layout.slots}, replicas, {topic: wanted_of_outputs(settings.app.spec)})


def check_creatable(
    admin: AdminClient, topics: Topics, sizes: Mapping[str, int], settings: ClientSettings
) -> None:
    """Raises KafkaRefusedError if the brokers would not make these topics."""
    new = [NewTopic(t, count, _replicas(topics.plan, topics.info, settings)) for t, count in sizes.items()]
    for topic, future in admin.create_topics(new, validate_only=True, request_timeout=_TIMEOUT_S).items():
        if isinstance(failure := future.exception(), KafkaException):
            raise_if_lasting(error_of(failure), f"create the topic {topic}")


def is_wide_enough(admin: AdminClient, topics: Topics, topic: str, partitions: int) -> bool:
    """If not, it is widened, and the topics should be looked up again."""
    if topics.info[topic].partitions >= partitions:
        return True
    try:
        admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
    except KafkaException as exception:
        # Another thread may have done it.
        if (error := error_of(exception)).code() != KafkaError.INVALID_PARTITIONS:
            raise_if_lasting(error, f"widen the topic {topic}")
    return False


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


def _replicas(plan: Plan, info: dict[str, TopicInfo], settings: ClientSettings) -> int:
    return settings.app.spec.cluster.replication_factor or max(info[t].replicas for t in plan.sources)


def _create(admin: AdminClient, partitions: dict[str, int], replicas: int, wanted: dict[str, Wanted]) -> None:
    choices = {topic: wanted[topic].choices() for topic in partitions}
    while choices:
        new = [NewTopic(t, partitions[t], replicas, config=configs.pop(0)) for t, configs in choices.items()]
        for topic, future in admin.create_topics(new, request_timeout=_TIMEOUT_S).items():
            try:
                future.result()
            except KafkaException as exception:
                if (error := error_of(exception)).code() in _REFUSED_SETTINGS and choices[topic]:
                    log.warning("Creating %s with fewer settings: %s", topic, error.str())
                    continue
                raise_if_lasting(error, f"create the topic {topic}")
            del choices[topic]


def _mend(admin: AdminClient, topics: Topics, topic: str, wanted: Wanted) -> None:
    actual = topics.configs[topic]
    faults = wanted.faults(actual)
    changes = faults | {name: value for name, value in wanted.users.items() if actual.get(name) != value}
    if not changes:
        return
    if (refusal := change_config(admin, topic, changes)) is None:
        actual |= changes
        return
    found = {name: actual.get(name, "") for name in changes}
    message = (
        f"{topic} has {spelled(found)}, and the app {'needs' if faults else 'asks for'} {spelled(changes)}. "
        f"Change the topic, or allow the app AlterConfigs on it. Kafka said: {refusal.str()}"
    )
    lineage = (topics.plan.slots_topic, 0)
    # An app that has run like this goes on. It stops if retention really takes records that it needs.
    if faults and not OffsetQuery.ends(admin, [lineage]).result()[lineage]:
        raise TopicMismatchError(message)
    log.warning("%s", message)
