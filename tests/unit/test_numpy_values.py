import datetime as dt
import subprocess
import sys

import numpy as np
import pytest

from headrace import HeadraceError
from headrace._serdes.stored.codec import pack, unpack
from tests.unit.embedded import driver_for

WRITTEN = {
    "np.float64(1.5)": 1.5,
    "np.float32(1.5)": 1.5,
    "np.longdouble(1.5)": 1.5,
    "np.int64(7)": 7,
    "np.uint8(7)": 7,
    "np.bool_(True)": True,
    "np.str_('a')": "a",
    "np.datetime64('2024-03-05')": "2024-03-05",
    "np.datetime64('2024-03-05T10:00:00', 'ns')": "2024-03-05T10:00:00",
    "np.array([[1, 2], [3, 4]])": [[1, 2], [3, 4]],
    "np.array(['2024-03-05', 'NaT'], 'M8[ns]')": ["2024-03-05T00:00:00", None],
}


def numpy_driver(steps, **options):
    return driver_for(steps, code="import numpy as np", **options)


@pytest.mark.parametrize("source", WRITTEN)
def test_it_is_written_as_pythons_own_value(source):
    steps = f"""
      - stream: {{topic: in}}
      - mapValues: "{source}"
      - to: {{topic: whole}}
      - repartition: {{}}
      - groupBy: key
      - aggregate: {{store: s, fields: {{it: last(value)}}, outputMode: complete}}
      - to: {{topic: out}}
    """
    with numpy_driver(steps, cache=False, cache_bytes=0) as driver:
        driver.pipe_all("in", [("k", 1), ("k", 2)])
        found = [driver.read_table("whole")["k"], driver.read_table("out")["k"]["it"]]
        assert repr(found) == repr([WRITTEN[source]] * 2)


@pytest.mark.parametrize(
    "source", [*WRITTEN, "np.str_('')", "np.array([], int)", "np.array([[1], 'a'], object)"]
)
def test_it_comes_back_from_a_store_with_its_type(source):
    data = eval(source)
    assert repr(unpack(pack({"it": data}))) == repr({"it": data})


def test_an_array_accumulates_across_restores():
    steps = """
      - stream: {topic: in}
      - groupBy: key
      - aggregate: {store: s, init: np.zeros(2), add: acc.__iadd__(value)}
      - to: {topic: out}
    """
    with numpy_driver(steps, cache=False, cache_bytes=0) as driver:
        driver.pipe("in", "k", [1, 2])
        driver.crash()
        driver.pipe("in", "k", [3, 4])
        assert driver.read_table("out") == {"k": [4.0, 6.0]}


def test_sums_neither_overflow_nor_round_as_their_types_would():
    steps = """
      - stream: {topic: in}
      - groupBy: key
      - aggregate:
          store: s
          fields:
            small: sum(np.int8(100))
            flags: sum(np.bool_(1))
            short: sum(np.float32(value))
            least: min(np.float32(value))
      - to: {topic: out}
    """
    with numpy_driver(steps) as driver:
        driver.pipe_all("in", [("k", "nan"), ("k", 2**24), ("k", 1)])
        assert driver.read_table("out") == {"k": {"small": 300, "flags": 3, "short": 2**24 + 1, "least": 1}}


@pytest.mark.parametrize(
    ("kind", "key"), [("np.int64", 7), ("np.float32", 1.5), ("np.str_", "a"), ("np.bool_", True)]
)
def test_as_a_key_it_is_pythons_own_value(kind, key):
    steps = f"""
      - stream: {{topic: in}}
      - flatMap: '[({kind}(value), 1), (value, 1)]'
      - groupBy: key
      - count: {{store: s}}
      - to: {{topic: out, key: json}}
    """
    with numpy_driver(steps, partitions=4) as driver:
        driver.pipe("in", "k", key)
        assert driver.read_table("out") == {key: 2}


@pytest.mark.parametrize("time", ["np.datetime64('2024-03-05T10:00', 'ns')", "np.int64(1709632800000)"])
def test_it_can_be_a_timestamp(time):
    with numpy_driver(f'[stream: {{topic: in, timestamp: "{time}"}}, to: {{topic: out}}]') as driver:
        driver.pipe("in", "k", 1)
        assert (
            driver.read("out")[0].timestamp == dt.datetime(2024, 3, 5, 10, tzinfo=dt.UTC).timestamp() * 1000
        )


@pytest.mark.parametrize("source", ["np.float32('nan')", "np.datetime64('NaT', 's')"])
def test_a_missing_value_is_not_a_tombstone(source):
    with (
        numpy_driver(f'[stream: {{topic: in}}, mapValues: "{source}", to: {{topic: out}}]') as driver,
        pytest.raises(HeadraceError, match="JSON has no NaN"),
    ):
        driver.pipe("in", "k", 1)


def test_records_of_numpy_are_refused_with_advice():
    with pytest.raises(TypeError, match="tolist"):
        pack(np.zeros(1, [("a", int)]))


def test_headrace_does_not_import_it():
    check = "import sys, headrace.testing, headrace._cli.main; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
