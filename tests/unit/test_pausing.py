"""librdkafka may skip records if a partition is paused before it has delivered one since its last seek."""

from types import SimpleNamespace
from unittest import mock

from confluent_kafka import TopicPartition

from headrace._kafka.tasks import owned_task

PLACE = ("in", 0)


def test_a_partition_is_paused_only_once_it_has_delivered_since_it_was_sought():
    services = mock.MagicMock()
    services.settings.queue_bytes = 1 << 20
    services.consumer.position.return_value = [TopicPartition(*PLACE, 7)]
    part = mock.MagicMock(inputs={"in": None})
    with mock.patch.object(owned_task, "task_part", return_value=part):
        task = owned_task.OwnedTask(services, part, 0, is_copy=False)
    task.running = SimpleNamespace(surplus=lambda topic: 0, lookahead=object())

    def requests(*resting):
        services.consumer.reset_mock()
        task.limit_fetching(1, set(resting))
        return [name for name, *_ in services.consumer.method_calls]

    for _ in range(2):
        assert requests(PLACE) == []
        task.note_delivery(PLACE, 10)
        assert requests(PLACE) == ["pause"]
        assert requests() == ["resume", "position", "seek"]
