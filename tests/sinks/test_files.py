"""The sink of files, on a disk and on a real S3 server, with no Kafka."""

import os
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from urllib.parse import unquote

import pytest
from pyarrow import parquet

from headrace import ServiceUnavailable, Topology
from headrace._sinks.files.sink import FilesSink
from headrace.model.sink_options import FilesOptions
from headrace.testing import TestDriver, _driver
from tests.sinks.driving import batch_of, letters, sinking
from tests.sinks.places import Disk, OnS3

HOUR = 3_600_000
FORMATS = pytest.mark.parametrize("format", ["jsonl", "parquet"])


@pytest.fixture
def disk(tmp_path):
    return Disk(tmp_path / "out")


@pytest.fixture(params=["disk", pytest.param("s3", marks=pytest.mark.long)])
def place(request, disk):
    return disk if request.param == "disk" else OnS3(request.getfixturevalue("s3"), uuid.uuid4().hex)


@FORMATS
def test_paths_go_by_event_time_and_by_fields(place, format):
    with sinking(place.target("/%Y-%m-%d/%H", format=format, key="who", partition_by="city")) as driver:
        driver.pipe("in", "a", {"n": 1, "city": "Oslo"}, 25 * HOUR)
        driver.pipe("in", "b", {"n": 2, "city": "Oslo"}, HOUR - 1)
        driver.pipe("in", "c", {"n": 3}, 25 * HOUR)
        driver.pipe("in", "d", {"n": 4, "city": "Oslo"}, 26 * HOUR - 1)
        driver.commit()
    found = {
        path.rpartition("/")[0]: [(row["who"], row["n"]) for row in rows]
        for path, rows in place.files().items()
    }
    assert found == {
        "1970-01-01/00/city=Oslo": [("b", 2)],
        "1970-01-02/01/city=Oslo": [("a", 1), ("d", 4)],
        "1970-01-02/01/city=__HIVE_DEFAULT_PARTITION__": [("c", 3)],
    }


@FORMATS
def test_each_record_is_written_once_over_crashes(place, format):
    with sinking(place.target(format=format, roll_size="1k"), partitions=2, shuffle=1) as driver:
        for n in range(300):
            driver.pipe("in", str(n), {"n": n})
            if n % 70 == 69:
                driver.crash()
        driver.commit()
    assert sorted(row["n"] for row in place.rows()) == [*range(300)]


@FORMATS
def test_a_batch_that_is_written_again_changes_nothing(place, format):
    options = FilesOptions.model_validate(place.target(format=format)["files"])
    for batch in (batch_of(0, 3), batch_of(3, 5), batch_of(0, 3), batch_of(0, 1, "topic/new id/0")):
        (sink := FilesSink("out", options, False, False)).open()
        sink.write(batch)
        sink.close()
    assert sorted([row["n"] for row in rows] for rows in place.files().values()) == [[0], [0, 1, 2], [3, 4]]


def test_files_are_rolled_by_size(disk):
    with sinking(disk.target(roll_size="10k", roll_after="1h"), cache=False) as driver:
        driver.pipe_all("in", [("k", {"n": n, "text": "x" * 1000}) for n in range(35)])
        assert [*map(len, disk.files().values())] == [10, 10, 10]
        driver.commit()
    assert [row["n"] for row in disk.rows()] == [*range(35)]


def test_no_file_is_much_larger_than_its_size_when_records_come_in_bursts(disk):
    topology = Topology()
    bursts = topology.stream("in").flat_map_values(lambda count: [{"text": "x" * 1000}] * count)
    bursts.sink(store="out", **disk.target(roll_size="10k", roll_after="1h"))
    with TestDriver(topology, cache=False) as driver:
        driver.pipe_all("in", [("k", 9)] * 4)
        driver.commit()
    assert [*map(len, disk.files().values())] == [10, 10, 10, 6]


def test_a_file_shows_only_when_it_is_whole(disk, monkeypatch):
    seen, fsync = [], os.fsync

    def fails_first(descriptor):
        seen.append([*map(len, disk.files().values())])
        if len(seen) == 1:
            raise OSError("No space left on device")
        fsync(descriptor)

    (sink := FilesSink("out", FilesOptions(path=str(disk.root)), False, False)).open()
    monkeypatch.setattr(os, "fsync", fails_first)
    with pytest.raises(OSError, match="No space"):
        sink.write(batch_of(0, 100))
    sink.write(batch_of(0, 100))
    assert seen[:3] == [[], [], [100]]
    assert len([path for path in disk.root.rglob("*") if path.is_file()]) == 1


def test_text_of_a_record_cannot_leave_the_directory(place, tmp_path):
    texts = [
        "../../out",
        "..",
        ".",
        f"{tmp_path}/else",
        "a\\..\\b",
        "\0",
        "%Y",
        "?versionId=1",
        "*",
        "",
        "ż\n",
    ]
    with sinking(place.target("/%Y", partition_by="dir"), dead_letter_topic="dead") as driver:
        driver.pipe_all("in", [("k", {"dir": text}, 0) for text in texts])
        driver.pipe("in", "long", {"dir": "/" * 100})
        ((key, cause),) = letters(driver)
    assert key == "long" and "too long" in cause
    found = {}
    for path, (row,) in place.files().items():
        year, directory, _ = path.split("/")
        found[year, unquote(directory)] = row["dir"]
    assert found == {("1970", f"dir={text}"): text for text in texts}
    assert {path.name for path in tmp_path.iterdir()} <= {"out"}


