"""`headrace run` on files: sinks go to standard output, and all else to standard error."""

import contextlib
import json
import sys
import tempfile
import time
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from headrace._cli.input_files import read_records, read_values
from headrace._data.records import headers_as_text
from headrace._errors import InvalidInputError
from headrace._log.embedded.runner import EmbeddedRunner
from headrace._log.embedded.topics import LogRecord
from headrace._log.embedded.user_records import UserRecords
from headrace._spec.app import StreamApp
from headrace._state.directory import StateDirectory
from headrace._topology.loading import load_plan


def run_on_files(
    app: StreamApp, inputs: list[str], records: Path | None, partitions: int, cached: bool, keep_open: bool
) -> None:
    output = sys.stdout.buffer
    started = time.time_ns() // 1_000_000
    # What user code prints must not mix with the records.
    with contextlib.redirect_stdout(sys.stderr), tempfile.TemporaryDirectory(prefix="headrace-") as directory:
        plan = load_plan(app)
        coder = UserRecords(plan)
        files = [read_values(*_topic_and_file(given, coder), coder) for given in inputs]
        if records is not None:
            files.append(read_records(records, coder))
        runner = EmbeddedRunner(
            plan,
            StateDirectory(Path(directory)),
            lambda record: _write(output, coder, record),
            lambda: started,
            partitions,
            cached,
        )
        with contextlib.closing(runner):
            runner.feed(chain(*files))
            runner.commit()
    output.flush()


def _topic_and_file(given: str, coder: UserRecords) -> tuple[str, Path]:
    topic, _, file = given.partition("=")
    if not file:
        raise InvalidInputError(f"--input takes TOPIC=FILE, not {given!r}")
    try:
        coder.source(topic)
    except ValueError as error:
        raise InvalidInputError(f"--input: {error}") from None
    return topic, Path(file).expanduser()


def _write(output: BinaryIO, coder: UserRecords, record: LogRecord) -> None:
    key, value = coder.decode(record)
    line: dict[str, Any] = {
        "topic": record.topic(),
        "key": key,
        "value": value,
        "timestamp": record.timestamp()[1],
    }
    if record.headers():
        line["headers"] = headers_as_text(record.headers())
    text = json.dumps(line, ensure_ascii=False, default=lambda data: data.decode(errors="surrogateescape"))
    # A byte that is not UTF-8 comes out as the JSON escape of its surrogate, which --records reads back.
    output.write(text.encode(errors="backslashreplace") + b"\n")
