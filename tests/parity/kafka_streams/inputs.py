"""Seeded records that crowd a few keys into a few milliseconds, so that edges and ties are common."""

import random

SEEDS = range(6)
_KEYS = ["a"] * 5 + ["b"] * 4 + ["c"] * 2 + [None]
# A value is a letter and a serial number. As a group or foreign key, d matches no row and x is null.
_LETTERS = ["a"] * 4 + ["b"] * 3 + ["c"] * 2 + ["d", "x", None, None]
_STEPS = [0, 0, 1, 1, 2, 3, 5, 5, 10, 11, 24]
_DELAYS = [0] * 10 + [1, 2, 4, 5, 6, 10, 11, 15, 20, 32]


def random_records(seed, topics, count):
    """Odd seeds start at time 0, and even ones at a real date."""
    generator = random.Random(seed)
    now = 0 if seed % 2 else 1_700_000_010_000
    records = []
    for serial in range(count):
        letter = generator.choice(_LETTERS)
        timestamp = max(0, now - generator.choice(_DELAYS))
        value = letter and f"{letter}{serial}"
        records.append(record(generator.choice(_KEYS), value, timestamp, generator.choice(topics)))
        now += generator.choice(_STEPS[:6] if now < 10 else _STEPS)
    return records


def record(key, value, timestamp, topic="left"):
    return {"topic": topic, "key": key, "value": value, "timestamp": timestamp}


def is_complete(record):
    return record["key"] is not None and record["value"] is not None


def milliseconds(duration):
    return int(duration.removesuffix("ms"))
