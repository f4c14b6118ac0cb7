"""Seeded micro-batches. A batch costs Spark far more than a record, so each has many keys."""

import random

DELAY = 5
_KEYS = [*"abcdefghij", None]
_VALUES = [None, 0, 1, 2, 3, 5, 8, -4]
_STEPS = [0, 1, 2, 3, 4, 5, 5, 6, 10, 11, 17]
_AGES = [0, 0, 0, 1, 2, 3, 4, 4, 5, 6, 9, 14, 22]


def random_batches(seed, count, size):
    """Only a batch's last record moves time, so a watermark per batch equals a watermark per record."""
    generator = random.Random(seed)
    now, batches = 3, []
    # Drawn without replacement, so that time always gets far enough to close windows.
    for step in generator.sample(_STEPS, count):
        times = [max(0, now - generator.choice(_AGES)) for _ in range(size - 1)]
        now += step
        rows = [record(generator.choice(_KEYS), generator.choice(_VALUES), time) for time in times]
        batches.append([*rows, record(generator.choice(_KEYS), 1, now)])
    return batches


def record(key, value, timestamp):
    return {"key": key, "value": value, "timestamp": timestamp}
