"""mapAsync and mapBatch, with no broker."""

import asyncio
import itertools
import threading

import numpy
import pytest

from headrace import InvalidTopologyError, RecordFailedError, ServiceUnavailable, Topology, Watermark
from headrace.testing import TestDriver
from tests.unit.embedded import driver_for, rows


def through(step, **options):
    topology = Topology()
    step(topology.stream("in")).to("out")
    return TestDriver(topology, **options)


def results(driver, values):
    driver.pipe_all("in", [("k", value) for value in values])
    return [record.value for record in driver.read("out")]


def test_results_keep_their_order_though_calls_end_in_reverse():
    turns = [asyncio.Event() for _ in range(50)]
    ended = []

    async def call(number):
        if number < 49:
            await turns[number].wait()
        ended.append(number)
        turns[number - 1].set()
        return number * 2

    with through(lambda stream: stream.map_async(call, concurrency=50)) as driver:
        assert results(driver, range(50)) == [*range(0, 100, 2)]
    assert ended == [*range(49, -1, -1)]


def test_concurrency_is_a_limit_for_all_tasks_of_a_thread():
    flying, most = 0, 0

    async def call(value):
        nonlocal flying, most
        most = max(most, flying := flying + 1)
        await asyncio.sleep(0.001)
        flying -= 1
        return value

    with through(lambda stream: stream.map_async(call, concurrency=7), partitions=4) as driver:
        driver.pipe_all("in", [(str(number), number) for number in range(200)])
        assert len(driver.read("out")) == 200
    assert most == 7


def test_a_blocking_function_runs_in_a_pool():
    all_are_in = threading.Barrier(8, timeout=20)

    def call(key, value):
        all_are_in.wait()
        return f"{key}{value}"

    with through(lambda stream: stream.map_async(call, concurrency=8)) as driver:
        assert results(driver, range(8)) == [f"k{number}" for number in range(8)]


def test_a_client_outlasts_commits_and_tasks_and_is_closed_on_its_loop():
    events = []

    async def connect():
        events.append("open")
        return asyncio.get_running_loop()

    async def call(client, value):
        return client is asyncio.get_running_loop()

    async def disconnect(client):
        events.append(("close", client is asyncio.get_running_loop()))

    with through(lambda stream: stream.map_async(call, open=connect, close=disconnect)) as driver:
        assert results(driver, [1]) == [True]
        driver.crash()
        assert results(driver, [2]) == [True]
    assert events == ["open", ("close", True)]


def test_each_retry_gets_the_value_as_it_was():
    seen = []

    async def call(value):
        seen.append(value.pop("n"))
        if len(seen) < 3:
            raise OSError("flaky")
        return "done"

    with through(lambda stream: stream.map_async(call, retries=2)) as driver:
        assert results(driver, [{"n": 1}]) == ["done"]
    assert seen == [1, 1, 1]


@pytest.mark.parametrize("blocks", [False, True])
def test_a_call_that_times_out_follows_on_error_alone(blocks):
    release = threading.Event()

    async def waiting(value):
        return await asyncio.Event().wait() if value == 1 else value

    def blocking(value):
        return release.wait() if value == 1 else value

    function = blocking if blocks else waiting
    with through(lambda stream: stream.map_async(function, timeout="1s"), dead_letter_topic="dead") as driver:
        assert results(driver, range(3)) == [0, 2]
        release.set()
        (letter,) = driver.read("dead")
    assert letter.headers["headrace.cause"] == "TimeoutError: no result within its timeout of 1s"
    assert letter.headers["headrace.offset"] == "1"


@pytest.mark.parametrize("error", [ServiceUnavailable("it is down"), ConnectionRefusedError()])
def test_a_service_that_is_down_fails_no_record(error):
    tries = itertools.count()

    async def call(value):
        if next(tries) < 8:
            raise error
        return value

    step = lambda stream: stream.map_async(call, unavailable_on=ConnectionError)  # noqa: E731
    with through(step, on_error="skip") as driver:
        assert results(driver, range(5)) == [*range(5)]
        assert driver.counts("errors") == 0


def test_with_no_broker_a_lasting_outage_ends_the_run_and_names_the_step():
    def call(values):
        raise ServiceUnavailable("the scorer is down")

    with (
        through(lambda stream: stream.map_batch(call), on_error="skip") as driver,
        pytest.raises(ServiceUnavailable, match=r"step 2 \(map_batch\).*the scorer is down"),
    ):
        results(driver, [1])


def test_a_batch_gives_up_only_its_bad_records():
    sizes = []

    def model(values):
        sizes.append(len(values))
        return numpy.array(values, dtype=float) * 2

    values = [*range(1000)]
    values[17] = values[600] = "bad"
    with through(lambda stream: stream.map_batch(model, size=500), dead_letter_topic="dead") as driver:
        assert results(driver, values) == [2.0 * value for value in values if value != "bad"]
        assert [letter.headers["headrace.offset"] for letter in driver.read("dead")] == ["17", "600"]
    assert max(sizes) == 500 and len(sizes) < 45


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda values: values[1:], "was given 1 values, and gave 0 results"),
        (lambda values: None, "must return a list or an array, and it gave a NoneType"),
        (set, "it gave a set"),
        (len, "must return a list or an array"),
    ],
)
def test_a_batch_of_the_wrong_shape_is_never_matched_to_records(function, cause):
    with (
        through(lambda stream: stream.map_batch(function)) as driver,
        pytest.raises(RecordFailedError, match=cause),
    ):
        results(driver, range(4))


def test_the_watermark_does_not_pass_a_record_in_flight():
    last_has_ended = asyncio.Event()

    async def call(value):
        if value == "first":
            await last_has_ended.wait()
        last_has_ended.set()
        return value

    topology = Topology()
    called = topology.stream("in", watermark=Watermark("0s")).map_async(call)
    called.group_by_key().window("tumbling", size="1s").count(store="counts").to("out")
    with TestDriver(topology) as driver:
        driver.pipe_all("in", [("k", "first", 100), ("k", "last", 60_000)])
        assert ("k", 0, 1000, 1) in rows(driver.read("out"))
        assert driver.counts("late") == 0


def test_a_deleted_row_of_a_table_needs_no_call():
    topology = Topology()
    topology.table("in", store="rows").map_batch(lambda values: [v + 1 for v in values]).to("out")
    with TestDriver(topology, cache=False) as driver:
        driver.pipe_all("in", [("a", 1), ("b", 2), ("a", None)])
        assert rows(driver.read("out")) == [("a", 2), ("b", 3), ("a", None)]


def test_a_manifest_has_both_verbs():
    code = """
import asyncio
async def look_up(prices, item):
    await asyncio.sleep(0)
    return prices[item]
def with_tax(prices):
    return [price * 2 for price in prices]
"""
    steps = """
        - stream: {topic: in}
        - mapAsync: {value: "look_up(client, value.item)", open: "{'tea': 3}", concurrency: 5}
        - mapBatch: {function: with_tax}
        - to: {topic: out}
    """
    with driver_for(steps, code=code, on_error="skip") as driver:
        assert results(driver, [{"item": "tea"}, {"item": "ink"}]) == [6]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"concurrency": 0}, "concurrency must be a whole number from 1"),
        ({"timeout": "0s"}, "timeout must be more than 0"),
        ({"retry": 3}, "no option retry"),
        ({"open": dict}, r"write \(client, key, value\)"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(InvalidTopologyError, match=cause):
        Topology().stream("in").map_async(lambda key, value: value, **options)
