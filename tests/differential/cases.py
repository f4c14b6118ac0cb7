"""A pipeline with its input, and what of its output two runs must agree on."""

import json
import struct
import zlib
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import yaml
from confluent_kafka import murmur2

CODE = """
import zlib

def mix(*parts):
    return zlib.crc32(repr(parts).encode()) % 1000

def number(n, salt):
    n = mix(n, salt)
    return None if n % 23 == 0 else (int, float, str)[n // 5 % 3](n % 5)

def pair(n, salt):
    n = mix(n, salt)
    return None if n % 23 == 0 else dict([("shop", "a"), ("id", n % 5)][:: 1 if n // 5 % 2 else -1])

def chain(key, values, state):
    state.update(mix(state.get(0), values[0] and values[0]["n"]))
    return {"n": state.get()}

def total_at_the_end(key, values, state):
    if state.has_timed_out:
        return {"n": state.get()}
    state.update(state.get(0) + (values[0]["n"] if values[0] else 1))
    state.set_timeout_timestamp(1_600_050_000_000)
"""


class Topic(NamedTuple):
    verb: str
    key_serde: str
    partitioner: str
    partitions: int


class Record(NamedTuple):
    topic: str
    key: Any
    value: Any
    timestamp: int
    lot: int
    """Decides its partition, where its key does not."""

    def encoded(self, topic):
        return _key_bytes(self.key, topic.key_serde), None if self.value is None else _json(self.value)

    def partition(self, topic, count):
        key = _key_bytes(self.key, topic.key_serde)
        if key is None or topic.partitioner == "random":
            return self.lot % count
        return murmur2(key, count) if topic.partitioner == "murmur2" else zlib.crc32(key) % count


@dataclass(frozen=True)
class Case:
    seed: int
    steps: list[dict]
    """Each has a name, and names the step that it reads."""
    shapes: dict[str, str]
    """By step, "stream" or "table": how its results are compared."""
    written: list[str]
    """The steps whose results go to a topic of the same name."""
    topics: dict[str, Topic]
    bursts: list[list[Record]]
    """The input, in the order of writing. Event time leaps by a pause between two bursts."""
    ending: list[Record]
    """They end event time in the topics that have a watermark."""

    @property
    def records(self):
        return [record for burst in (*self.bursts, self.ending) for record in burst]

    @property
    def topology(self):
        return self.steps + [{"from": name, "to": {"topic": name, "key": "json"}} for name in self.written]

    def writing(self, names):
        """With only the steps and the input that these outputs need."""
        needed = set(names)
        for step in reversed(self.steps):
            if step["name"] in needed:
                needed.update(parents(step))
        return replace(
            self,
            steps=[step for step in self.steps if step["name"] in needed],
            written=list(names),
            topics={name: topic for name, topic in self.topics.items() if name in needed},
        ).keeping(lambda record: record.topic in needed)

    def keeping(self, is_kept):
        return replace(
            self,
            bursts=[[*filter(is_kept, burst)] for burst in self.bursts],
            ending=[record for record in self.ending if record.topic in self.topics],
        )

    def answer(self, name, records):
        """What counts of an output's (key, value, timestamp) records, which are in order for each key."""
        records = [(identity(key), value, timestamp) for key, value, timestamp in records]
        if self.shapes[name] == "stream":
            return Counter((key, _json(value).decode(), timestamp) for key, value, timestamp in records)
        rows = {key: value for key, value, _ in records}
        return Counter((key, _json(value).decode()) for key, value in rows.items() if value is not None)

    def __str__(self):
        steps = [
            yaml.safe_dump(s, default_flow_style=True, sort_keys=False, width=999) for s in self.topology
        ]
        lines = [f"- {step.strip()}" for step in steps] + [f"{n}: {t}" for n, t in self.topics.items()]
        for burst in self.bursts:
            lines += [*(str(tuple(record)) for record in burst), "(pause)"] if burst else []
        return "\n".join(lines)


def parents(step):
    joined = [step["join"]["with"]] if "join" in step else []
    return [*([step["from"]] if "from" in step else []), *joined, *step.get("merge", [])]


def differences(expected, actual):
    """By output, a few of the results that only one of two runs has."""
    return {
        name: {
            "missing": sorted(map(str, (expected[name] - actual[name]).elements()))[:5],
            "extra": sorted(map(str, (actual[name] - expected[name]).elements()))[:5],
        }
        for name in expected
        if expected[name] != actual[name]
    }


def identity(key):
    """One text for all the spellings of a key, since each partition keeps the one that it met first."""
    if isinstance(key, str) and key.startswith("{"):
        key = json.loads(key)
    if isinstance(key, dict):
        return "{" + ", ".join(f"{name}: {identity(item)}" for name, item in sorted(key.items())) + "}"
    return str(int(key) if isinstance(key, float) else key)


def _json(data):
    return json.dumps(data, separators=(",", ":")).encode()


def _key_bytes(key, serde):
    if key is None:
        return None
    return key.encode() if serde == "string" else struct.pack(">q", key) if serde == "long" else _json(key)
