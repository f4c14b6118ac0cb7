"""`version` and `upgrade`. tests/properties has every kind of store."""

from unittest import mock

import pytest

from headrace import HeadraceError, Processor, StoreSpec, Topology
from headrace._compile.evolution.signing import signatures
from headrace._errors import (
    IncompatibleChangeError,
    InvalidTopologyError,
    StateVersionError,
    UpgradeFailedError,
)
from headrace._instance.queries.upgraded import committed_rows
from headrace._serdes.stored.keys import encode_key
from headrace._state.row_format import decode_row, encode_row
from headrace.testing import TestDriver
from headrace.testing import _driver as driver_module
from tests.samples import manifest


def sums(code=None, **options):
    steps = [{"stream": {"topic": "in"}}, {"groupBy": "key"}]
    return manifest([*steps, {"reduce": {"store": "sums", "add": "acc + value", **options}}], code=code)


def store_of(driver, name="sums"):
    return next(task.stores[name] for task in driver._runner.tasks if name in task.stores)


def unchecked():
    """As for a pod that has been running since before the edit."""
    return mock.patch.object(driver_module, "misreadings", lambda *_: [])


def test_a_value_is_upgraded_once_and_gets_its_version_when_it_is_next_written():
    with TestDriver(sums()) as driver:
        driver.pipe_all("in", [("a", 1, 5), ("b", 2, 5)])
        driver.edit(sums(version=2, upgrade="acc * 100"))
        driver.pipe("in", "a", 1, 5)
        driver.commit()
        driver.crash(lose_state=True)
        assert driver.store("sums") == {"a": 101, "b": 200}
        store = store_of(driver)
        assert store.disk.get(encode_key("a")) == b"\x02\x00\x02" + encode_row([101, 5])[1:]
        assert store.disk.get(encode_key("b")) == encode_row([2, 5])
        queried = committed_rows(store).page(b"", b"\xff", 9)
        assert [decode_row(row)[0] for _, row in queried] == [101, 200]


def test_version_1_is_the_same_as_none():
    with TestDriver(sums()) as plain, TestDriver(sums(version=1)) as first:
        first.pipe("in", "a", 1, 5)
        first.commit()
        assert store_of(first).disk.get(encode_key("a")) == encode_row([1, 5])
        assert signatures(first._plan) == signatures(plain._plan)


def test_in_python_an_upgrade_can_take_the_key_and_the_version():
    class Keep(Processor):
        def process(self, record):
            self.context.store("last").put(record.key, record.value)

    def app(**options):
        topology = Topology()
        topology.stream("in").process(Keep, stores=[StoreSpec("last", **options)])
        topology.table("rows", store="rows", **options)
        return topology

    with TestDriver(app()) as driver:
        driver.pipe("in", "a", 1)
        driver.edit(app(version=2, upgrade=lambda value: -value))
        driver.pipe("rows", "b", 2)
        assert driver.store("last") == {"a": -1}
        driver.edit(app(version=5, upgrade=lambda key, value, version: [key, value, version]))
        assert driver.store("last") | driver.store("rows") == {"a": ["a", 1, 1], "b": ["b", 2, 2]}


def test_earlier_rows_are_upgraded_in_a_table_and_in_its_copy():
    def app(**options):
        topology = Topology()
        names = topology.table("names", store="names", history="1h", **options)
        once = topology.stream("in").join(names, lambda left, right: right)
        once.select_key(lambda key, _: key).join(names, lambda left, right: [left, right]).to("out")
        return topology

    with TestDriver(app(), partitions=2) as driver:
        assert "names-copy" in driver._plan.stores
        driver.pipe_all("names", [("k", "ada", 10), ("k", "bob", 20)])
        driver.edit(app(version=2, upgrade=lambda name: name.upper()))
        driver.pipe_all("in", [("k", 1, 15), ("k", 1, 25)])
        assert [row.value for row in driver.read("out")] == [["ADA", "ADA"], ["BOB", "BOB"]]


def test_an_object_whose_class_has_changed_comes_as_its_fields():
    def app(fields, make, **options):
        code = "from dataclasses import dataclass\n@dataclass\nclass Same:\n x: int\n"
        code += f"@dataclass\nclass Sum:\n {fields}"
        steps = [{"stream": {"topic": "in"}}, {"mapValues": make}, {"toTable": {"store": "sums", **options}}]
        return manifest(steps, code=code)

    with TestDriver(app("total: Same", "Sum(Same(value))")) as driver:
        driver.pipe("in", "a", 3)
        upgrade = "Sum(value['total'].x * 100 if type(value['total']) is Same else 0)"
        driver.edit(app("cents: int = 0", "Sum(value)", version=2, upgrade=upgrade))
        assert driver.store("sums")["a"].cents == 300


