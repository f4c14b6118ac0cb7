"""Sessions that are held out of the store give the very updates and rows that the plain path does."""

import random
from unittest import mock

import pytest

from headrace._engine.timekeeper import Timekeeper
from headrace._state.chain import PAST_ALL_ROWS
from headrace._verbs.aggregation.aggregators import Aggregator
from headrace._verbs.windows.session import SessionWindows
from headrace.testing import TestDriver
from tests.properties.listening import listen_to_all
from tests.samples import manifest

FOLDS = {
    "count": {"count": {}},
    "fields": {"aggregate": {"fields": {"total": "sum(value)", "last": "last(value)"}}},
    "topN": {"topN": {"by": "value", "limit": 2}},
    "counts its merges": {"aggregate": {"init": "100", "add": "acc + value", "merge": "acc + other"}},
    "deletes": {"reduce": {"add": "None if value == 0 else acc + value"}},
    "mutates": {
        "aggregate": {"init": "[]", "add": "acc.append(value) or acc", "merge": "other.extend(acc) or other"}
    },
}


def manifest_of(fold, mode="update", grace=0):
    ((verb, options),) = FOLDS[fold].items()
    window = {"type": "session", "gap": "4ms"} | ({} if grace is None else {"grace": f"{grace}ms"})
    return manifest(
        [
            {"stream": {"topic": "in"}},
            {"groupBy": "key"},
            {"window": window | {"lateTopic": "late"}},
            {verb: options | {"store": "sessions", "outputMode": mode}},
            {"to": {"topic": "out"}},
        ]
    )


def all_that_is_seen(app, seed, holds, in_batches=False):
    chance, seen, now = random.Random(seed), [], 20
    keys, disorder = chance.choice(["a", "ab", "abcde"]), chance.choice([1, 4, 15])
    with TestDriver(app, wall_clock=0, shuffle=seed if in_batches else None) as driver:
        for number in range(300):
            now += chance.choice([0, 0, 0, 1, 1, 2, 6])
            record = chance.choice(keys), chance.randrange(12), now - chance.randrange(disorder)
            driver.pipe("in", *record, headers={"number": str(number)})
            if chance.random() < 0.01:
                seen.append(driver.store("sessions"))
            if chance.random() < 0.06:
                seen += [driver.read("out"), driver.read("late")]
                seen.append([*driver._runner.tasks[0].stores["sessions"].scan(b"", PAST_ALL_ROWS)])
            if chance.random() < 0.01:
                driver.crash()
        sessions = [
            it for it in driver._runner.tasks[0].processors.values() if isinstance(it, SessionWindows)
        ]
        assert [it._held is not None for it in sessions] == [holds]
        driver.close_windows()
        return [*seen, driver.read("out"), driver.store("sessions")]


def without_holding():
    make = Aggregator.__init__

    def made(self, *arguments):
        make(self, *arguments)
        self._may_hold_rows = False

    return mock.patch.object(Aggregator, "__init__", made)


@pytest.mark.parametrize("fold", FOLDS)
@pytest.mark.parametrize(
    ("mode", "grace"), [("update", 0), ("update", 10), ("update", None), ("append", 0), ("append", 10)]
)
def test_nothing_can_tell(fold, mode, grace):
    for seed in range(6):
        with without_holding():
            expected = all_that_is_seen(manifest_of(fold, mode, grace), seed, holds=False)

        assert all_that_is_seen(manifest_of(fold, mode, grace), seed, holds=True) == expected


@pytest.mark.parametrize("fold", ["count", "counts its merges"])
@pytest.mark.parametrize("grace", [0, 3])
def test_nothing_can_tell_that_sessions_are_cleared_away_only_after_a_batch(fold, grace):
    for seed in range(10):
        with without_holding():
            expected = all_that_is_seen(manifest_of(fold, grace=grace), seed, holds=False, in_batches=True)

        assert all_that_is_seen(manifest_of(fold, grace=grace), seed, holds=True, in_batches=True) == expected


def test_a_listener_that_comes_between_commits_sees_what_a_session_was():
    with TestDriver(manifest_of("count")) as driver:
        driver.pipe_all("in", [("a", 1, 10), ("a", 1, 11)])
        listen_to_all(driver._runner)
        (listener,) = driver._runner.tasks[0]._listeners
        listener.add = (traces := []).append
        driver.pipe("in", "a", 1, 12)

        changes = [it for trace in traces for it in trace.sightings if it.event == "state"]
        assert [(it.window, it.before, it.value) for it in changes] == [
            ((10, 11), "2", None),
            ((10, 12), None, "3"),
        ]


@pytest.mark.parametrize("on_error", ["fail", "skip"])
def test_bounds_that_a_session_only_passed_through_are_not_logged(on_error):
    with TestDriver(manifest_of("count"), on_error=on_error) as driver:
        driver.pipe_all("in", [("a", 1, time) for time in range(10, 30)])
        (task,) = driver._runner.tasks
        task.flush()

        assert [row for _, row in task.stores["sessions"].changes() if row is None] == []


def test_held_sessions_count_towards_the_memory_budget():
    with TestDriver(manifest_of("mutates")) as driver:
        driver.pipe_all("in", [(f"key {number}", "x" * 10_000, 10) for number in range(20)])

        assert driver._runner.tasks[0].held_bytes > 20 * 10_000


def test_a_session_that_passes_through_the_bounds_of_a_deleted_one_sends_the_last_tombstone():
    with TestDriver(manifest_of("deletes", grace=10)) as driver:
        driver.pipe_all("in", [("a", 1, 10), ("a", 1, 12)])
        driver.read("out")
        for value, time in [(0, 12), (1, 10), (1, 12), (1, 13)]:
            driver.pipe("in", "a", value, time, headers={"time": str(time)})

        sent = [(it.key.end, it.value, it.headers["time"]) for it in driver.read("out")]
        assert sent == [(12, None, "13"), (13, 3, "13")]


def test_a_session_may_grow_over_one_that_closed_in_the_same_batch():
    with TestDriver(manifest_of("count")) as driver:
        driver.pipe_all("in", [("a", 1, 10), ("a", 1, 11)])
        driver.read("out")
        with mock.patch.object(Timekeeper, "end_batch"):
            driver.pipe_all("in", [("b", 1, 16), ("a", 1, 12), ("a", 1, 9), ("a", 1, 13)])

        assert [(it.key.start, it.key.end, it.value) for it in driver.read("out")] == [
            (16, 16, 1),
            (9, 13, 3),
        ]
