"""Makes the topics that a resize moves to. Its functions give None if the brokers should be asked again."""

import logging
from dataclasses import replace

from confluent_kafka.admin import AdminClient

from headrace._compile.evolution.resizes import Resizes
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.resizing.wish import Wish
from headrace._kafka.topics.lineage_log import LineageLog
from headrace._kafka.topics.topics import Topics, is_wide_enough, prepare_topics

log = logging.getLogger(__name__)


def join_resize(
    admin: AdminClient, topics: Topics, wish: Wish, lineage: LineageLog, settings: ClientSettings
) -> Topics | None:
    """For a thread that starts, and has claimed its plan. It calls off a resize that is not what it wants.

    Gives the topics for after the one that is under way, or else the present ones.
    """
    resizes = lineage.resizes
    if not resizes.is_under_way:
        return topics
    if wish.shape == resizes.shape:
        return topics_after(admin, topics, resizes, settings)
    log.info("Calling off the change of partitions, since this thread's spec or topics differ")
    lineage.append(resizes.step("calledOff"))
    return None


def topics_after(
    admin: AdminClient, topics: Topics, resizes: Resizes, settings: ClientSettings
) -> Topics | None:
    placement = topics.plan.placement
    counts = {change.name: change.after for change in resizes.changes if change.kind == "store"}
    plan = topics.plan.placed(
        replace(placement, generations=resizes.next_generations, counts={**placement.counts, **counts})
    )
    sizes = {plan.internal_topic(change.key): change.after for change in resizes.changes}
    after = prepare_topics(admin, plan, settings, sizes)
    return after if after and is_wide_enough(admin, after, plan.slots_topic, after.layout.slots) else None
