import os

import pytest

from tests.harness.waiting import wait_for

COPY = "[stream: {topic: $input, value: bytes}, to: {topic: $output, value: bytes}]"
# It writes nothing until a commit, and then everything at once.
TABLE = """
    - stream: {topic: $input, value: bytes}
    - groupBy: key
    - reduce: {store: latest, add: value}
    - to: {topic: $output, value: bytes}
"""


@pytest.mark.parametrize(
    ("steps", "guarantee"),
    [
        (COPY, "exactly_once_v2"),
        pytest.param(COPY, "at_least_once", marks=pytest.mark.long),
        pytest.param(TABLE, "exactly_once_v2", marks=pytest.mark.long),
    ],
    ids=["copy", "copy-at-least-once", "table"],
)
def test_a_slow_sink_slows_the_source_and_commits_go_on(app, steps, guarantee):
    """A second's work takes these brokers far longer than a transaction may last."""
    total, client = 120_000, f"{app.id}-pod-0-0"
    app.define(steps, processingGuarantee=guarantee, commitInterval="1s")
    app.create_topics(input=1, output=1)
    records = [(b"%d" % number, os.urandom(200)) for number in range(total)]
    app.produce("input", records)
    app.kafka.limit_writes(client, bytes_per_second=200_000)
    instance = app.start()

    instance.wait_until("commits", lambda: instance.metric("headrace_commits_total") >= 4, timeout=150)
    assert instance.wait_until("the lag", lambda: instance.metric("headrace_lag_records")) > total / 3
    assert app.read()

    app.kafka.limit_writes(client, bytes_per_second=10**9)
    wait_for("every record", lambda: len({message.key() for message in app.read()}) == total)
    output = [(message.key(), message.value()) for message in app.read()]
    assert sorted(set(output) if guarantee == "at_least_once" else output) == sorted(records)
