"""The group's coordinator changes whenever brokers are restarted, and tasks must still move afterwards."""

import contextlib

from confluent_kafka import ElectionType

from tests.harness.kafka import KafkaCluster
from tests.harness.waiting import wait_for
from tests.kafka.apps import App
from tests.kafka.counting import Counting


def test_threads_follow_a_coordinator_that_dies_and_then_takes_its_place_back(tmp_path):
    with KafkaCluster(brokers=3) as kafka, contextlib.closing(App(kafka, tmp_path)) as app:
        counting = Counting(app, 3)
        instance = app.start().wait_until_ready()

        def coordinator():
            return kafka.describe_group(app.id).coordinator.id

        def add_a_thread(count):
            instance.set_threads(count)
            wait_for("the new count", lambda: instance.status()["wantedThreads"] == count)
            app.wait_until_settled([instance], tasks=3)
            counting.feed()
            counting.check()

        def has_its_place_back():
            kafka.admin.elect_leaders(ElectionType.PREFERRED).result()
            return coordinator() == preferred

        counting.feed()
        counting.check()
        kafka.kill_broker(preferred := coordinator())
        wait_for("the broker to be unlisted", lambda: len(kafka.admin.list_topics(timeout=5).brokers) == 2)
        add_a_thread(2)
        kafka.start_broker(preferred)
        wait_for("the preferred coordinator", has_its_place_back)
        add_a_thread(3)
        assert "lost touch" not in instance.log()
        assert "silent for too long" not in instance.log()
