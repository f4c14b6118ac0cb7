"""Edge cases in which Kafka Streams or Spark sets the rule. tests/parity checks them against both."""

from tests.unit.embedded import run_records

SESSIONS = """
    - stream: {topic: in}
    - groupBy: key
    - window: {type: session, gap: 5ms}
    - reduce: {store: sums, add: acc + value}
    - to: {topic: out}
"""
UNIQUE_KEYS = """
    - stream: {topic: in, watermark: {delay: 5ms}}
    - dropDuplicates: {by: key, store: seen}
    - to: {topic: out}
"""


def updates(topology, records):
    output = run_records(topology, records, "--no-cache", "--keep-open")
    return [(record["key"], record["value"], record["timestamp"]) for record in output]


def session(start, end):
    return {"key": "k", "start": start, "end": end}


def test_a_merged_sessions_tombstone_is_stamped_with_its_end():
    assert updates(SESSIONS, [("k", 1, 10), ("k", 2, 13)])[1] == (session(10, 10), None, 10)


def test_a_session_that_reduces_to_null_does_not_bridge_its_neighbours():
    assert updates(SESSIONS, [("k", None, 10), ("k", 1, 6), ("k", 2, 14)])[1:] == [
        (session(6, 6), 1, 6),
        (session(14, 14), 2, 14),
    ]


def test_a_key_is_new_again_once_the_watermark_reaches_the_end_of_its_delay():
    def kept(watermark, timestamp):
        records = [("k", "first", 10), ("other", "clock", watermark + 5), ("k", "second", timestamp)]
        return [value for key, value, _ in updates(UNIQUE_KEYS, records) if key == "k"]

    assert kept(watermark=15, timestamp=16) == ["first", "second"]
    assert kept(watermark=14, timestamp=16) == ["first"]
    assert kept(watermark=15, timestamp=15) == ["first"]
