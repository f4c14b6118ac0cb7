"""Makes sure that a topic is still the one that the thread started with.

Clients follow a topic by its name. If it is deleted and made again, they go on at their old offsets. If an
input gains partitions, time must not move on, nor a row change, without the records that are in those.
"""

import concurrent.futures
from collections.abc import Callable, Collection, Generator
from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from headrace._kafka.client.offsets import pause
from headrace._kafka.topics.topics import Topics, request_descriptions, topic_info

# The question goes to any one broker, and a commit must not depend on that one.
_PATIENCE_S = 0.5


class TopicGuard:
    def __init__(self, admin: AdminClient, topics: Topics) -> None:
        self._admin = admin
        self._topics = topics
        self._asked: dict[str, Future[Any]] = {}
        self.changed_topic: str | None = None
        plan = topics.plan
        self._inputs = set(plan.sources) if plan.stores else set()
        # Tasks below a repartition go by these too. A pattern may have too many to ask about each time.
        self._always = {topic for topic in self._inputs if not plan.sources[topic].pattern}

    def ask(self, names: Collection[str]) -> Callable[[], None]:
        """For a commit, once its records are read and written. Call the result before the commit ends."""
        if not all(answer.done() for answer in self._asked.values()):
            return self._refuse_if_changed
        self._asked = request_descriptions(self._admin, self._always.union(self._topics.info.keys() & names))
        return self._await_answers

    def confirm(self, names: Collection[str]) -> Generator[None]:
        """Never ends if one is replaced: the thread is then about to start again."""
        while names:
            answers = request_descriptions(self._admin, names)
            while not all(answer.done() for answer in answers.values()):
                yield
            if not any(each.exception() or self._topics.is_replaced(t, each) for t, each in answers.items()):
                return
            yield from pause()

    def _await_answers(self) -> None:
        concurrent.futures.wait(self._asked.values(), _PATIENCE_S)
        for topic, answer in self._asked.items():
            if answer.done() and (self._topics.is_replaced(topic, answer) or self._is_widened(topic, answer)):
                self.changed_topic = topic
        self._refuse_if_changed()

    def _is_widened(self, topic: str, answer: Future[Any]) -> bool:
        if topic not in self._inputs or answer.exception():
            return False
        return topic_info(answer.result()).partitions > self._topics.info[topic].partitions

    def _refuse_if_changed(self) -> None:
        if self.changed_topic is not None:
            raise KafkaException(
                KafkaError(KafkaError._UNKNOWN_TOPIC, f"{self.changed_topic} was deleted or widened")
            )
