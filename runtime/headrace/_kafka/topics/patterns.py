"""Finds the topics that a stream's pattern matches, and notices new ones."""

import time
from concurrent.futures import Future, ThreadPoolExecutor

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from headrace._compile.plan.plan import Plan
from headrace._errors import MissingTopicsError, TopicMismatchError
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.errors import error_of, raise_if_lasting

MOST_MATCHED = 1000
_TIMEOUT_S = 5
_LOOK_EVERY_S = 5


def with_matches(plan: Plan, admin: AdminClient, settings: ClientSettings) -> Plan:
    """Raises MissingTopicsError while a pattern matches nothing."""
    if not plan.patterns:
        return plan
    try:
        plan = plan.matching(_list_topics(admin))
    except KafkaException as exception:
        raise_if_lasting(error_of(exception), "list the topics")
        admin.poll(0)
        raise settings.connection.why_silent() from None
    for source in plan.patterns:
        if source.is_unmatched:
            raise MissingTopicsError(f"waiting for a topic that matches {source.pattern} to be created")
        if len(source.topics) > MOST_MATCHED:
            raise TopicMismatchError(
                f"{source.step}: its pattern matches {len(source.topics):,} topics, and a step can read "
                f"{MOST_MATCHED:,}. Narrow it, or share the topics among several apps"
            )
    return plan


class PatternWatch:
    """Lists the topics in the background. The Monitor notices those that are deleted."""

    def __init__(self, admin: AdminClient, plan: Plan) -> None:
        self._admin = admin
        self._plan = plan
        self._background = ThreadPoolExecutor(1) if plan.patterns else None
        self._listing: Future[list[str]] | None = None
        self._asked_at = time.monotonic()

    def new_topic(self) -> str | None:
        if self._listing is None:
            if self._background is not None and time.monotonic() - self._asked_at >= _LOOK_EVERY_S:
                self._listing, self._asked_at = (
                    self._background.submit(_list_topics, self._admin),
                    time.monotonic(),
                )
            return None
        if not self._listing.done():
            return None
        listing, self._listing = self._listing, None
        plan = self._plan
        # A listing that failed is made up for by the next.
        topics = () if listing.exception() else listing.result()
        return next((t for t in topics if t not in plan.sources and plan.matcher_of(t)), None)

    def close(self) -> None:
        if self._background is not None:
            self._background.shutdown()


def _list_topics(admin: AdminClient) -> list[str]:
    return [*admin.list_topics(timeout=_TIMEOUT_S).topics]
