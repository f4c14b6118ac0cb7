"""What a starting thread does about a resize: it makes the new topics, or calls the resize off."""

import logging
from dataclasses import replace

from confluent_kafka.admin import AdminClient

from headrace._compile.evolution.resizes import Resizes
from headrace._compile.plan.plan import Plan
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.resizing.wish import wish_of
from headrace._kafka.topics.lineage_log import LineageLog
from headrace._kafka.topics.topics import Topics, is_wide_enough, prepare_topics

log = logging.getLogger(__name__)


def with_next_topics(
    admin: AdminClient, topics: Topics, lineage: LineageLog, settings: ClientSettings
) -> Topics | None:
    """For after the plan has been claimed. None if the brokers should be asked again.

    Raises TopicMismatchError if the spec asks for a resize that cannot be done.
    """
    plan, resizes = topics.plan, lineage.resizes
    wish = wish_of(plan, topics.layout)
    if not resizes.is_under_way:
        return topics
    if wish.shape != resizes.shape:
        log.info("Calling off the change of partitions, since this thread's spec or topics differ")
        lineage.append(resizes.step("calledOff"))
        return None
    after = _plan_after(plan, resizes)
    sizes = {after.internal_topic(change.key): change.after for change in resizes.changes}
    if (new := prepare_topics(admin, after, settings, sizes)) is None:
        return None
    if not is_wide_enough(admin, topics, plan.slots_topic, new.layout.slots):
        return None
    info, configs = new.info | topics.info, new.configs | topics.configs
    return replace(topics, info=info, configs=configs, next=replace(new, info=info, configs=configs))


def _plan_after(plan: Plan, resizes: Resizes) -> Plan:
    counts = {change.name: change.after for change in resizes.changes if change.kind == "store"}
    placement = plan.placement
    return plan.placed(
        replace(placement, generations=resizes.next_generations, counts={**placement.counts, **counts})
    )
