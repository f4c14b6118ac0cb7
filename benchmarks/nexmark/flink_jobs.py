"""Describes a query's job for Flink: its tables, its SQL, its sink and its settings."""

import re
from pathlib import Path
from typing import Any

from benchmarks.nexmark.queries import BY_WALL_CLOCK, COMMIT_MS, TO_FILES
from benchmarks.nexmark.trial import Trial
from examples.nexmark import generate

SOURCES = Path(__file__).with_name("flink")
# The primary key of each query whose rows change on Flink. These write to upsert-kafka.
KEYS = {
    "q4": ["id"],
    "q6": ["seller"],
    "q9": ["id"],
    "q15": ["day"],
    "q16": ["channel", "day"],
    "q17": ["auction", "day"],
    "q18": ["auction", "bidder"],
    "q19": ["auction", "rank_number"],
}
_TABLES = {
    generate.PERSONS: ("person", "id name emailAddress creditCard city state dateTime extra"),
    generate.AUCTIONS: (
        "auction",
        "id itemName description initialBid reserve dateTime expires seller category extra",
    ),
    generate.BIDS: ("bid", "auction bidder price channel url dateTime extra"),
}
_NUMBERS = {"id", "dateTime", "initialBid", "reserve", "expires", "seller", "category"}
_NUMBERS |= {"auction", "bidder", "price"}
_CLOCKS = {
    "event_time": (
        "event_time AS TO_TIMESTAMP_LTZ(`dateTime`, 3), "
        "WATERMARK FOR event_time AS event_time - INTERVAL '4' SECOND"
    ),
    "wall_clock": "wall_clock AS PROCTIME()",
}


def job_of(trial: Trial) -> dict[str, Any]:
    name, brokers = trial.query.name, trial.job.kafka.bootstrap_servers
    select = _sections()[name].strip().removesuffix(";")
    return {
        "settings": {
            "execution.checkpointing.interval": f"{COMMIT_MS} ms",
            "pipeline.global-job-parameters": f"{{brokers: '{brokers}'}}",
        },
        "tables": [_source(topic, select, trial) for topic in trial.query.streams],
        "select": select,
        "key": KEYS.get(name, []),
        "partitionBy": ["dt", "hm"] if name == TO_FILES else [],
        "sink": _file_sink(trial) if name == TO_FILES else _kafka_sink(trial),
    }


def _sections() -> dict[str, str]:
    _, *parts = re.split(r"^-- (q\d+)\b.*\n", (SOURCES / "queries.sql").read_text(), flags=re.MULTILINE)
    texts = (re.sub(r"^ *--.*\n", "", text, flags=re.MULTILINE) for text in parts[1::2])
    return dict(zip(parts[::2], texts, strict=True))


def _source(topic: str, select: str, trial: Trial) -> str:
    """It has only the fields that the query names, since the connector would decode all that it has."""
    table, fields = _TABLES[topic]
    words = set(re.findall(r"\w+", select))
    clocks = [definition for clock, definition in _CLOCKS.items() if clock in words]
    words |= {"dateTime"} if "event_time" in words else set()
    columns = [f"`{f}` {'BIGINT' if f in _NUMBERS else 'STRING'}" for f in fields.split() if f in words]
    options = {
        "connector": "kafka",
        "topic": generate.PREFIX + topic,
        "format": "json",
        "scan.startup.mode": "earliest-offset",
        # A job that ends commits at once. But it would not wait for a window of the wall clock.
        "scan.bounded.mode": "unbounded" if trial.query.name == BY_WALL_CLOCK else "latest-offset",
        "properties.bootstrap.servers": trial.job.kafka.bootstrap_servers,
        "properties.group.id": trial.job.id,
        "properties.isolation.level": "read_committed",
        "properties.max.poll.records": "5000",
    }
    listed = ", ".join(f"'{option}' = '{value}'" for option, value in options.items())
    return f"CREATE TABLE {table} ({', '.join(columns + clocks)}) WITH ({listed})"


def _kafka_sink(trial: Trial) -> dict[str, str]:
    appends = {"connector": "kafka", "format": "json"}
    upserts = {
        "connector": "upsert-kafka",
        "key.format": "json",
        "value.format": "json",
        # As on Headrace, a key that changes often is written about once in a commit.
        "sink.buffer-flush.max-rows": "100000",
        "sink.buffer-flush.interval": f"{COMMIT_MS} ms",
    }
    return (upserts if trial.query.name in KEYS else appends) | {
        "topic": trial.job.output,
        "sink.delivery-guarantee": "exactly-once",
        "sink.transactional-id-prefix": trial.job.id,
        "sink.transaction-naming-strategy": "POOLING",
        "properties.bootstrap.servers": trial.job.kafka.bootstrap_servers,
        "properties.transaction.timeout.ms": "600000",
        "properties.compression.type": "lz4",
        "properties.batch.size": "262144",
        "properties.linger.ms": "100",
    }


def _file_sink(trial: Trial) -> dict[str, str]:
    return {
        "connector": "filesystem",
        "path": trial.files.as_uri(),
        "format": "json",
        "sink.rolling-policy.rollover-interval": f"{COMMIT_MS} ms",
        "sink.rolling-policy.check-interval": f"{COMMIT_MS} ms",
    }
