"""Notices when an app has state but no offsets, so that starting would count its input twice."""

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException
from confluent_kafka.admin import AdminClient

from headrace._log.kafka.clients import ClientSettings
from headrace._log.kafka.errors import OffsetsLostError, error_of, raise_if_lasting
from headrace._log.kafka.offsets import OffsetQuery
from headrace._log.kafka.topics import Topics
from headrace._topology.plan import Plan

_TIMEOUT_S = 5


def check_offsets_exist(admin: AdminClient, plan: Plan, topics: Topics, settings: ClientSettings) -> bool:
    """Return False if the brokers should be asked again."""
    changelogs = [topic for topic in map(plan.changelog_topic, plan.stores) if topic in topics.info]
    if not changelogs or settings.app.spec.start_from != "earliest":
        return True
    group = plan.settings.application_id
    places = [
        (topic, partition) for topic in changelogs for partition in range(topics.info[topic].partitions)
    ]
    try:
        if _has_offsets(admin, group):
            return True
        starts, ends = OffsetQuery.starts(admin, places).result(), OffsetQuery.ends(admin, places).result()
        written = [place[0] for place in places if ends[place] > starts[place]]
        # Asked again, since another thread of a new app may have started meanwhile.
        if not written or _has_offsets(admin, group):
            return True
    except KafkaException as exception:
        raise_if_lasting(error_of(exception), "give the app's offsets")
        return False
    raise OffsetsLostError(
        f"{written[0]} holds state, but the group {group} has no offsets, so the input would be counted "
        "again. Brokers drop the offsets of a group that was stopped for too long. Set the group's offsets, "
        "or startFrom; or delete the app's internal topics to start afresh"
    )


def _has_offsets(admin: AdminClient, group: str) -> bool:
    """A thread commits an offset of the slots topic before it writes anything."""
    asked = admin.list_consumer_group_offsets(
        [ConsumerGroupTopicPartitions(group)], request_timeout=_TIMEOUT_S
    )
    return any(answer.offset >= 0 for answer in asked[group].result().topic_partitions or ())
