"""`headrace run` on files: sinks go to standard output, and all else to standard error."""

import contextlib
import json
import logging
import sys
from typing import Any, BinaryIO

import msgspec

from headrace._cli.file_runs import FileRun
from headrace._data.records import headers_as_text
from headrace._data.serdes import described
from headrace._log.embedded.topics import LogRecord
from headrace._log.embedded.user_records import UserRecords
from headrace._spec.app import StreamApp
from headrace._topology.loading import load_plan

_LEFT_OUT = {"late": "were late", "dropped": "had a null key or value, and were left out", "errors": "failed"}

log = logging.getLogger(__name__)


def run_on_files(app: StreamApp, files: FileRun) -> None:
    output = sys.stdout.buffer
    # What user code prints must not mix with the records.
    with contextlib.redirect_stdout(sys.stderr):
        plan = load_plan(app)
        coder = UserRecords(plan)
        runner = files.run(plan, lambda record: _write(output, coder, record))
    output.flush()
    for (kind, step), count in runner.counts.items():
        if kind in _LEFT_OUT:
            log.warning("%s: %d records %s", step, count, _LEFT_OUT[kind])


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
    text = json.dumps(line, ensure_ascii=False, default=_printable)
    # A byte that is not UTF-8 comes out as the JSON escape of its surrogate, which --records reads back.
    output.write(text.encode(errors="backslashreplace") + b"\n")


def _printable(data: Any) -> Any:
    if isinstance(data, bytes):
        return data.decode(errors="surrogateescape")
    return msgspec.to_builtins(data, enc_hook=described)
