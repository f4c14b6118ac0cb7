"""What happens to topics and groups on a real cluster, done at once."""

import contextlib
import signal

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import NewPartitions
from typer.testing import CliRunner

from headrace._cli.main import app as command
from tests.harness.waiting import wait_for

COPY_STEPS = "[stream: {topic: $input}, to: {topic: $output}]"


def leave(instance):
    """Stop it so that its group is empty at once."""
    instance.stop(signal.SIGINT)


def leave_after_fault(app, instance):
    """A thread that has failed stays a member for failoverTimeout."""
    instance.kill()
    wait_for("the group to be empty", lambda: not app.members())


def expire_offsets(app):
    """Brokers do the same to a group that has been empty for offsets.retention.minutes."""

    def delete():
        app.kafka.admin.delete_consumer_groups([app.id])[app.id].result()
        return True

    wait_for("the group to be deleted", delete)


def set_offset(app, name, offset, partition=0):
    settings = {"bootstrap.servers": app.kafka.bootstrap_servers, "group.id": app.id}
    with contextlib.closing(Consumer(settings)) as consumer:
        consumer.commit(offsets=[TopicPartition(app.topic(name), partition, offset)], asynchronous=False)


def delete_records(app, name):
    """As retention does, to all of them. Gives the end of partition 0."""
    ends = app.kafka.end_offsets(app.topic(name))
    places = [TopicPartition(app.topic(name), partition, end) for partition, end in ends.items()]
    for deletion in app.kafka.admin.delete_records(places).values():
        deletion.result()
    return ends[0]


def replace_topic(app, name, partitions=1, **config):
    app.kafka.delete_topic(app.topic(name))
    app.kafka.create_topic(app.topic(name), partitions, **config)


def widen(app, name, partitions):
    topic = app.topic(name)
    app.kafka.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
    wait_for("the new leaders", lambda: len(app.kafka.end_offsets(topic)) == partitions)


def reset(app, *options, answer=None):
    return CliRunner().invoke(command, ["reset", str(app.path), *options], input=answer)


def send_numbers(app, numbers, name="input"):
    app.produce(name, [(b"%d" % number, b"%d" % number) for number in numbers])


def wait_for_numbers(app, expected):
    """The output holds each of these once, and no other."""

    def written():
        return sorted(int(message.value()) for message in app.read())

    wait_for("the output", lambda: set(written()) >= set(expected))
    assert written() == sorted(expected)
