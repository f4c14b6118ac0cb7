"""Windows in a time zone, against a model that reads a clock every quarter of an hour."""

import random
from collections import Counter
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from headrace import InvalidTopologyError, Topology
from headrace._api.windows import Window
from headrace._verbs.windows.bounds import window_bounds
from headrace.testing import TestDriver
from tests.memory_disk import memory_disks
from tests.unit.embedded import driver_for, rows
from tests.unit.test_queries import read

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
TICK = 15 * MINUTE
CHANGES = [
    ("Europe/Berlin", "2024-03-31"),
    ("Europe/Berlin", "2024-10-27"),
    ("Asia/Kolkata", "2024-03-31"),
    ("Australia/Lord_Howe", "2024-04-07"),
    ("Australia/Lord_Howe", "2024-10-06"),
    # No midnight; 23:00 twice; midnight twice; no 30 December.
    ("America/Sao_Paulo", "2018-11-04"),
    ("America/Sao_Paulo", "2019-02-17"),
    ("America/Havana", "2023-11-05"),
    ("Pacific/Apia", "2011-12-30"),
]
SHAPES = [
    (DAY, DAY, 0),
    (DAY, DAY, 150 * MINUTE),
    (2 * DAY, DAY, 0),
    (DAY, HOUR, 0),
    (2 * HOUR, 2 * HOUR, 0),
    (3 * HOUR, TICK, 0),
    (HOUR, HOUR, 0),
    (HOUR, HOUR, TICK),
    (HOUR, TICK, 0),
    (45 * MINUTE, 45 * MINUTE, 0),
    (TICK, TICK, 0),
]


@pytest.fixture(autouse=True)
def _in_memory():
    with memory_disks():
        yield


def at(text):
    moment = datetime.fromisoformat(text)
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) * 1000


def model(zone, around, size, advance, offset):
    """The start and end of each window within some days of a time."""
    ticks = range(around - 5 * DAY, around + 5 * DAY, TICK)
    local = (datetime.fromtimestamp(tick / 1000, ZoneInfo(zone)) for tick in ticks)
    clock = [at(moment.replace(tzinfo=None).isoformat()) for moment in local]
    change = abs(clock[-1] - ticks[-1] - clock[0] + ticks[0])
    if size <= change and change % advance == 0:
        return {
            tick: tick + size for tick, shown in zip(ticks, clock, strict=True) if shown % advance == offset
        }
    reached = {}
    for tick, shown in zip(ticks, clock, strict=True):
        while (following := clock[0] + len(reached) * TICK) <= shown:
            reached[following] = tick
    starts = [shown for shown in reached if shown % advance == offset and shown + size in reached]
    return {reached[shown]: reached[shown + size] for shown in starts}


@pytest.mark.parametrize(("zone", "day"), CHANGES)
def test_the_windows_that_hold_a_time(zone, day):
    times = [tick - before for tick in range(at(day) - DAY, at(day) + DAY, TICK) for before in (0, 1)]
    random.Random(1).shuffle(times)
    for shape in SHAPES:
        size, advance, offset = shape
        windows = model(zone, at(day), *shape).items()
        bounds = window_bounds(Window("hopping", size, advance, None, zone, offset))
        for time in times:
            found = [(start, bounds.end_of(start)) for start in bounds.starts(time)]
            assert found == [(start, end) for start, end in windows if start <= time < end], (shape, time)
            assert found


@pytest.mark.parametrize(("zone", "day"), CHANGES)
@pytest.mark.parametrize(
    ("size", "advance", "offset"), [SHAPES[0], SHAPES[7], pytest.param(*SHAPES[3], marks=pytest.mark.long)]
)
def test_each_window_closes_at_its_end_across_crashes(zone, day, size, advance, offset):
    shape = f"size: {size}ms, advance: {advance}ms, offset: {offset}ms"
    topology = f"""
        - stream: {{topic: in, watermark: {{delay: 0s}}}}
        - groupBy: value
        - window: {{type: hopping, {shape}, timeZone: {zone}}}
        - count: {{store: s, outputMode: append}}
        - to: {{topic: out}}
    """
    windows, chance = model(zone, at(day), size, advance, offset), random.Random(zone)
    times = sorted(chance.sample(range(at(day) - DAY, at(day) + DAY, TICK), 30))
    counts = Counter((start, end) for time in times for start, end in windows.items() if start <= time < end)
    with driver_for(topology) as driver:
        written = []
        for time in [*times, times[-1] + 2 * DAY]:
            driver.pipe("in", None, "k", time)
            if chance.random() < 0.2:
                driver.crash(lose_state=True)
            written += rows(driver.read("out"))
            assert written == [("k", *span, count) for span, count in counts.items() if span[1] <= time]


@pytest.mark.parametrize(
    ("zone", "start", "end"),
    [
        ("America/Sao_Paulo", "2018-11-04T01:00-02:00", "2018-11-05T00:00-02:00"),
        ("America/Havana", "2023-11-05T00:00-04:00", "2023-11-06T00:00-05:00"),
        ("Australia/Lord_Howe", "2024-04-07T00:00+11:00", "2024-04-08T00:00+10:30"),
        ("Asia/Kolkata", "2024-01-01T00:00+05:30", "2024-01-02T00:00+05:30"),
    ],
)
def test_a_query_gives_a_local_days_bounds(zone, start, end):
    topology = Topology()
    days = (
        topology.stream("in")
        .group_by_key()
        .window("tumbling", size="1d", grace="1h", time_zone=ZoneInfo(zone), result_time="end")
    )
    days.count(store="days")
    with TestDriver(topology) as driver:
        driver.pipe_all("in", [("k", 1, at(start)), ("k", 1, at(end) - 2)])
        driver.commit()
        (row,) = read(driver, "days")
    assert row["key"] == {"key": "k", "start": at(start), "end": at(end)}
    assert (row["value"], row["timestamp"]) == (2, at(end) - 1)


def windowed(options):
    steps = f"groupBy: key, window: {{{options}}}, count: {{store: s}}"
    return driver_for(f"[stream: {{topic: in}}, {steps}, to: {{topic: out}}]")


@pytest.mark.parametrize(
    ("options", "time", "start"),
    [
        ("offset: 6h", 0, -18 * HOUR),
        ("timeZone: Asia/Kolkata", 0, -330 * MINUTE),
        ("timeZone: America/New_York", at("9999-12-31T23:00"), at("9999-12-31T05:00")),
    ],
)
def test_the_first_and_the_last_times_have_windows(options, time, start):
    with windowed(f"type: tumbling, size: 1d, grace: 0s, {options}") as driver:
        driver.pipe("in", "k", 1, time)
        driver.close_windows()
        assert rows(driver.read("out")) == [("k", start, start + DAY, 1)]
        assert driver.store("s") == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("type: tumbling, size: 1d, timeZone: Europe/Berln", "did you mean 'Europe/Berlin'"),
        ("type: tumbling, size: 1d, timeZone: localtime", "not the IANA name"),
        ("type: tumbling, size: 1d, timeZone: '+05:30'", "not the IANA name"),
        ("type: hopping, size: 1d, advance: 1h, offset: 1h", "starts every 1h, so offset must be less"),
        ("type: session, gap: 1m, timeZone: UTC", "for tumbling and hopping windows"),
        ("type: sliding, size: 1m, offset: 1s", "for tumbling and hopping windows"),
        ("type: count, size: 5, resultTime: end", "resultTime cannot be its end"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InvalidTopologyError, match=message):
        windowed(options)
