"""Windows that are combined before their repartition give what they give record by record."""

import random

import pytest

from headrace._serdes.stored.envelope import Combined, seal_pane
from headrace._serdes.stored.keys import encode_key
from headrace._verbs.windows import pane_combiner
from headrace.testing import TestDriver
from tests.properties.listening import listen_to_all
from tests.properties.runs import plain_key, unordered
from tests.samples import manifest

_PARTITIONS = 3
_WINDOWS = [
    "type: tumbling, size: 100ms",
    "type: tumbling, size: 100ms, grace: 30ms, offset: 7ms, resultTime: end",
    "type: tumbling, size: 100ms, timeZone: Asia/Kathmandu",
    "type: hopping, size: 150ms, advance: 50ms",
    "type: hopping, size: 170ms, advance: 60ms, grace: 25ms, offset: 11ms",
]
_FIELDS = (
    "n: count(), sum: sum(value.x), mean: avg(value.x), low: min(value.x), at: max(timestamp), "
    "best: 'maxBy(value.id, value.x)'"
)
_AGGREGATIONS = [
    "count: {store: s, outputMode: %s}",
    f"aggregate: {{store: s, outputMode: %s, fields: {{{_FIELDS}}}}}",
    "aggregate: {store: s, outputMode: %s, fields: {n: count(value.x), ids: countDistinct(value.id)}}",
    "topN: {store: s, outputMode: %s, by: value.x, limit: 2}",
]
_IDS = [1, 1.0, "1", True, 2, "two", [1, "a"], '[1,"a"]', {"a": 1}, None, "long" * 30, 2**70]
_NUMBERS = [1, 2, 7, 0.1, 1e16, -1e16, None]


def app(window, aggregation, source="watermark: {delay: 20ms}"):
    return manifest(f"""
        - stream: {{topic: in, {source}}}
        - groupBy: key if key == "a" else None if key == "none" else len(key)
        - window: {{{window}}}
        - {aggregation}
        - to: {{topic: out}}
    """)


def records(seed, most_behind, with_headers=False):
    """No two partitions have equal times, since those are taken in either order."""
    choose = random.Random(seed)
    for number in range(400):
        partition = choose.randrange(_PARTITIONS)
        time = max(0, 2 * number - choose.choice([0, 0, choose.randrange(most_behind)]))
        key = choose.choice(["a", "a", "b", "cc", "ddd", "none"])
        value = choose.choice([None, *[{"x": choose.choice(_NUMBERS), "id": choose.choice(_IDS)}] * 9])
        headers = {"n": str(number)} if with_headers and choose.random() < 0.3 else None
        yield key, value, time - time % _PARTITIONS + partition, headers, partition


def outcome(topology, given, seed, optimize, at_random=False, listened_to=False):
    """Unless `at_random`, commits fall at the same records in each run, as lateness may depend on them."""
    choose, rows = random.Random(seed), []
    with TestDriver(topology, partitions=_PARTITIONS, shuffle=seed, optimize=optimize) as driver:
        runner = driver._runner
        if not at_random:
            runner._step_chance = runner._commit_chance = runner._survey_chance = 0
        if listened_to:
            listen_to_all(runner)
        for key, value, timestamp, headers, partition in given:
            driver.pipe("in", key, value, timestamp, headers=headers, partition=partition)
            if choose.random() < 0.01:
                rows.append(_latest(driver))
        driver.close_windows()
        rows.append(_latest(driver))
        late = sum(count for (kind, _), count in runner.counts.items() if kind == "late")
    return ({key: row for each in rows for key, row in each.items()} if at_random else rows), late


def _latest(driver):
    return {plain_key(it.key): (repr(it.value), it.timestamp, it.headers) for it in driver.read("out")}


@pytest.mark.parametrize("mode", ["append", "update"])
@pytest.mark.parametrize("aggregation", range(len(_AGGREGATIONS)))
@pytest.mark.parametrize("window", range(len(_WINDOWS)))
def test_the_same_records_are_late(crossing, window, aggregation, mode):
    topology = app(_WINDOWS[window], _AGGREGATIONS[aggregation] % mode)
    seed = 1 + 100 * window + 10 * aggregation + len(mode)
    given = [*records(seed, most_behind=300)]
    plain = outcome(topology, given, seed, optimize=False)
    one_by_one = len(crossing)
    assert outcome(topology, given, seed, optimize=True, listened_to=window == aggregation) == plain
    assert plain[1] > 0
    assert len(crossing) - one_by_one < one_by_one


