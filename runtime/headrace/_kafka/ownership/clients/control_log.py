"""Reads and writes the control topic. No call waits, and the reader is the only judge of what has landed."""

import logging
from collections.abc import Generator

from confluent_kafka import Consumer, KafkaError, Message, Producer
from confluent_kafka import TopicPartition as KafkaPartition
from confluent_kafka.admin import AdminClient

from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.errors import raise_if_lasting
from headrace._kafka.client.fetcher import Fetcher
from headrace._kafka.client.offsets import OffsetQuery, answer
from headrace._kafka.ownership.events import Read
from headrace._kafka.ownership.outbox import RESEND_S
from headrace._kafka.ownership.records import Record, decode, encode

_BATCH = 500
_READER = {
    "isolation.level": "read_uncommitted",
    # The fold notices a gap by itself.
    "auto.offset.reset": "earliest",
    # A new record ends the wait.
    "fetch.wait.max.ms": 500,
}
# What is still wanted by then has been sent again.
_WRITER = {"message.timeout.ms": int(5000 * RESEND_S)}

log = logging.getLogger(__name__)


class ControlLog:
    def __init__(self, settings: ClientSettings, admin: AdminClient, topic: str) -> None:
        self._admin = admin
        self._topic = topic
        self._failure: KafkaError | None = None
        self._reader = Consumer(settings.reader() | _READER)
        self._first_end: int | None = None
        self._opening = self._open()
        self._writer_settings = settings.appender() | _WRITER
        self._writer = Producer(self._writer_settings)

    def append(self, record: Record) -> None:
        self._writer.produce(self._topic, encode(record), partition=0, on_delivery=self._delivered)

    def trim(self, offset: int) -> None:
        """If it fails, the next snapshot makes up for it."""
        self._admin.delete_records([KafkaPartition(self._topic, 0, offset)])

    def read(self) -> Read | None:
        self._writer.poll(0)
        if self._failure is not None:
            raise_if_lasting(self._failure, f"let the app write to {self._topic}")
            # A client may lose track of a leader for good, and a planner that cannot write stops every move.
            log.warning("Taking a new client to write to %s: %s", self._topic, self._failure.str())
            self._drop_writer()
            self._writer, self._failure = Producer(self._writer_settings), None
        records, end = [], next(self._opening, None)
        for message in self._reader.consume(_BATCH, 0):
            if (error := message.error()) is None:
                records.append((message.offset() or 0, decode(message.value() or b"", self._topic)))
            elif error.code() == KafkaError._PARTITION_EOF:
                end = message.offset()
            else:
                raise_if_lasting(error, f"let the app read {self._topic}")
        if records and self._first_end is not None and records[-1][0] + 1 >= self._first_end:
            end, self._first_end = end or self._first_end, None
        if end is not None and records:
            end = max(end, records[-1][0] + 1)
        return Read(records, end) if records or end is not None else None

    def close(self) -> None:
        self._reader.close()
        self._drop_writer()

    def _drop_writer(self) -> None:
        self._writer.purge(blocking=False)
        self._writer.poll(0)
        # Its callbacks refer back to this object, and its threads must not wait for a collection.
        del self._writer

    def _open(self) -> Generator[int | None]:
        """Gives the topic's end if it is empty. librdkafka would take half a second to find either end."""
        place = (self._topic, 0)
        start = (yield from answer(OffsetQuery.starts, self._admin, [place]))[place]
        end = (yield from answer(OffsetQuery.ends, self._admin, [place]))[place]
        Fetcher(self._reader).fetch_from({place: start})
        if start == end:
            yield end
        else:
            self._first_end = end

    def _delivered(self, error: KafkaError | None, _: Message) -> None:
        self._failure = self._failure or error
