"""Notices when an app has state but no offsets, so that starting would count its input twice."""

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from headrace._log.kafka.clients import ClientSettings
from headrace._log.kafka.committed import CommittedOffsets
from headrace._log.kafka.errors import OffsetsLostError, error_of, raise_if_lasting
from headrace._log.kafka.offsets import OffsetQuery
from headrace._log.kafka.topics import Topics
from headrace._topology.plan import Plan


def check_offsets_exist(admin: AdminClient, plan: Plan, topics: Topics, settings: ClientSettings) -> bool:
    """Return False if the brokers should be asked again."""
    changelogs = [topic for topic in map(plan.changelog_topic, plan.stores) if topic in topics.info]
    if not changelogs or settings.app.spec.start_from != "earliest":
        return True
    group = plan.settings.application_id
    places = [
        (topic, partition) for topic in changelogs for partition in range(topics.info[topic].partitions)
    ]
    committed = CommittedOffsets(settings)
    try:
        if _has_offsets(committed, plan, topics):
            return True
        starts, ends = OffsetQuery.starts(admin, places).result(), OffsetQuery.ends(admin, places).result()
        written = [place[0] for place in places if ends[place] > starts[place]]
        # Asked again, since another thread of a new app may have started meanwhile.
        if not written or _has_offsets(committed, plan, topics):
            return True
    except KafkaException as exception:
        raise_if_lasting(error_of(exception), "give the app's offsets")
        return False
    finally:
        committed.close()
    raise OffsetsLostError(
        f"{written[0]} holds state, but the group {group} has no offsets, so the input would be counted "
        "again. Brokers drop the offsets of a group that was stopped for too long. Set the group's offsets, "
        "or startFrom; or run `headrace reset` to start afresh"
    )


def _has_offsets(committed: CommittedOffsets, plan: Plan, topics: Topics) -> bool:
    """A thread commits an offset of the slots topic, with no transaction, before it writes anything."""
    inputs = [(topic, n) for topic in plan.sources for n in range(topics.info[topic].partitions)]
    return any(committed.ask(places).result() for places in ([(plan.slots_topic, 0)], inputs))
