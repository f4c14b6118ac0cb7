"""A broker that thaws can list no brokers at all, after which a client may never find one again."""

import pytest

from tests.kafka.counting import Counting

# That takes a rare race, so here the thread's first client of a kind is given nowhere to connect to.
FIRST_IS_STRANDED = """
from confluent_kafka import Consumer
from confluent_kafka.admin import AdminClient
from headrace._kafka import thread
from headrace._kafka.ownership.clients import group

NOWHERE = {"bootstrap.servers": ""}

def first_with(module, name, strand):
    original = getattr(module, name)
    def once(first, *rest):
        setattr(module, name, original)
        return original(strand(first), *rest)
    setattr(module, name, once)
"""


@pytest.mark.parametrize(
    "strand",
    [
        "first_with(group, 'Consumer', lambda settings: settings | NOWHERE)",
        pytest.param(
            "first_with(thread, 'Monitor', lambda admin: AdminClient(NOWHERE))", marks=pytest.mark.long
        ),
    ],
    ids=["member", "monitor"],
)
def test_a_thread_replaces_clients_that_reach_no_broker(app, strand):
    counting = Counting(app, 2, code=FIRST_IS_STRANDED + strand, failoverTimeout="5s")
    counting.feed()
    instance = app.start()
    instance.wait_until("new clients", lambda: "clients have lost touch" in instance.log(), timeout=90)
    counting.feed()
    counting.check()
    instance.wait_until_ready().wait_until_drained()
    assert instance.metric("headrace_thread_restarts_total") == 0


FIRST_ADMIN_IS_STRANDED = """
from headrace._kafka.client import clients

def stranded(settings, original=clients.AdminClient):
    clients.AdminClient = original
    return original(settings | {"bootstrap.servers": ""})

clients.AdminClient = stranded
"""


@pytest.mark.long
def test_so_does_a_thread_that_is_still_looking_up_its_topics(app):
    counting = Counting(app, 2, code=FIRST_ADMIN_IS_STRANDED, failoverTimeout="5s")
    counting.feed()
    instance = app.start()
    instance.wait_until("a running task", lambda: "is running" in instance.log(), timeout=90)
    counting.check()
    assert "does not answer" in instance.log().partition("is running")[0]
    assert instance.metric("headrace_thread_restarts_total") == 0


FIRST_CONTROL_WRITER_IS_STRANDED = """
from headrace._kafka.ownership.clients import control_log
first_with(control_log, "Producer", lambda settings: settings | NOWHERE)
"""


def test_a_writer_of_the_control_topic_that_gets_nothing_through_is_replaced_alone(app):
    counting = Counting(app, 2, code=FIRST_IS_STRANDED + FIRST_CONTROL_WRITER_IS_STRANDED)
    counting.feed()
    instance = app.start()
    counting.check()
    assert "Taking a new client" in instance.log() and "lost touch" not in instance.log()


FIRST_CONSUMER_DROPS_A_PARTITION = """
from headrace._kafka.ownership.clients import group

class Consumer(group.Consumer):
    def incremental_assign(self, partitions):
        super().incremental_assign(partitions)
        if dropped := [each for each in partitions if each.partition == 1]:
            self.pause(dropped)
            group.Consumer = Consumer.__base__
group.Consumer = Consumer
"""


def test_a_consumer_that_silently_stops_fetching_a_partition_is_replaced(app):
    counting = Counting(app, 2, code=FIRST_CONSUMER_DROPS_A_PARTITION, failoverTimeout="5s")
    instance = app.start().wait_until_ready()
    counting.feed()
    counting.check()
    assert f"its consumer has stopped fetching {app.topic('input')}[1]" in instance.log()
