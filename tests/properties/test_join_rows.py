"""A join that holds its rows until the commit does the same as one that goes to its store for each."""

import contextlib
import random
from unittest import mock

import pytest

from headrace import Topology
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, encode_number, key_end
from headrace._serdes.values.event_time import NO_TIME
from headrace._state.row_format import decode_row
from headrace._state.timeline import Timeline
from headrace._verbs.joins import latest_ends, periods, side_rows, streams
from headrace._verbs.joins.windowed import WindowJoiner
from headrace.testing import TestDriver
from tests.properties.listening import listen_to_all
from tests.properties.steps import OUT
from tests.samples import manifest

JOINS = {
    "span": {"before": "30ms", "after": "12ms"},
    "span and grace": {"before": "30ms", "after": "12ms", "grace": "5ms"},
    "until": {"until": "timestamp + value.length", "before": "7ms", "grace": "2ms"},
    "window": {"window": {"type": "tumbling", "size": "40ms"}, "grace": "2ms", "resultTime": "end"},
}


class StoredRows:
    """Keeps nothing, and assumes nothing of what the store has."""

    held_bytes = 0

    def __init__(self, store, put, prefix, timeline_prefix, scaled, expires):
        self.store, self.put, self.prefix, self.expires = store, put, prefix, expires
        self.scale = b"\x00" * scaled
        self.timeline = Timeline(store, timeline_prefix, put)

    def add(self, key, end, row_key, row):
        self.put(row_key, row)
        at = 1 + len(key + self.scale)
        if self.expires:
            self.timeline.put(
                end, row_key[1:at] + row_key[at + 8 :], bool(self.scale) or not row_key[at + 8 :]
            )

    def get(self, key, row_key):
        return self.store.get(row_key)

    def has(self, key, end, row_key):
        return self.store.get(row_key) is not None

    def next_repeat(self, key, end, first):
        return first[:-8] + encode_number(len([*self.store.scan(first, first[:-8] + b"\xff")]))

    def in_memory(self, key, earliest):
        return None

    def ending_within(self, key, earliest, latest, position=b""):
        low, high = (self.prefix + key + self.scale + encode_number(it) for it in (earliest, latest + 1))
        return self.store.scan(max(low, position), high)

    def scan(self, key, earliest, low, high):
        return self.store.scan(low, high)

    def expire(self, limit):
        def forget(end, suffix, _):
            at = key_end(suffix) + len(self.scale)
            self.store.put(self.prefix + suffix[:at] + encode_number(end) + suffix[at:], None)

        return self.timeline.take_page(limit, forget)

    def merge_repeats(self, keys, largest):
        pass

    def take_batches(self):
        return []

    def write(self):
        pass


def outcome(steps, seed, on_error):
    """The results in their order, and the store's rows at each commit."""
    choose, time, stored = random.Random(seed), 1000, []
    with TestDriver(manifest(steps), wall_clock=0, on_error=on_error) as driver:
        for number in range(500):
            time += choose.choice([0, 0, 0, 1, 3])
            key = choose.choice(["hot", "hot", "a\0b", f"key {choose.randrange(6)}", f"key {number // 9}"])
            value = {"id": number, "length": choose.choice([-5, 0, 3, 20, 300])}
            delay = choose.choice([0, 0, 0, 0, 1, 8, 70])
            driver.pipe(choose.choice(["left", "right"]), key, value, time - delay)
            event = choose.randrange(120)
            if event < 4:
                driver.commit()
                (task,) = (each for each in driver._runner.tasks if each.stores)
                stored.append(task.stores["joined"].disk.page(b"", AFTER_ALL_KEYS, 10_000))
            elif event == 4:
                driver.crash(lose_state=choose.random() < 0.5)
            elif event == 5:
                stored.append(driver.store("joined"))
            elif number == 400 and seed % 2:
                listen_to_all(driver._runner)
        driver.close_windows()
        return [(it.key, it.value, it.timestamp) for it in driver.read("out")], stored


def without_tails(stored):
    """Repeats may be merged, and one of a row that has expired may have a tail or none."""
    if isinstance(stored, dict):
        return stored
    rows = [(key, key_end(key, 1), decode_row(row)) for key, row in stored if key[:1] in b"LR"]
    if expiries := {key: decode_row(row) for key, row in stored if key[:1] in b"AC"}:
        assert expiries == {
            (b"A" if key[:1] == b"L" else b"C") + key[at : at + 8] + key[1:at] + key[at + 8 :]: not key[
                at + 8 :
            ]
            for key, at, _ in rows
        }
    return [(key[: at + 8], value) for key, at, values in rows for value in values], bool(expiries)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("watermark", [True, False])
