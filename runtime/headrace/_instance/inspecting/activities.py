"""What a thread on Kafka is doing when it is in no step. The innermost of these functions decides."""

from collections.abc import Callable
from types import CodeType

from headrace._kafka.tasks.feeder import Feeder
from headrace._kafka.tasks.restore import Restorer
from headrace._kafka.tasks.writer import KafkaWriter
from headrace._kafka.thread import StreamThread
from headrace.model.inspection import Activity

_FUNCTIONS: dict[Callable[..., object], Activity] = {
    StreamThread._fetch: "fetching",
    Feeder.route: "fetching",
    KafkaWriter.send: "sending",
    KafkaWriter.end_batch: "sending",
    StreamThread._commit: "committing",
    Restorer.take_turn: "restoring",
}
ON_KAFKA: dict[CodeType, Activity] = {function.__code__: doing for function, doing in _FUNCTIONS.items()}
