"""Runs a case through Headrace, and reports it in the shape that Driver.java does."""

from headrace import Windowed
from headrace.testing import TestDriver
from tests.memory_disk import memory_disks
from tests.parity.kafka_streams.scenarios import CODE
from tests.samples import manifest


def run_headrace(steps, records, topic="out"):
    """Return what each record made the topology write."""
    app = manifest(steps, code=CODE, defaultSerdes={"key": "string", "value": "string"})
    outputs = []
    with memory_disks(), TestDriver(app, cache=False) as driver:
        for record in records:
            driver.pipe(**record)
            outputs.append([[_text(row.key), row.value, row.timestamp] for row in driver.read(topic)])
    return outputs


def _text(key):
    return f"{key.key}@{key.start}/{key.end}" if isinstance(key, Windowed) else key