@pytest.mark.parametrize("join", JOINS)
def test_results_and_rows_are_those_of_a_join_that_holds_nothing(join, watermark, seed):
    on_error = "skip" if seed in (4, 6) else "fail"
    options = {"watermark": {"delay": "10ms"}} if watermark else {}
    value = "[left.id, right.id]" + (" if (left.id or 0) % 13 else 1 // 0" if on_error == "skip" else "")
    other = "left" if seed >= 6 else "right"
    kind = ("inner", "left", "outer")[seed % 3]
    steps = [
        {"name": "right", "stream": {"topic": "right", **options}},
        {"to": {"topic": "copy"}},
        {"name": "left", "stream": {"topic": "left", **options}},
        {"join": {"with": other, "type": kind, "store": "joined", "value": value, **JOINS[join]}},
        OUT,
    ]
    with contextlib.ExitStack() as stack:
        if seed > 2:
            stack.enter_context(mock.patch.multiple(latest_ends, _SLOTS=3, _PAGE=4, _DOUBTS_PER_PAGE=2))
            stack.enter_context(mock.patch.object(side_rows, "_MOST_READ", 3))
        if seed in (2, 3):
            stack.enter_context(mock.patch.object(streams, "_RESULTS_AT_ONCE", 12))
            stack.enter_context(mock.patch.object(periods, "_ROWS_AT_ONCE", 12))
        results, stored = outcome(steps, seed, on_error)
        for module in (streams, periods):
            stack.enter_context(mock.patch.object(module, "SideRows", StoredRows))
        expected, expected_stored = outcome(steps, seed, on_error)

    assert len(expected) > 300
    assert results == expected
    if join.startswith("span"):
        stored, expected_stored = ([*map(without_tails, each)] for each in (stored, expected_stored))
    assert stored == expected_stored


@pytest.mark.parametrize("join", JOINS)
def test_rows_that_expire_before_the_commit_are_never_logged_and_count_as_memory(join):
    watermark = {"watermark": {"delay": "0ms"}}
    steps = [
        {"name": "right", "stream": {"topic": "right", **watermark}},
        {"stream": {"topic": "left", **watermark}},
        {"join": {"with": "right", "store": "joined", **JOINS[join]}},
        OUT,
    ]
    with TestDriver(manifest(steps), wall_clock=0) as driver:
        for number in range(50):
            driver.pipe("left", f"key {number}", {"length": 5, "text": "x" * 10_000}, 1000 + number)
        assert driver._runner.tasks[0].held_bytes > 50 * 10_000
        for topic in ("left", "right"):
            driver.pipe(topic, "last", {"length": 5}, 5000)
        driver.commit()

        assert driver._runner.tasks[0].held_bytes == 0
        assert driver._runner.log.bytes_written[driver._plan.changelog_topic("joined")] < 1000


@pytest.mark.parametrize(("size", "rows"), [(1, 3), (400, 40)])
def test_repeats_share_a_row_while_it_is_small_and_are_skipped_singly(size, rows):
    def app(**spec):
        value = "left.id if left.id != 20 else 1 // 0"
        options = {"with": "right", "store": "joined", "before": "1s", "after": "1s", "value": value}
        steps = [{"name": "right", "stream": {"topic": "right"}}, {"stream": {"topic": "left"}}]
        return manifest([*steps, {"join": options}, OUT], **spec)

    with (
        mock.patch.object(streams, "_RESULTS_AT_ONCE", 1),
        TestDriver(app(), max_record_size=2000) as driver,
    ):
        driver.pipe_all("left", [("k", {"id": number, "text": "x" * size}, 1000) for number in range(40)])
        driver.commit()
        assert len(driver._runner.tasks[0].stores["joined"].disk.keys(b"L", b"M", 100)) == rows

        driver.edit(app(onError="skip"))
        driver.pipe("right", "k", {}, 1000)
        assert [result.value for result in driver.read("out")] == [*range(20), *range(21, 40)]


@pytest.mark.parametrize("watermark", [True, False])
def test_a_join_in_windows_does_the_same_if_it_hears_of_every_move_of_time(watermark):
    options = {"watermark": {"delay": "10ms"}} if watermark else {}
    window = {"window": {"type": "tumbling", "size": "4ms"}, "grace": "2ms"}
    steps = [
        {"name": "right", "stream": {"topic": "right", **options}},
        {"stream": {"topic": "left", **options}},
        {"join": {"with": "right", "type": "outer", "store": "joined", **window}},
        OUT,
    ]
    with mock.patch.object(WindowJoiner, "wake_at", NO_TIME):
        expected = outcome(steps, 0, "fail")
    assert outcome(steps, 0, "fail") == expected


@pytest.mark.parametrize("shuffle", [29, 37])
def test_a_commit_within_a_records_many_matches_loses_none(shuffle):
    topology = Topology()
    spans = {"before": "1m", "after": "1m", "grace": "1m"}
    topology.stream("l").join(topology.stream("r"), lambda _, right: right, store="j", **spans).to("out")
    with TestDriver(topology, shuffle=shuffle) as driver:
        driver.pipe("l", "other", "y", 1001)
        driver.pipe("r", "k", -1, 999)
        driver.pipe_all("r", [("k", number, 1000) for number in range(300)])
        driver.pipe("l", "k", "x", 1001)
        assert sorted(record.value for record in driver.read("out")) == [*range(-1, 300)]
