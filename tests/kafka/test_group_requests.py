import os
import signal
import sys

import pytest

from tests.harness.processes import run
from tests.samples import ROOT

# It runs in a process of its own, since the fault is an abort.
ASKS_A_FROZEN_BROKER = """
import os, signal, sys
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from headrace._kafka.client import groups
from tests.harness.processes import freeze

servers, broker, group, ask = sys.argv[1], int(sys.argv[2]), sys.argv[3], getattr(groups, sys.argv[4])
with AdminClient({"bootstrap.servers": servers}) as admin:
    admin.list_topics(timeout=30)
    freeze(broker)
    request = ask(admin, group)
    try:
        groups.answer_within(0.5, request)
    except KafkaException as exception:
        print(exception.args[0].str())
    os.kill(broker, signal.SIGCONT)
    error = request.exception(30)
    print("librdkafka gave up" if error and "Timed out" in str(error) else "a late answer")
"""


@pytest.mark.parametrize("ask", ["describe_group", "offsets_of_group", "delete_group"])
def test_a_request_that_outlasts_its_callers_patience_is_left_to_end_by_itself(app, ask):
    """librdkafka aborts the process if it finds the coordinator for a request that it has timed out."""
    # A new broker has no coordinator until it is first asked for one.
    app.kafka.describe_group(app.id)
    broker = app.kafka.broker_pid(0)
    arguments = (app.kafka.bootstrap_servers, str(broker), app.id, ask)
    try:
        result = run(sys.executable, "-c", ASKS_A_FROZEN_BROKER, *arguments, cwd=ROOT)
    finally:
        os.kill(broker, signal.SIGCONT)
    assert result.stdout.splitlines() == ["the group's coordinator did not answer", "a late answer"]
