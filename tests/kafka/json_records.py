"""Reads and writes an app's topics in the default serdes: string keys and JSON values."""

import contextlib
import json

from tests.harness.waiting import wait_for

# Java's partitioner sends these to partitions 0, 1 and 2 of three.
KEY_OF_PARTITION = ("k2", "k3", "k0")


def send(app, name, records):
    """Each is (key, value) or (key, value, timestamp)."""
    app.produce(
        name,
        [
            (key.encode(), None if value is None else json.dumps(value), *time)
            for key, value, *time in records
        ],
    )


def pairs(app, name):
    """A windowed key comes as its object."""
    return [
        (_key(message.key().decode()), json.loads(message.value() or "null")) for message in app.read(name)
    ]


def windows(app, name):
    """(key, start, value) of each result, in order. A window that was written twice is there twice."""
    return sorted((key["key"], key["start"], value) for key, value in pairs(app, name))


def in_every_partition(value, timestamp):
    return [(key, value, timestamp) for key in KEY_OF_PARTITION]


def eventually(read, expected, timeout=60):
    """Wait for `read()` to give what is expected, or fail showing how it differs."""
    with contextlib.suppress(AssertionError):
        return wait_for("the expected records", lambda: read() == expected, timeout)
    found = read()
    assert found == expected, f"Expected {expected!r:.2000}\nand found {found!r:.2000}"
    return None


def _key(text):
    return json.loads(text) if text.startswith("{") else text
