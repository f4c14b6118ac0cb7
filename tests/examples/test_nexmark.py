"""Each Nexmark query gives SQLite's answer, and keeps no more state than its page says."""

import contextlib
import functools
import json

import pytest

from examples.nexmark import generate
from headrace.testing import TestDriver
from tests.examples.nexmark import NEXMARK, QUERIES, as_answer, batch_answer, logged_bids

PARTITIONS = 3
BEFORE_MIDNIGHT = generate.START - 23_000
# A test has few events, so it spreads them out until they fill several of each query's windows.
BRISK, SLOW = 50, 0.02
READ_PER_SECOND = 100


@functools.cache
def market(count, rate, seed=1):
    return list(generate.events(count, seed, rate, BEFORE_MIDNIGHT))


def with_ties(events):
    """Prices fall on a few values, and bids are dealt to 200 auctions in turn."""
    return [
        (topic, value | {"price": 10 ** len(str(value["price"])), "auction": 1000 + number % 200})
        if topic == generate.BIDS
        else (topic, value)
        for number, (topic, value) in enumerate(events)
    ]


class Run:
    """One query in the test driver, whose wall clock moves as events are read."""

    def __init__(self, query, **options):
        self.query = query
        path = NEXMARK / f"{query}.yaml"
        self.driver = TestDriver(path, partitions=PARTITIONS, wall_clock=generate.START, **options)
        self._topics = {topic for topic in generate.TOPICS if generate.PREFIX + topic in path.read_text()}
        self._read = 0
        if generate.SIDE_INPUT in self._topics:
            for row in generate.side_input():
                self.driver.pipe(generate.PREFIX + generate.SIDE_INPUT, row["key"], row)

    @staticmethod
    def arrival(number):
        return generate.START + number // READ_PER_SECOND * 1000

    def pipe(self, events):
        for topic, value in events:
            if topic in self._topics:
                self.driver.pipe(generate.PREFIX + topic, None, json.dumps(value).encode())
            self._read += 1
            if self.query == "q12" and self._read % READ_PER_SECOND == 0:
                self.driver.advance_wall_clock("1s")

    def answer(self):
        self.driver.close_windows()
        assert self.driver.counts("late") == 0
        if self.query == "q10":
            return as_answer(self.query, logged_bids("nexmark-q10"))
        records = self.driver.read(generate.PREFIX + self.query)
        return as_answer(self.query, [(record.key, record.value) for record in records])

    def stored_bytes(self):
        """Every row on the disks counts, with indexes and timers, which `driver.store` does not show."""
        self.driver.commit()
        total = 0
        for store in self.driver._runner._stores:
            low = b""
            while page := store.disk.page(low, b"\xff", 1000):
                total += sum(len(key) + len(value) for key, value in page)
                low = page[-1][0] + b"\x00"
        return total

    def close(self):
        self.driver.close()


@pytest.fixture(autouse=True)
def _in_own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check(query, events):
    expected = batch_answer(query, events, Run.arrival)
    with contextlib.closing(Run(query)) as run:
        run.pipe(events)
        assert run.answer() == expected
    assert len(expected) > 1
    return expected


@pytest.mark.parametrize("query", QUERIES)
def test_a_query_gives_the_batch_answer(query):
    # q2 takes few auctions, and q14 needs every hour of a day.
    check(query, market(5000 if query == "q2" else 2500, SLOW if query == "q14" else BRISK))


@pytest.mark.parametrize("query", ["q4", "q7", "q8", "q11"])
def test_events_on_the_edge_of_a_window_or_an_auction(query):
    def whole_seconds(value):
        return {field: value[field] // 1000 * 1000 for field in ("dateTime", "expires") if field in value}

    events = with_ties(market(1000, BRISK)) if query == "q7" else market(1500, BRISK)
    check(query, [(topic, value | whole_seconds(value)) for topic, value in events])


@pytest.mark.parametrize("query", ["q5", "q7"])
def test_all_that_tie_for_first_place_are_written(query):
    windows = 1000 / BRISK / (2 if query == "q5" else 10)
    assert len(check(query, with_ties(market(1000, BRISK)))) > 10 * windows


@pytest.mark.parametrize("query", ["q9", "q19"])
def test_the_first_of_equal_bids_ranks_higher(query):
    check(query, with_ties(market(1500, BRISK)))


@pytest.mark.long
@pytest.mark.parametrize("rate", [SLOW, BRISK, generate.RATE])
@pytest.mark.parametrize("query", QUERIES)
def test_lag_restarts_and_lost_disks_do_not_change_an_answer(query, rate):
    # At the slowest rate no window of q8 would hold two events.
    events = market(6000, max(rate, 1) if query == "q8" else rate, seed=2)
    expected = batch_answer(query, events, Run.arrival)
    with contextlib.closing(Run(query, shuffle=7)) as run:
        run.pipe(events[:3500])
        run.driver.crash(lose_state=True)
        run.pipe(events[3500:])
        assert run.answer() == expected != []


def mature_market(count, rate):
    """Events from a time when as many persons stop bidding as start."""
    first = generate.ACTIVE_PERSONS * generate.ROUND
    return [*map(generate.Market(1, rate, generate.START).event, range(first, first + count))]


def growth(query, events):
    """The most that the stores hold during all the events, over the most during their first tenth."""
    step, sizes = len(events) // 40, []
    with contextlib.closing(Run(query)) as run:
        for first in range(0, len(events), step):
            run.pipe(events[first : first + step])
            sizes.append(run.stored_bytes())
    print(f"{query} holds {max(sizes[:4]):,} bytes, and {max(sizes):,} at ten times the events")
    return max(sizes) / max(sizes[:4])


# Each has events at a rate that makes them last longer than the query keeps anything.
@pytest.mark.parametrize(
    ("query", "count", "rate"),
    [
        pytest.param("q4", 4000, BRISK, marks=pytest.mark.long),
        ("q5", 200, 10),
        ("q7", 400, 20),
        ("q8", 2000, 100),
        pytest.param("q9", 4000, BRISK, marks=pytest.mark.long),
        ("q11", 400, 10),
        ("q12", 1000, BRISK),
        ("q15", 400, 0.002),
        ("q16", 200, 0.001),
        ("q17", 400, 0.002),
        ("q20", 200, 0.001),
    ],
)
def test_state_is_level_at_ten_times_the_events(query, count, rate):
    assert growth(query, mature_market(10 * count, rate)) < 2


@pytest.mark.parametrize(
    ("query", "count", "fields"),
    [
        pytest.param("q6", 4000, ["seller"], marks=pytest.mark.long),
        ("q18", 200, ["auction", "bidder"]),
        ("q19", 200, ["auction"]),
    ],
)
def test_state_is_level_if_the_keys_stay_the_same(query, count, fields):
    events = [
        (topic, value | {field: value[field] % 3 for field in fields if field in value})
        for topic, value in mature_market(10 * count, BRISK)
    ]
    assert growth(query, events) < 2


@pytest.mark.parametrize(("query", "count"), [("q3", 1000), ("q18", 200), ("q19", 200)])
def test_state_grows_with_the_keys_if_any_may_be_needed_again(query, count):
    assert growth(query, mature_market(10 * count, BRISK)) > 3
