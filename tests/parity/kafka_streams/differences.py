"""The smallest input that shows each deliberate difference, with Kafka Streams' default retention.

An output here maps the number of an input record to the (key, value, timestamp) that it caused.
"""

from typing import NamedTuple

from tests.parity.kafka_streams.inputs import record
from tests.parity.kafka_streams.scenarios import FILTER, OUT, SCENARIOS, source, windowed


class Difference(NamedTuple):
    steps: list
    records: list
    kafka_streams: dict
    headrace: dict


_TWO_SLIDES = {0: [("k@5/15", "a0", 15)], 1: [("k@16/26", "a1", 20), ("k@10/20", "a0+a1", 20)]}

DIFFERENCES = {
    "a record that is filtered out moves stream time": Difference(
        [source("stream"), FILTER, *windowed("tumbling", "reduce", grace="0ms"), OUT],
        [record("k", "b0", 20), record("k", "a1", 5)],
        kafka_streams={1: [("k@0/10", "a1", 5)]},
        headrace={},
    ),
    "every window has a final result": Difference(
        SCENARIOS["tumbling-reduce-grace6-append"],
        [record("k", "a0", 12), record("k", "a1", 45)],
        kafka_streams={},
        headrace={1: [("k@10/20", "a0", 12)]},
    ),
    "a session takes records until it closes": Difference(
        SCENARIOS["session-reduce-grace6-update"],
        [record("k", "a0", 10), record("other", "a1", 21), record("k", "a2", 15)],
        kafka_streams={
            0: [("k@10/10", "a0", 10)],
            1: [("other@21/21", "a1", 21)],
            2: [("k@15/15", "a2", 15)],
        },
        headrace={
            0: [("k@10/10", "a0", 10)],
            1: [("other@21/21", "a1", 21)],
            2: [("k@10/10", None, 10), ("k@10/15", "a0+a2", 15)],
        },
    ),
    "a record updates a sliding window once": Difference(
        SCENARIOS["sliding-reduce-grace6-update"],
        [record("k", "a0", 15), record("k", "a1", 20), record("k", "a2", 31)],
        kafka_streams=_TWO_SLIDES | {2: [("k@21/31", "a2", 31), ("k@21/31", "a2", 31)]},
        headrace=_TWO_SLIDES | {2: [("k@21/31", "a2", 31)]},
    ),
    "a sliding window holds a record whose own window had closed": Difference(
        SCENARIOS["sliding-reduce-grace6-update"],
        [record("other", "a0", 30), record("k", "a1", 22), record("k", "a2", 30)],
        kafka_streams={0: [("other@20/30", "a0", 30)], 2: [("k@20/30", "a2", 30)]},
        headrace={0: [("other@20/30", "a0", 30)], 2: [("k@23/33", "a2", 30), ("k@20/30", "a1+a2", 30)]},
    ),
    "a record meets its match until its window closes": Difference(
        SCENARIOS["streams-inner-even-grace0"],
        [record("k", "a0", 10, "right"), record("other", "a1", 20, "right"), record("k", "a2", 15)],
        kafka_streams={},
        headrace={2: [("k", "a2&a0", 15)]},
    ),
    "a null side waits for the grace": Difference(
        SCENARIOS["streams-left-even-grace6"],
        [record("other", "a0", 20, "right"), record("k", "a1", 12), record("k", "a2", 15, "right")],
        kafka_streams={1: [("k", "a1&None", 12)], 2: [("k", "a1&a2", 15)]},
        headrace={2: [("k", "a1&a2", 15)]},
    ),
    "a null side comes as soon as the window closes": Difference(
        SCENARIOS["streams-left-back-grace0"],
        [record("k", "a0", 10), record("other", "a1", 13, "right"), record("other", "a2", 22, "right")],
        kafka_streams={2: [("k", "a0&None", 10)]},
        headrace={1: [("k", "a0&None", 10)]},
    ),
    "an older version is no update": Difference(
        SCENARIOS["table-versioned"],
        [record("k", "a0", 10), record("k", "a1", 5)],
        kafka_streams={0: [("k", "a0", 10)], 1: [("k", "a1", 5)]},
        headrace={0: [("k", "a0", 10)]},
    ),
    "a foreign-key join deletes only rows that it wrote": Difference(
        SCENARIOS["foreign-key-inner"],
        [record("k", "a0", 1), record("k", "b1", 2)],
        kafka_streams={1: [("k", None, 2)]},
        headrace={},
    ),
    "a suppressed update replaces the value that was last sent": Difference(
        [*SCENARIOS["suppressed-table"][:-1], FILTER, OUT],
        [record("k", "a0", 0), record("k", None, 7)],
        kafka_streams={1: [("k", None, 7)]},
        headrace={},
    ),
    "a deleted left row's tombstone has the deletion's timestamp": Difference(
        SCENARIOS["foreign-key-inner"],
        [record("a", "r0", 9, "right"), record("k", "a1", 1), record("k", None, 2)],
        kafka_streams={1: [("k", "a1&r0", 9)], 2: [("k", None, 9)]},
        headrace={1: [("k", "a1&r0", 9)], 2: [("k", None, 2)]},
    ),
}
