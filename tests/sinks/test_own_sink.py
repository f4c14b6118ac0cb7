"""A user's own subclass of Sink, with no Kafka."""

import threading

import pytest

from headrace import RecordsRefused, ServiceUnavailable, Sink, Topology
from headrace._errors import HeadraceError
from headrace.testing import TestDriver, _driver
from tests.samples import manifest
from tests.sinks.driving import letters, sinking


class Target:
    """What outlasts the sinks that write to it. `before_write` may raise."""

    def __init__(self, before_write=lambda batch: None, roll_after=None):
        self.batches, self.events, self.threads = [], [], set()
        target = self

        class Own(Sink):
            def open(self):
                target.note("open")

            def write(self, batch):
                target.note("write")
                before_write(batch)
                target.batches.append(batch_and_records := (batch, [*batch]))
                assert len(batch) == len(batch_and_records[1])

            def close(self):
                target.note("close")

        Own.roll_after = roll_after
        self.sink = {"sink": Own}

    def note(self, event):
        self.events.append(event)
        self.threads.add(threading.get_ident())

    @property
    def values(self):
        return [record.value for _, records in self.batches for record in records]


def pipe_numbers(driver, numbers):
    driver.pipe_all("in", [(str(n), n) for n in numbers])


def test_it_is_given_records_and_offsets_that_follow_on():
    with sinking((target := Target()).sink) as driver:
        driver.pipe("in", "a", {"n": 1}, 5, headers={"trace": "t1"})
        driver.pipe("in", None, None, 6)
        driver.commit()
        driver.pipe("in", "b", 3, 7)
        driver.commit()
    (first, records), (second, (last,)) = target.batches
    assert [(each.key, each.value, each.timestamp, each.headers) for each in records] == [
        ("a", {"n": 1}, 5, {"trace": "t1"}),
        (None, None, 6, {}),
    ]
    assert (first.start, first.end) == (0, records[-1].offset + 1)
    assert (second.source, second.start, second.end) == (first.source, first.end, last.offset + 1)
    assert target.events == ["open", "write", "write", "close"]
    assert len(target.threads) == 1 and threading.get_ident() not in target.threads


def test_each_partition_is_a_source_of_its_own():
    with sinking((target := Target()).sink, partitions=3) as driver:
        pipe_numbers(driver, range(30))
        driver.commit()
    assert len({batch.source for batch, _ in target.batches}) == 3
    assert sorted(target.values) == [*range(30)]


def test_it_sees_nothing_that_a_crash_takes_back():
    results = iter(["taken back", "kept"])
    with sinking((target := Target()).sink, change=lambda _: next(results)) as driver:
        driver.pipe("in", "k", 1)
        driver.crash()
        driver.commit()
    assert target.values == ["kept"]


def test_an_offset_is_committed_only_after_its_write():
    def note_committed(batch):
        ((_, position),) = [each for each in driver._runner.log.committed.items() if "-sink" in each[0][0]]
        committed.append(position.offset)

    committed = []
    with sinking((target := Target(note_committed)).sink) as driver:
        for n in range(3):
            pipe_numbers(driver, [n])
            driver.commit()
    assert committed == [batch.start for batch, _ in target.batches] == sorted({*committed})
    assert len(committed) == 3


def test_a_rolled_batch_has_the_same_records_after_a_crash(monkeypatch):
    def away_at_first(batch):
        given.append([record.value for record in batch])
        if not is_back.is_set():
            raise ConnectionError("no answer")

    monkeypatch.setattr(_driver, "_PATIENCE_S", 0)
    given, is_back = [], threading.Event()
    with sinking((target := Target(away_at_first, "1h")).sink, cache=False) as driver:
        pipe_numbers(driver, [1, 2])
        with pytest.raises(ServiceUnavailable):
            driver.commit()
        monkeypatch.setattr(driver._runner, "_patience_s", 60)
        driver.crash()
        is_back.set()
        pipe_numbers(driver, [3])
        driver.commit()
    assert {*map(tuple, given[:-1])} == {(1, 2)} and given[-1] == [3]
    assert {*target.values} == {1, 2, 3}


