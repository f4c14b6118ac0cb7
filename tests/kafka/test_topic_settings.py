"""Topics with Kafka's default settings, and topics that someone else has made."""

import json
import random
import time

import pytest

from tests.harness.waiting import wait_for
from tests.kafka.mishaps import leave

HOUR_MS = 3_600_000
TO_EVERY_TOPIC = """
    - {stream: {topic: $input, timestamp: value.at}, name: source}
    - {from: source, filter: value.to == "made"}
    - to: {topic: $made}
    - {from: source, filter: value.to == "usual"}
    - to: {topic: $usual}
    - {from: source, filter: value.to == "strict"}
    - to: {topic: $strict}
"""


def names(app, topic):
    return [json.loads(message.value())["name"] for message in app.read(topic)]


@pytest.mark.core
def test_each_result_is_written_and_stays_or_follows_on_error(app):
    app.define(TO_EVERY_TOPIC, onError={"deadLetterTopic": "$dead"}).create_topics(input=1)
    kafka, now = app.kafka, int(time.time() * 1000)
    kafka.create_topic(app.topic("usual"), 1, retention_ms=None, message_timestamp_after_max_ms=HOUR_MS)
    limits = {"cleanup_policy": "compact", "max_message_bytes": 5000}
    kafka.create_topic(app.topic("strict"), 1, message_timestamp_before_max_ms=HOUR_MS, **limits)
    kafka.create_topic(app.topic("dead"), 1, **limits)

    def record(to, name, at=now, key=b"k", size=0):
        padding = random.Random(name).randbytes(size // 2).hex()
        return key, json.dumps({"to": to, "name": name, "at": at, "padding": padding}).encode()

    last_year, ahead = now - 365 * 24 * HOUR_MS, now + 2 * HOUR_MS
    app.produce("input", [record(to, "old", last_year) for to in ("made", "usual")])
    instance = app.start()
    warning = f"to {app.topic('usual')}, whose retention.ms is 7d"
    instance.wait_until("the warning", lambda: warning in instance.log())
    wait_for("retention", lambda: kafka.end_offsets(app.topic("usual"))[0] and not app.read("usual"))

    # Together they are over the topic's limit, which is on a batch.
    many = [record("strict", f"fits {number}", key=b"%d" % number, size=1000) for number in range(50)]
    refused = [
        record("usual", "ahead", ahead),
        record("strict", "old", last_year),
        record("strict", "keyless", key=None),
        record("strict", "large", size=20_000),
    ]
    app.produce("input", [record("made", "ahead", ahead), *refused, *many, record("usual", "good")])
    wait_for("the last record", lambda: names(app, "usual") == ["good"])
    assert (names(app, "made"), len(names(app, "strict"))) == (["old", "ahead"], 50)
    letters = [dict(letter.headers()) for letter in app.read("dead")]
    settings = [
        b"timestamp.after.max.ms",
        b"timestamp.before.max.ms",
        b"cleanup.policy",
        b"max.message.bytes",
    ]
    assert all(name in letter["headrace.cause"] for name, letter in zip(settings, letters, strict=True))
    assert ["headrace.omitted" in letter for letter in letters] == [False, False, False, True]
    assert instance.metric("headrace_thread_restarts_total") == 0
    assert instance.log().count("whose retention.ms") == 1


@pytest.mark.core
def test_internal_topics_that_were_made_by_hand_are_mended(app):
    kafka = {
        "bootstrapServers": app.kafka.bootstrap_servers,
        "internalTopicConfig": {"segment.bytes": 2 << 20},
        "outputTopicConfig": {"retention.bytes": 1 << 30},
    }
    steps = "[stream: {topic: $input}, groupBy: key + '', count: {store: n}, to: {topic: $output}]"
    app.define(steps, kafka=kafka, maxRecordSize="3M")
    app.kafka.create_topic(app.topic("input"), 1, max_message_bytes=4_000_000)
    for name in ("n-changelog", "n-repartition", "positions"):
        app.kafka.create_topic(app.topic(name), 1, retention_ms=60_000)
    app.kafka.create_topic(app.topic("slots"), 1, cleanup_policy="compact")
    app.produce("input", [(b"k", b"1")])
    app.start().wait_until_ready()
    app.wait_for_table({"k": 1})

    def settings(name, *keys):
        return [app.kafka.topic_config(app.topic(name))[key] for key in keys]

    roomy = str(3_000_000 + (1 << 20))
    assert settings("n-changelog", "cleanup.policy", "max.message.bytes") == ["compact", roomy]
    assert settings("n-repartition", "retention.ms", "max.message.bytes") == ["-1", roomy]
    assert settings("positions", "cleanup.policy", "segment.bytes") == ["compact", str(2 << 20)]
    assert settings("slots", "cleanup.policy") == ["delete"]
    assert settings("output", "retention.bytes", "max.message.bytes") == [str(1 << 30), roomy]


def test_a_global_row_whose_tombstone_was_compacted_away_does_not_join(app):
    app.define("""
        - {globalTable: {topic: $rows, store: rows}, name: rows}
        - stream: {topic: $input}
        - join: {with: rows, type: left, value: "[right]"}
        - to: {topic: $output}
    """).create_topics(input=1, output=1)
    quick = {"delete_retention_ms": 100, "segment_ms": 100, "min_cleanable_dirty_ratio": 0.01}
    app.kafka.create_topic(app.topic("rows"), 1, cleanup_policy="compact", **quick)
    app.produce("rows", [(b"gone", b"1")])
    app.produce("input", [(b"gone", b"0")])
    instance = app.start()
    app.wait_for_table({"gone": [1]})
    leave(instance)

    def is_compacted():
        app.produce("rows", [(b"other", b"2")])
        return b"gone" not in {message.key() for message in app.read("rows")}

    app.produce("rows", [(b"gone", None)])
    wait_for("compaction", is_compacted)
    app.produce("input", [(b"gone", b"0")])
    app.start()
    app.wait_for_table({"gone": [None]})