@pytest.mark.parametrize(
    ("upgrade", "cause"),
    [
        ("value / 0", "ZeroDivisionError"),
        ("value and None", "gave None"),
        ("[value, object()]", "cannot be stored"),
    ],
)
def test_a_failing_upgrade_names_the_store_and_the_key_and_is_never_skipped(upgrade, cause):
    with TestDriver(sums(), on_error="skip") as driver:
        driver.pipe("in", "ada", 1)
        driver.edit(sums(version=2, upgrade=upgrade))
        with pytest.raises(UpgradeFailedError, match=f"'sums' from version 1 to 2 .* key 'ada': .*{cause}"):
            driver.pipe("in", "ada", 1)


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ({}, {"version": 2}, "may have values of version 1, and version 2 has no upgrade"),
        ({"version": 2}, {}, "has values of version 2, so it cannot go back to version 1"),
        ({"version": 2, "upgrade": "value"}, {"version": 2}, "version 2 has no upgrade"),
        (
            {"version": 2, "upgrade": "value"},
            {"version": 3, "upgrade": "value"},
            "Let the upgrade read `version`",
        ),
        ({}, {"version": 3, "upgrade": "value"}, "its upgrade can take only version 2"),
    ],
)
def test_an_edit_that_would_leave_values_unreadable_is_refused(before, after, message):
    with TestDriver(sums(**before)) as driver:
        driver.pipe("in", "a", 1)
        with pytest.raises(IncompatibleChangeError, match=f"the store 'sums' .*{message}"):
            driver.edit(sums(**after))


def test_the_store_itself_stops_at_a_value_that_nothing_upgrades():
    with TestDriver(sums()) as driver, unchecked():
        driver.pipe("in", "a", 1)
        driver.edit(sums(version=3, upgrade="value"))
        with pytest.raises(StateVersionError, match="version 1, which nothing upgrades to version 3"):
            driver.pipe("in", "a", 1)


def test_an_older_topology_does_not_start_a_task_that_a_newer_has_committed():
    with TestDriver(sums(version=2)) as driver, unchecked():
        driver.pipe("in", "a", 1)
        with pytest.raises(StateVersionError, match="a version cannot be lowered"):
            driver.edit(sums())


def test_a_store_that_began_at_a_later_version_needs_no_upgrade_from_before_it():
    with TestDriver(sums(version=4)) as driver:
        driver.pipe("in", "a", 1)
        driver.edit(sums(version=5, upgrade="value + 10"))
        assert driver.store("sums") == {"a": 11}


def rekeyed(**options):
    steps = [
        {"stream": {"topic": "in"}},
        {"selectKey": "key.upper()"},
        {"name": "moved", "repartition": {}},
        {"toTable": {"store": "rows", **options}},
        {"to": {"topic": "rows"}},
        {"from": "moved", "to": {"topic": "records"}},
    ]
    return manifest(steps)


def pass_on(sender, receiver):
    """One pod writes a record to the repartition topic, and another reads it."""
    sent, send = [], sender._runner.log.send
    with mock.patch.object(sender._runner.log, "send", lambda records: send(sent.extend(records) or records)):
        sender.pipe("in", "a", 1, headers={"trace": "x"})
        sender.commit()
    runner = receiver._runner
    runner._process(runner.log.append(next(each for each in sent if each[0].endswith("-repartition"))))
    return [(row.value, row.headers) for topic in ("rows", "records") for row in receiver.read(topic)]


def test_a_record_on_its_way_to_a_store_is_upgraded_or_stops_an_older_pod():
    old, new, headers = rekeyed(), rekeyed(version=2, upgrade="value * 100"), {"trace": "x"}
    for sender, expected in ((old, 100), (new, 1)):
        with TestDriver(sender) as one, TestDriver(new) as other:
            assert pass_on(one, other) == [(expected, headers), (1, headers)]
    with TestDriver(new) as one, TestDriver(old) as other, pytest.raises(StateVersionError, match="'rows'"):
        pass_on(one, other)


def test_an_older_topology_stops_at_a_newer_row():
    with TestDriver(sums(version=2)) as newer, TestDriver(sums()) as older:
        newer.pipe("in", "a", 1)
        newer.commit()
        store_of(older).load(store_of(newer).disk.page(b"", b"\xff", 9), {})
        with pytest.raises(StateVersionError, match=r"'sums' has values of version 2, .* only version 1"):
            older.pipe("in", "a", 1)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"reduce": {"add": "acc", "upgrade": "value"}}, "needs a version of 2 or more"),
        ({"reduce": {"add": "acc", "version": 2, "upgrade": "int"}}, r"call the function: int\(value\)"),
        ({"reduce": {"add": "acc", "version": 2, "upgrade": "timestamp"}}, "unknown name 'timestamp'"),
        ({"reduce": {"add": "acc", "version": 0}}, "version"),
        ({"aggregate": {"fields": {"n": "count()"}, "version": 2}}, "fields have no version"),
        ({"count": {"version": 2}}, "version"),
        ({"from": "in", "join": {"with": "in", "after": "1s", "version": 2}}, "for a join of two tables"),
    ],
)
def test_options_that_make_no_sense_are_refused(step, message):
    step = {name: given if name == "from" else given | {"store": "s"} for name, given in step.items()}
    with pytest.raises(HeadraceError, match=message):
        TestDriver(manifest([{"name": "in", "stream": {"topic": "in"}}, {"groupBy": "key"}, step]))


@pytest.mark.parametrize("version", [True, "2", 2.0, 10_001])
def test_in_python_a_version_is_a_whole_number(version):
    with pytest.raises(InvalidTopologyError, match="version must be a whole number"):
        Topology().table("in", store="rows", version=version)


def test_the_driver_refuses_an_edit_of_its_inputs():
    with TestDriver(sums()) as driver, pytest.raises(ValueError, match="keeps no input"):
        driver.edit(manifest([{"stream": {"topic": "other"}}, {"print": {}}]))