def test_values_that_are_equal_and_written_otherwise_have_their_own_directories(disk):
    values = [1, True, 1.0, "one", 0.0, -0.0, [1], 1]
    with sinking(disk.target(partition_by="n")) as driver:
        driver.pipe_all("in", [("k", {"n": n}) for n in values])
        driver.commit()
    found = {unquote(path.rpartition("/")[0]): len(rows) for path, rows in disk.files().items()}
    assert found == {"n=1": 2} | dict.fromkeys(["n=true", "n=1.0", "n=one", "n=0.0", "n=-0.0", "n=[1]"], 1)


@FORMATS
def test_the_deletes_of_a_table_are_marked(disk, format):
    with sinking(disk.target(format=format), table=True, cache=False) as driver:
        driver.pipe_all("in", [("a", {"n": 1}), ("a", None)])
        driver.commit()
    assert [(row["key"], row.get("n"), row["_deleted"]) for row in disk.rows()] == [
        ("a", 1, False),
        ("a", None, True),
    ]


@FORMATS
def test_a_window_is_written_with_its_bounds(disk, format):
    topology = Topology()
    counts = topology.stream("in").group_by_key().window("tumbling", size="1h").count(store="counts")
    counts.sink(store="out", **disk.target(format=format, value="n"))
    with TestDriver(topology) as driver:
        driver.pipe_all("in", [("a", 1, 1), ("a", 1, 2)])
        driver.close_windows()
    (row,) = disk.rows()
    assert (row["key"], row["n"]) == ("a", 2)
    assert datetime.fromisoformat(str(row["end"])) == datetime(1970, 1, 1, 1, tzinfo=UTC)


def test_parquet_has_the_types_that_are_given(disk):
    columns = {"n": "int32", "price": "decimal(9, 2)", "at": "timestamp", "day": "date", "note": "string"}
    good = {"n": 1, "price": 1.1, "at": 1000, "day": "2024-05-06", "other": 1}
    bad = [{"n": 2**31}, {"n": 1.5}, {"price": 1.001}, {"at": "soon"}, {"day": "May"}]
    with sinking(disk.target(format="parquet", columns=columns), dead_letter_topic="dead") as driver:
        driver.pipe_all("in", [("good", good), *(("bad", row) for row in bad), ("good", {"price": "2.50"})])
        assert [key for key, _ in letters(driver)] == ["bad"] * len(bad)
    (path,) = disk.root.glob("*.parquet")
    types = ["int32", "decimal128(9, 2)", "timestamp[us, tz=UTC]", "date32[day]", "string"]
    assert [*map(str, parquet.read_schema(path).types)] == types
    assert [[*row.values()] for row in disk.rows()] == [
        [1, Decimal("1.10"), datetime.fromtimestamp(1, UTC), date(2024, 5, 6), None],
        [None, Decimal("2.50"), None, None, None],
    ]


def test_a_row_that_does_not_fit_the_types_of_earlier_ones_is_refused_alone(disk):
    rows = [{"n": 1}, {"n": "one"}, {"n": 2.5, "more": [1]}, {"empty": {}}, {"n": 2**70}, None, {"n": 3}]
    with sinking(disk.target(format="parquet"), dead_letter_topic="dead") as driver:
        driver.pipe_all("in", [(str(n), row) for n, row in enumerate(rows)])
        assert [key for key, _ in letters(driver)] == ["1", "3", "4", "5"]
    assert disk.rows() == [{"n": 1, "more": None}, {"n": 2.5, "more": [1]}, {"n": 3, "more": None}]


def test_a_reader_of_tables_takes_the_directory_as_one(disk):
    with sinking(disk.target(format="parquet", partition_by="city"), partitions=2) as driver:
        driver.pipe_all("in", [(str(n), {"n": n, "city": f"a/{n % 2}"}) for n in range(6)])
        driver.commit()
    rows = parquet.read_table(disk.root).sort_by("n").to_pylist()
    assert rows == [{"n": n, "city": f"a/{n % 2}"} for n in range(6)]


@pytest.mark.long
def test_a_wrong_key_for_s3_is_waited_for_and_never_shown(s3, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(_driver, "_PATIENCE_S", 0.1)
    place = OnS3(s3, uuid.uuid4().hex)
    (secret := tmp_path / "secret").write_text("hunter2")
    options = s3.options | {"secretAccessKey": {"file": str(secret)}}
    with sinking(place.target(s3=options), dead_letter_topic="dead") as driver:
        driver.pipe("in", "k", {"n": 1})
        with pytest.raises(ServiceUnavailable, match="signature") as raised:
            driver.commit()
        secret.write_text(s3.secret_access_key)
        monkeypatch.setattr(driver._runner, "_patience_s", 60)
        assert letters(driver) == []
    assert "hunter2" not in f"{raised.value} {caplog.text}"
    assert place.rows() == [{"n": 1}]