@pytest.mark.parametrize("seed", range(1, 21))
def test_restarts_and_commits_change_nothing(monkeypatch, seed):
    monkeypatch.setattr(pane_combiner, "_MOST_UNSENT_BYTES", 300)
    mode = "append" if seed % 3 else "update"
    topology = app(_WINDOWS[seed % 5], _AGGREGATIONS[seed % 4] % mode)
    given = [*records(seed, most_behind=15)]
    assert outcome(topology, given, seed, True, at_random=True) == outcome(topology, given, 1, False, True)


@pytest.mark.parametrize("window", [_WINDOWS[0], _WINDOWS[3]])
@pytest.mark.parametrize("source", ["", "watermark: {delay: 20ms}"])
def test_an_update_has_the_headers_of_its_last_record(crossing, window, source):
    topology = app(window, _AGGREGATIONS[0] % "update", source)
    given = [(*record[:4], 0) for record in records(1, most_behind=100, with_headers=True)]
    assert outcome(topology, given, 1, optimize=True) == outcome(topology, given, 1, optimize=False)
    assert any(isinstance(each, Combined) for each in crossing)


def test_each_record_of_a_pane_counts_as_late_after_a_silence():
    topology = app(_WINDOWS[0], _AGGREGATIONS[0] % "append", "watermark: {delay: 0s, idleAfter: 1s}")
    with TestDriver(topology, shuffle=1, wall_clock=0) as driver:
        driver._runner._step_chance = 0
        driver.pipe("in", "a", 1, 10)
        driver.advance_wall_clock("5s")
        driver.pipe_all("in", [("a", 1, 20), ("a", 1, 30)])
        assert [result.value for result in driver.read("out")] == [1]
        assert sum(count for (kind, _), count in driver._runner.counts.items() if kind == "late") == 2


def test_a_pane_from_before_an_edit_gets_the_fields_of_the_new_topology():
    topology = app(_WINDOWS[0], "aggregate: {store: s, fields: {n: count(), added: sum(value)}}")
    with TestDriver(topology) as driver:
        pane = ["s", {"n": 2, "removed": 0}, 2, {encode_key("removed"): [7]}]
        runner = driver._runner
        (topic,) = runner.tasks[-1].inputs
        runner.log.send([(topic, b"a", seal_pane(0, 5, 0, "a", pane, 5), None, None, 0)])
        runner._collect_sent()
        assert [*driver.read_table("out").values()] == [{"n": 2, "added": 0}]


def test_many_distinct_values_fit_into_records_and_cross_once(crossing):
    topology = app(_WINDOWS[0], "aggregate: {store: s, fields: {ids: countDistinct(value)}}", "")
    with TestDriver(topology, shuffle=1, max_record_size=4096) as driver:
        driver._runner._step_chance = driver._runner._commit_chance = 0
        driver.pipe_all("in", [("a", f"{number % 200:0100}", 1) for number in range(600)])
        assert [*driver.read_table("out").values()] == [{"ids": 200}]
    assert sum(len(values) for each in crossing for values in (each.acc[3] or {}).values()) == 200


@pytest.mark.parametrize(
    "topology",
    [
        app("type: tumbling, size: 1s, grace: 1s", "count: {store: s}", source=""),
        app("type: tumbling, size: 1s, lateTopic: late", "count: {store: s}"),
        app("type: session, gap: 1s", "count: {store: s}"),
        app("type: hopping, size: 2d, advance: 1d, timeZone: Europe/Berlin", "count: {store: s}"),
        app("type: tumbling, size: 1s", "aggregate: {store: s, fields: {it: last(value)}}"),
        app("type: tumbling, size: 1s", "reduce: {store: s, add: acc - value}"),
        app(
            "type: tumbling, size: 1s",
            """count: {store: s, outputMode: append}
        - groupBy: key
        - window: {type: session, gap: 1s}
        - count: {store: sessions}""",
        ),
    ],
)
def test_records_cross_one_by_one_where_a_result_could_tell(crossing, topology):
    with TestDriver(topology, shuffle=1) as driver:
        driver.pipe_all("in", [("a", 3, 1), ("a", 7, 2)])
        driver.commit()
    assert unordered(set(crossing)) == [3, 7]
