"""Calls on Kafka: crashes, moves and services that are down."""

import pytest

from tests.kafka.json_records import eventually, pairs, send

CODE = """
import asyncio, pathlib
from headrace import ServiceUnavailable

async def call(value):
    await asyncio.sleep(0.01 * (value % 5))
    if value % 100 == 99 and pathlib.Path(DOWN).exists():
        raise ServiceUnavailable("the scorer is away")
    return value

def doubled(values):
    return [2 * value for value in values]
"""
STEPS = """
    - stream: {topic: $input}
    - mapAsync: {value: call(value), concurrency: 20}
    - to: {topic: $called}
    - groupBy: str(value % 7)
    - count: {store: counts}
    - mapBatch: {function: doubled}
    - to: {topic: $output}
"""


def define(app, **spec):
    down = app.directory / "down"
    app.define(STEPS, code=f"DOWN = {str(down)!r}\n{CODE}", **spec).create_topics(input=2, called=2, output=1)
    return down


def assert_exactly_once(app, count):
    app.wait_for_table({str(rest): 2 * len(range(rest, count, 7)) for rest in range(7)})
    called = pairs(app, "called")
    for key in range(10):
        assert [value for each, value in called if each == str(key)] == [*range(key, count, 10)]


def test_a_service_that_is_down_holds_the_task_and_a_crash_loses_nothing(app):
    down = define(app, onError="skip", processingGuarantee="exactly_once_v2")
    down.touch()
    send(app, "input", [(str(number % 10), number) for number in range(600)])
    instance = app.start()
    message = instance.wait_for_problem("ServiceUnavailable")
    assert "step 2 (mapAsync)" in message and "the scorer is away" in message
    # All that came before the waiting record is committed, and nothing after it in its partition.
    eventually(lambda: [value for key, value in pairs(app, "called") if key == "9"], [*range(9, 99, 10)])
    assert instance.get("/healthz")[0] == 200
    instance.kill()

    instance = app.start()
    instance.wait_for_problem("ServiceUnavailable")
    down.unlink()
    assert_exactly_once(app, 600)
    instance.wait_until_ready()
    assert instance.metric("headrace_outside_retries_total") > 0


@pytest.mark.long
def test_moves_with_calls_in_flight_lose_and_repeat_nothing(app):
    define(app)
    send(app, "input", [(str(number % 10), number) for number in range(30_000)])
    instance = app.start()
    instance.wait_until("calls in flight", lambda: instance.metric("headrace_calls_in_flight") > 0)
    instance.set_threads(2)
    app.wait_until_settled([instance], tasks=6)
    instance.set_threads(1)
    instance.wait_until("one thread", lambda: len(instance.status()["threads"]) == 1)
    assert_exactly_once(app, 30_000)
