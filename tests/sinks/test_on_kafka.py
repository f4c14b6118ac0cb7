"""Sinks of `headrace run`, on a real broker."""

import json
import time

import pytest

from tests.harness.waiting import wait_for
from tests.sinks.places import Disk, OnS3

STREAM = {"name": "in", "stream": {"topic": "$input"}}


def produce(app, numbers, **more):
    app.produce("input", [(b"key-%d" % (n % 7), json.dumps({"n": n, **more}).encode()) for n in numbers])


def sink(store, **target):
    return {"from": "in", "sink": {"store": store, **target}}


def numbers_in(postgres, table):
    return [n for (n,) in postgres.sql(f"SELECT n FROM {table} ORDER BY n")]


def wait_for_numbers(instance, read, expected):
    instance.wait_until("every record to be written", lambda: {*read()} >= {*expected})
    instance.wait_until_drained()
    assert sorted(read()) == [*expected]


def test_a_stopped_database_is_named_and_loses_nothing(app, postgres, create_table):
    table, disk = create_table("n int CHECK (n <> 13)"), Disk(app.directory / "out")
    app.create_topics(input=2, dead=1)
    steps = [
        STREAM,
        sink("rows", postgres={"url": postgres.url, "table": table}),
        sink("files", **disk.target(rollAfter="300ms")),
    ]
    instance = app.define(steps, onError={"deadLetterTopic": "$dead"}).start()
    produce(app, range(10))
    instance.wait_until("the first rows", lambda: numbers_in(postgres, table) == [*range(10)])
    postgres.stop()
    try:
        produce(app, range(10, 100))
        assert "waits at topic" in instance.wait_for_problem("SinkUnavailable")
        # The other sink goes on, and what is not written counts as lag.
        instance.wait_until("the files", lambda: len(disk.rows()) == 100)
        assert sum(task["lag"] for task in instance.tasks()) >= 90
    finally:
        postgres.start()
    wait_for_numbers(instance, lambda: numbers_in(postgres, table), [n for n in range(100) if n != 13])
    assert [json.loads(letter.value()) for letter in app.read("dead")] == [{"n": 13}]
    instance.wait_until("no problem", lambda: instance.status()["threads"][0]["problem"] is None)


@pytest.mark.long
def test_a_sink_that_is_away_slows_the_source(app, postgres):
    count, table = 60_000, f"{app.id}_late"
    app.create_topics(input=1)
    produce(app, range(count), text="x" * 2000)
    instance = app.define([STREAM, sink("rows", postgres={"url": postgres.url, "table": table})]).start()
    assert "has no table" in instance.wait_for_problem("SinkRefused")
    lags = []

    def has_stopped():
        lags.append({task["id"]: task["lag"] for task in instance.tasks()})
        return lags[-1]["1_0"] > 0 and lags[-10:] == lags[-1:] * 10

    instance.wait_until("the lag to stand still", has_stopped)
    assert lags[-1]["0_0"] > 0
    postgres.sql(f"CREATE TABLE {table} (n int, text text)")
    wait_for_numbers(instance, lambda: numbers_in(postgres, table), range(count))


@pytest.mark.long
def test_files_are_rolled_by_time(app):
    disk = Disk(app.directory / "out")
    app.create_topics(input=1)
    instance = app.define([STREAM, sink("files", **disk.target(rollAfter="4s"))]).start().wait_until_ready()
    instance.wait_until_drained()
    started = time.monotonic()
    for n in range(3):
        produce(app, [n])
        instance.wait_until_drained()
    files = instance.wait_until("a file", disk.files)
    assert time.monotonic() - started >= 4
    assert files.popitem()[1][:2] == [{"n": 0}, {"n": 1}]
    wait_for_numbers(instance, lambda: [row["n"] for row in disk.rows()], range(3))


_DIES_AFTER_WRITING = """
import os, signal
from pathlib import Path
from headrace._sinks.files.sink import FilesSink
from headrace._sinks.postgres.sink import PostgresSink

def die_once_after_writing(sink):
    write = getattr(sink, "plain_write", sink.write)

    def write_and_die(self, batch):
        write(self, batch)
        if (order := Path({directory!r}, f"kill-{{sink.__name__}}")).exists():
            order.unlink()
            os.kill(os.getpid(), signal.SIGKILL)

    sink.plain_write, sink.write = write, write_and_die

die_once_after_writing(FilesSink)
die_once_after_writing(PostgresSink)
"""


@pytest.mark.long
def test_each_record_is_written_once_over_kills(app, postgres, create_table, s3):
    """Some kills come between a write and its commit, and others wherever they fall."""
    appended, counts = create_table("n int CHECK (n % 100 <> 13)"), create_table("k text PRIMARY KEY, n int")
    places = {"jsonl": Disk(app.directory / "out"), "parquet": OnS3(s3, app.id)}
    app.create_topics(input=2, dead=1)
    steps = [
        STREAM,
        sink("rows", postgres={"url": postgres.url, "table": appended}),
        *(sink(kind, **place.target(format=kind, rollAfter="300ms")) for kind, place in places.items()),
        {"from": "in", "groupBy": "key"},
        {"count": {"store": "counts"}},
        {"sink": {"store": "totals", "postgres": {"url": postgres.url, "table": counts, "value": "n"}}},
    ]
    code = _DIES_AFTER_WRITING.format(directory=str(app.directory))
    app.define(steps, code=code, onError={"deadLetterTopic": "$dead"}, failoverTimeout="4s")
    sent = 0
    for victim in ("PostgresSink", "FilesSink") * 3:
        (order := app.directory / f"kill-{victim}").touch()
        instance = app.start()
        produce(app, range(sent, sent := sent + 700))
        instance.wait_until("a kill after a write", lambda order=order: not order.exists())
        produce(app, range(sent, sent := sent + 700))
        instance.wait_until("more rows", lambda sent=sent: numbers_in(postgres, appended)[-1] >= sent - 700)
        instance.kill()
    instance = app.start()
    wait_for_numbers(
        instance, lambda: numbers_in(postgres, appended), [n for n in range(sent) if n % 100 != 13]
    )
    for place in places.values():
        wait_for_numbers(instance, lambda place=place: [row["n"] for row in place.rows()], range(sent))
    assert sorted(json.loads(letter.value())["n"] for letter in app.read("dead")) == [*range(13, sent, 100)]
    expected = [(f"key-{n}", sent // 7) for n in range(7)]
    wait_for("the counts", lambda: postgres.sql(f"TABLE {counts} ORDER BY k") == expected)
