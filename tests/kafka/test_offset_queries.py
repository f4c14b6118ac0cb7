import os
import signal

import pytest
from confluent_kafka import KafkaException

from headrace._kafka.client import offsets
from headrace._kafka.client.offsets import OffsetQuery
from tests.harness.processes import freeze
from tests.harness.waiting import wait_for


@pytest.mark.parametrize("ask", [OffsetQuery.starts, OffsetQuery.ends])
def test_a_leader_that_does_not_answer_gives_an_error_and_never_an_offset(app, ask, monkeypatch):
    """A false offset here once skipped a restore, and records were joined with an empty table."""
    monkeypatch.setattr(offsets, "_TIMEOUT_S", 0.5)
    app.create_topics(input=1)
    places, broker = [(app.topic("input"), 0)], app.kafka.broker_pid(0)
    assert ask(app.kafka.admin, places).result() == {places[0]: 0}
    freeze(broker)
    try:
        query = ask(app.kafka.admin, places)
        wait_for("the query to end", query.done)
    finally:
        os.kill(broker, signal.SIGCONT)
    with pytest.raises(KafkaException, match="leader did not answer"):
        query.result()