def test_after_a_failure_a_new_one_is_given_the_batch():
    def fail_twice(_):
        if target.events.count("write") <= 2:
            raise ConnectionError("no answer")

    with sinking((target := Target(fail_twice)).sink, dead_letter_topic="dead") as driver:
        pipe_numbers(driver, range(3))
        assert letters(driver) == []
    assert target.events == ["open", "write", "close"] * 3
    assert target.values == [0, 1, 2]


def test_one_that_stays_away_is_named(monkeypatch):
    def fail(_):
        raise ConnectionError("no answer")

    monkeypatch.setattr(_driver, "_PATIENCE_S", 0.1)
    with sinking(Target(fail).sink, on_error="skip") as driver:
        pipe_numbers(driver, [1])
        with pytest.raises(ServiceUnavailable, match=r"offset 0: ConnectionError: no answer") as raised:
            driver.commit()
    assert raised.value.reason == "SinkUnavailable"


def refuse_by_offset(batch):
    if causes := {record.offset: f"{record.value} is unlucky" for record in batch if record.value % 13 == 12}:
        raise RecordsRefused(causes)


def refuse_the_batch(batch):
    if any(record.value % 13 == 12 for record in batch):
        raise RecordsRefused("one is unlucky")


@pytest.mark.parametrize("roll_after", [None, "1h"])
@pytest.mark.parametrize("refuse", [refuse_by_offset, refuse_the_batch])
class TestRefusals:
    @pytest.mark.parametrize("shuffle", [None, 1, 2])
    def test_the_records_alone_become_dead_letters(self, refuse, roll_after, shuffle):
        target = Target(refuse, roll_after)
        with sinking(target.sink, dead_letter_topic="dead", shuffle=shuffle) as driver:
            pipe_numbers(driver, range(39))
            found = letters(driver)
        assert [(key, "is unlucky" in cause) for key, cause in found] == [
            (f"{n}", True) for n in (12, 25, 38)
        ]
        by_offset = {record.offset: record.value for _, records in target.batches for record in records}
        assert [*by_offset.values()] == [n for n in range(39) if n % 13 != 12]

    def test_the_first_stops_the_task_after_those_before_it(self, refuse, roll_after):
        target = Target(refuse, roll_after)
        with sinking(target.sink) as driver, pytest.raises(HeadraceError, match="is unlucky"):
            pipe_numbers(driver, range(39))
            driver.commit()
        assert target.values == [*range(12)]


def test_a_manifest_names_a_class_in_its_code(tmp_path):
    code = f"""
from headrace import Sink

class Lines(Sink):
    def write(self, batch):
        with open({str(tmp_path / "lines")!r}, "a") as file:
            file.writelines(record.value + ";" for record in batch)
"""
    steps = [{"stream": {"topic": "in"}}, {"sink": {"store": "out", "class": "Lines"}}]
    with TestDriver(manifest(steps, code=code)) as driver:
        driver.pipe_all("in", [("k", "a"), ("k", "b")])
        driver.commit()
    assert (tmp_path / "lines").read_text() == "a;b;"


def test_a_test_can_replace_a_sink_by_its_name(tmp_path):
    target = Target()
    with sinking({"files": {"path": tmp_path / "out"}}, sinks={"out": target.sink["sink"]}) as driver:
        pipe_numbers(driver, [1])
        driver.commit()
    assert target.values == [1]
    assert not (tmp_path / "out").exists()


class Awaited(Sink):
    async def write(self, batch):
        pass


@pytest.mark.parametrize(
    ("sink", "message"),
    [
        (Sink(), "each thread needs its own"),
        (dict, "expected a headrace.Sink"),
        (Awaited, "async"),
        (Sink, "write"),
    ],
)
def test_what_is_no_sink_is_refused_at_the_start(sink, message):
    with pytest.raises(HeadraceError, match=message):
        (topology := Topology()).stream("in").sink(sink, store="out")
        TestDriver(topology).close()
