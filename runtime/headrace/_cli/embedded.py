"""`headrace run` on files: sinks go to standard output, and all else to standard error."""

import contextlib
import os
import sys
import time
from collections import Counter
from collections.abc import Mapping

from headrace._cli.files.feed import Feed
from headrace._cli.files.progress import progress_bar
from headrace._cli.files.records import record_line
from headrace._cli.files.runs import FileRun
from headrace._cli.validate import warn_of_entrypoint
from headrace._compile.graph.nodes import Export
from headrace._compile.yaml.loading import load_plan
from headrace._embedded.topics import LogRecord
from headrace._embedded.user_records import UserRecords
from headrace._instance.logs import command_log
from headrace.model.app import StreamApp

_LEFT_OUT = {"late": "came late", "dropped": "left out for a null key or value", "errors": "failed"}


def run_on_files(app: StreamApp, files: FileRun) -> None:
    started, output = time.monotonic(), sys.stdout.buffer
    written: Counter[str] = Counter()
    # What user code prints must not mix with the records.
    with contextlib.redirect_stdout(sys.stderr):
        plan = load_plan(app).matching(files.topics)
    warn_of_entrypoint(app, plan)
    coder, feed, on_screen = UserRecords(plan), files.feed(plan), output.isatty()

    def write(record: LogRecord) -> None:
        if on_screen and not written:
            hide_bar()
        written[record.topic()] += 1
        output.write(record_line(coder, record))
        if on_screen or not files.cached:
            output.flush()

    try:
        with progress_bar(feed) as hide_bar, contextlib.redirect_stdout(sys.stderr):
            runner = files.run(plan, feed, write)
        output.flush()
    except BrokenPipeError:
        # The reader, such as head, has all that it wants. Python would try to flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), output.fileno())
        return
    for node in plan.graph.of_type(Export):
        written[node.name] += runner.counts["outside_records", node.step]
    warn_of_left_out(runner.counts)
    _summarise(feed, written, time.monotonic() - started)


def warn_of_left_out(counts: Mapping[tuple[str, str], int]) -> None:
    for (kind, step), count in counts.items():
        if kind in _LEFT_OUT:
            command_log.warning("%s: %s %s", step, _records(count), _LEFT_OUT[kind])


def _summarise(feed: Feed, written: Mapping[str, int], seconds: float) -> None:
    read = ", ".join(f"{_records(feed.counts[file])} from {file.name}" for file in feed.files)
    wrote = ", ".join(f"{count:,} to {topic}" for topic, count in written.items()) or "none"
    command_log.info("Read %s; wrote %s; took %.1f s", read, wrote, seconds)


def _records(count: int) -> str:
    return "1 record" if count == 1 else f"{count:,} records"
