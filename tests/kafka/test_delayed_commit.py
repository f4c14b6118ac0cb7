"""A request that librdkafka gave up on and sent again may still reach the broker, in a later transaction."""

import contextlib
import logging

import pytest
from confluent_kafka import KafkaError

from headrace._kafka.tasks.stray_requests import StrayRequests
from tests.harness.kafka import BROKER_VERSION, KafkaCluster
from tests.harness.proxy import Api, KafkaProxy
from tests.harness.waiting import wait_for
from tests.kafka.apps import App
from tests.kafka.counting import Counting


@pytest.fixture(scope="module")
def proxied():
    with KafkaProxy(lambda: kafka.bootstrap_servers) as proxy:
        kafka = KafkaCluster(overrides={"advertised.listeners": f"PLAINTEXT://{proxy.address}"})
        with kafka:
            yield kafka, proxy


@pytest.fixture
def proxy(proxied):
    return proxied[1]


@pytest.fixture
def app(proxied, tmp_path):
    with contextlib.closing(App(proxied[0], tmp_path)) as app:
        yield app


def sent_by(app, api):
    return lambda request: request.api == api and request.client_id.startswith(app.id)


def feed_and_hold(counting, proxy, api):
    """Hold back this request of the next transaction that has written output."""
    app, output = counting.app, counting.app.topic("output")

    def has_open_output():
        return app.kafka.end_offsets(output, "read_uncommitted") != app.kafka.end_offsets(output)

    hold = proxy.hold(lambda request: sent_by(app, api)(request) and has_open_output())
    counting.feed()
    hold.wait_until_caught()
    return hold


def start_counting(app, producer_config=None):
    kafka = {"bootstrapServers": app.kafka.bootstrap_servers, "producerConfig": producer_config or {}}
    counting = Counting(app, 1, kafka=kafka)
    return counting, app.start()


def restart_and_check(counting):
    counting.feed()
    counting.app.start().wait_until_drained()
    counting.check()


@pytest.mark.core
def test_a_late_copy_of_a_commit_does_not_end_the_next_transaction(app, proxy):
    # Neither a short backoff nor the user's log settings may hide that a request was sent again.
    impatient = {"socket.timeout.ms": 1000, "retry.backoff.ms": 1, "log_level": 0, "debug": "security"}
    counting, instance = start_counting(app, impatient)
    stray = feed_and_hold(counting, proxy, Api.END_TXN)
    counting.check()

    # The next transaction stops with its output written, and without its offsets.
    feed_and_hold(counting, proxy, Api.ADD_OFFSETS_TO_TXN)
    aborts = instance.metric("headrace_aborts_total")
    instance.kill()
    reply = stray.deliver()

    restart_and_check(counting)
    error = int.from_bytes(reply[4:6])
    assert error in (KafkaError.INVALID_PRODUCER_EPOCH, KafkaError.PRODUCER_FENCED)
    assert aborts == 0


@pytest.mark.xfail(
    BROKER_VERSION.startswith("3."),
    reason="Kafka 3.9 refuses the late copy, but drops the next transaction's offsets as it does so",
    raises=AssertionError,
    strict=True,
)
def test_a_late_copy_of_offsets_does_not_replace_those_of_the_next_transaction(app, proxy):
    counting, instance = start_counting(app)
    stray = feed_and_hold(counting, proxy, Api.TXN_OFFSET_COMMIT)
    stray.cut_off_client()
    counting.check()

    end = feed_and_hold(counting, proxy, Api.END_TXN)
    instance.kill()
    stray.deliver()
    end.deliver()

    restart_and_check(counting)


def test_a_commit_that_is_only_slow_keeps_its_producer(app, proxy):
    def count(api):
        return sum(map(sent_by(app, api), proxy.requests))

    counting, _ = start_counting(app)
    slow = feed_and_hold(counting, proxy, Api.END_TXN)
    producers = count(Api.INIT_PRODUCER_ID)
    heartbeats = count(Api.HEARTBEAT)
    wait_for("far longer than a retry's backoff", lambda: count(Api.HEARTBEAT) >= heartbeats + 2)
    slow.deliver()
    counting.feed()
    counting.check()
    assert count(Api.INIT_PRODUCER_ID) == producers


def test_a_log_in_other_words_is_not_taken_as_proof():
    strays = StrayRequests({"logger": logging.getLogger("librdkafka"), "log_level": 4})
    for line in ("Wrote EndTxn", "Read the reply to EndTxn"):
        strays.log(logging.DEBUG, "%s", line)
    assert strays.end_transaction()
