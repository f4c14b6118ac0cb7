"""Opens the output topics that records name for themselves.

The ledger's order decides which topics are within the limit, so that all threads and restarts agree.
"""

import time

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from headrace._compile.graph.nodes import Sink
from headrace._errors import ServiceUnavailable
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.errors import KafkaRefusedError, KafkaUnreachableError
from headrace._kafka.tasks.ledger.first_start import append_start, read_start
from headrace._kafka.tasks.ledger.log import LedgerCopy
from headrace._kafka.tasks.ledger.records import Start
from headrace._kafka.topics.topic_settings import Config, output_rules, read_configs
from headrace._kafka.topics.topics import TopicInfo, Topics, create_output, describe_topics

_PATIENCE_S, _ASK_AGAIN_S = 5, 0.02


class ProducerOutgrown(BaseException):
    """A topic takes smaller batches than the producer makes, so the thread must be built anew."""


class ChosenTopics:
    def __init__(self, admin: AdminClient, topics: Topics, settings: ClientSettings) -> None:
        self._admin = admin
        self._topics = topics
        self._settings = settings
        self._ledger = LedgerCopy(admin, topics.plan, topics.slots_id, settings)

    def open(self, sink: Sink, most: int) -> bool:
        """It waits for the brokers, once for each topic. Raises ServiceUnavailable."""
        try:
            if not self._is_within(sink.topic, most):
                return False
            info, config = self._found_or_made(sink.topic)
        except (KafkaException, KafkaUnreachableError) as error:
            raise ServiceUnavailable(
                f"cannot open the topic {sink.topic}: {error}", "KafkaUnreachable"
            ) from None
        except KafkaRefusedError as refusal:
            # It is no fault of the record, which must not be skipped for it.
            raise ServiceUnavailable(str(refusal), refusal.reason) from None
        topics = self._topics
        batch_bytes = topics.batch_bytes
        topics.plan.chosen[sink.topic, sink.id] = sink
        topics.info[sink.topic], topics.configs[sink.topic] = info, config
        topics.rules[sink.topic] = output_rules(sink.topic, config)
        if topics.batch_bytes < batch_bytes:
            raise ProducerOutgrown(f"{sink.topic} takes only small batches")
        return True

    def _is_within(self, topic: str, most: int) -> bool:
        chosen = self._ledger.start.chosen
        if topic not in chosen and len(chosen) < most:
            chosen = read_start(self._ledger).chosen
        if topic not in chosen and len(chosen) < most:
            if not append_start(self._settings, self._ledger, Start(self._topics.slots_id, chosen=[topic])):
                raise KafkaUnreachableError("the ledger took no record")
            chosen = read_start(self._ledger).chosen
        return topic in chosen[:most]

    def _found_or_made(self, topic: str) -> tuple[TopicInfo, Config]:
        give_up_at = time.monotonic() + _PATIENCE_S
        while time.monotonic() < give_up_at:
            if (info := describe_topics(self._admin, [topic], self._settings).get(topic)) is None:
                create_output(self._admin, self._topics, topic, self._settings)
            elif configs := read_configs(self._admin, [topic]):
                return info, configs[topic]
            time.sleep(_ASK_AGAIN_S)
        raise KafkaUnreachableError("the brokers do not list it yet")
