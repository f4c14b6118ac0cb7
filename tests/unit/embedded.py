"""Runs a manifest through the command, in this process, on the embedded log."""

import io
import json
import sys
import tempfile
from pathlib import Path
from unittest import mock

from headrace import Windowed
from headrace._cli.main import app as command
from headrace.testing import TestDriver
from tests.samples import manifest


def run_command(*arguments):
    """Return the records that the command printed. A HeadraceError comes through as it is."""
    output = io.TextIOWrapper(io.BytesIO())
    with mock.patch.object(sys, "stdout", output), mock.patch.object(sys, "path", sys.path.copy()):
        command([*map(str, arguments)], standalone_mode=False)
    return [json.loads(line) for line in output.buffer.getvalue().splitlines()]


def run_records(topology, records, *options, **spec):
    """`records` are (key, value) or (key, value, timestamp) for the topic `in`, or --records objects."""
    with tempfile.TemporaryDirectory() as directory:
        app, file = Path(directory, "app.json"), Path(directory, "records.jsonl")
        app.write_text(json.dumps(manifest(topology, **spec)))
        file.write_text("".join(json.dumps(_record(record)) + "\n" for record in records))
        return run_command("run", app, "--records", file, *options)


def _record(record):
    if isinstance(record, dict):
        return record
    return {"topic": "in", "timestamp": 1} | dict(zip(("key", "value", "timestamp"), record, strict=False))


def driver_for(topology, *, code=None, **options):
    return TestDriver(manifest(topology, code=code), wall_clock=1_000_000, **options)


def rows(records):
    """A driver's output as tuples: (key, value), or (key, start, end, value) for windowed results."""
    return [
        (r.key.key, r.key.start, r.key.end, r.value) if isinstance(r.key, Windowed) else (r.key, r.value)
        for r in records
    ]


def pairs(output, topic="out"):
    return [(record["key"], record["value"]) for record in output if record["topic"] == topic]


def final(output, topic="out"):
    return {key: value for key, value in dict(pairs(output, topic)).items() if value is not None}
