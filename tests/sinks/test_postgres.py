"""The PostgreSQL sink on a real server, with no Kafka."""

import contextlib
import logging
import math
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import psycopg
import pytest

from headrace import ServiceUnavailable, Topology
from headrace._errors import HeadraceError
from headrace._sinks.postgres import offsets
from headrace._sinks.postgres.sink import PostgresSink
from headrace.model.sink_options import PostgresOptions
from headrace.testing import TestDriver, _driver
from tests.samples import manifest
from tests.sinks.driving import batch_of, letters, sinking

PASSWORD = "hunter2'\\ @x"


@pytest.fixture
def into(postgres):
    return lambda table, **options: {"postgres": {"url": postgres.url, "table": table, **options}}


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(_driver, "_PATIENCE_S", 0.1)


@contextlib.contextmanager
def opened(postgres, table):
    with contextlib.closing(PostgresSink(PostgresOptions(url=postgres.url, table=table), False)) as sink:
        sink.open()
        yield sink


def test_a_table_is_upserted_and_deleted(postgres, create_table, into):
    table = create_table("id int PRIMARY KEY, name text, city text DEFAULT 'nowhere'")
    with sinking(into(table), table=True, partitions=3) as driver:
        driver.pipe_all("in", [(str(n), {"name": f"user {n}", "city": "Oslo"}) for n in (1, 2, 3)])
        driver.commit()
        assert postgres.sql(f"SELECT count(*) FROM {table}") == [(3,)]
        driver.pipe_all("in", [("1", {"name": "Ada"}), ("2", None), ("9", None)])
        driver.commit()
    assert postgres.sql(f"TABLE {table} ORDER BY id") == [(1, "Ada", "nowhere"), (3, "user 3", "Oslo")]


@pytest.mark.parametrize("row", [{"n": 1}, {"id": 7, "n": 1}], ids=["key apart", "key in the value"])
def test_the_last_change_of_a_row_in_one_batch_wins(postgres, create_table, into, row):
    table = create_table("id int PRIMARY KEY, n int")
    with sinking(into(table, mode="upsert")) as driver:
        driver.pipe_all("in", [("7", row), ("7", None)])
        driver.commit()
        assert postgres.sql(f"TABLE {table}") == []
        driver.pipe_all("in", [("7", row), ("7", None), ("7", {"n": 2}), ("7", row | {"n": 3})])
        driver.commit()
    assert postgres.sql(f"TABLE {table}") == [(7, 3)]


def test_a_stream_is_appended_in_its_order(postgres, create_table):
    table = create_table("place serial, who text, n int, note text")
    sink = {"store": "out", "postgres": {"url": postgres.url, "table": table, "key": "who"}}
    with TestDriver(manifest([{"stream": {"topic": "in"}}, {"sink": sink}])) as driver:
        driver.pipe_all("in", [("a", {"n": 5}), ("a", {"n": 5, "note": "again"}), (None, {"n": 6})])
        driver.commit()
    rows = postgres.sql(f"TABLE {table} ORDER BY place")
    assert rows == [(1, "a", 5, None), (2, "a", 5, "again"), (3, None, 6, None)]


def test_the_counts_of_windows_go_by_key_and_start(postgres, create_table, into):
    table = create_table("word text, start timestamptz, n int, PRIMARY KEY (word, start)")
    topology = Topology()
    counts = topology.stream("in").group_by_key().window("tumbling", size="1m").count(store="counts")
    counts.sink(store="out", **into(table, value="n"))
    with TestDriver(topology, cache=False) as driver:
        driver.pipe_all("in", [("a", 1, 1000), ("a", 1, 2000), ("a", 1, 61_000)])
        driver.close_windows()
    starts = [datetime(1970, 1, 1, 0, minute, tzinfo=UTC) for minute in (0, 1)]
    assert postgres.sql(f"TABLE {table} ORDER BY start") == [("a", starts[0], 2), ("a", starts[1], 1)]


def test_values_keep_their_meaning(postgres, create_table, into):
    noon = datetime(2024, 5, 6, 12, tzinfo=UTC)
    cases = [
        ("numeric", Decimal("12345678901234567890.12"), Decimal("12345678901234567890.12")),
        ("float8", math.inf, math.inf),
        ("int8", 2.0, 2),
        ("bytea", b"\0\xff", b"\0\xff"),
        ("timestamptz", int(noon.timestamp() * 1000), noon),
        ("timestamp", datetime.fromisoformat("2024-05-06T14:00+02:00"), noon.replace(tzinfo=None)),
        ("timestamp", "2024-05-06T14:00+02:00", noon.replace(tzinfo=None)),
        ("date", date(2024, 5, 6), date(2024, 5, 6)),
        ("jsonb", {"a": [1, None]}, {"a": [1, None]}),
        ("int[]", [1, 2], [1, 2]),
        ("bool", True, True),
        ("text", "żółw 🐢", "żółw 🐢"),
    ]
    table = create_table(", ".join(f"c{n} {kind}" for n, (kind, _, _) in enumerate(cases)))
    row = {f"c{n}": given for n, (_, given, _) in enumerate(cases)}
    with sinking(into(table), change=lambda _: row) as driver:
        driver.pipe("in", "k", 1)
        driver.commit()
    assert postgres.sql(f"TABLE {table}") == [tuple(stored for _, _, stored in cases)]


@pytest.mark.parametrize("seed", range(3))
def test_each_record_is_appended_once_over_crashes(postgres, create_table, into, seed):
    table = create_table("n int CHECK (n % 50 <> 7)")
    with sinking(into(table), partitions=2, shuffle=seed, dead_letter_topic="dead") as driver:
        for n in range(200):
            driver.pipe("in", str(n), {"n": n})
            if n % 45 == 44:
                driver.crash()
        assert sorted(int(key) for key, _ in letters(driver)) == [7, 57, 107, 157]
    assert postgres.sql(f"TABLE {table} ORDER BY n") == [(n,) for n in range(200) if n % 50 != 7]


def test_a_batch_that_overlaps_what_is_stored_adds_only_the_rest(postgres, create_table):
    table = create_table("n int")
    with opened(postgres, table) as former, opened(postgres, table) as owner:
        former.write(batch_of(0, 3))
        owner.write(batch_of(0, 6))
        former.write(batch_of(3, 5))
        owner.write(batch_of(6, 7))
    assert postgres.sql(f"TABLE {table} ORDER BY n") == [(n,) for n in range(7)]


def test_a_former_owner_that_is_frozen_in_its_write_is_ended(postgres, create_table, monkeypatch):
    def read_after_the_takeover():
        owner.write(batch_of(0, 3))
        return iter(batch_of(0, 2))

    monkeypatch.setattr(offsets, "_PATIENCE_S", 0.1)
    table = create_table("n int")
    with (
        opened(postgres, table) as former,
        opened(postgres, table) as owner,
        pytest.raises(psycopg.OperationalError),
    ):
        former.write(replace(batch_of(0, 2), read=read_after_the_takeover))
    assert postgres.sql(f"TABLE {table}") == [(0,), (1,), (2,)]


def test_a_database_that_has_lost_rows_is_not_written_past_the_gap(postgres, create_table):
    with opened(postgres, table := create_table("n int")) as sink:
        sink.write(batch_of(0, 2))
        with pytest.raises(ServiceUnavailable, match="has the records up to offset 2") as raised:
            sink.write(batch_of(5, 6))
    assert raised.value.reason == "SinkBehind"
    assert postgres.sql(f"TABLE {table}") == [(0,), (1,)]


class TestRefusedRows:
    BAD = ({"n": -1}, {"n": "many"}, {"n": 1, "nn": 2}, {"n": 1, "t": "\0"}, {"t": "no n"}, {}, None)

    @pytest.fixture
    def table(self, create_table):
        return create_table("n int NOT NULL CHECK (n >= 0), t text")

    def pipe(self, driver):
        for n, bad in enumerate(self.BAD):
            driver.pipe_all("in", [("good", {"n": n}), (f"bad-{n}", bad)])

    def test_they_alone_become_dead_letters(self, postgres, table, into):
        with sinking(into(table), dead_letter_topic="dead") as driver:
            self.pipe(driver)
            found = letters(driver)
        assert [key for key, _ in found] == [f"bad-{n}" for n in range(len(self.BAD))]
        causes = ("check constraint", '"many"', "no column 'nn'", "u0000", "not-null", "no field", "is null")
        assert [said for said, (_, cause) in zip(causes, found, strict=True) if said not in cause] == []
        assert postgres.sql(f"SELECT n FROM {table}") == [(n,) for n in range(len(self.BAD))]

    def test_they_alone_are_skipped(self, postgres, table, into):
        with sinking(into(table), on_error="skip") as driver:
            self.pipe(driver)
            assert driver.counts("errors") == len(self.BAD)
        assert postgres.sql(f"SELECT n FROM {table}") == [(n,) for n in range(len(self.BAD))]

    def test_the_first_stops_the_task_after_the_rows_before_it(self, postgres, table, into):
        with sinking(into(table)) as driver, pytest.raises(HeadraceError, match="check constraint"):
            self.pipe(driver)
            driver.commit()
        assert postgres.sql(f"SELECT n FROM {table}") == [(0,)]

    def test_there_may_be_more_than_one_commit_can_name(self, postgres, table, into):
        with sinking(into(table), dead_letter_topic="dead") as driver:
            driver.pipe_all("in", [(str(n), {"n": n} if n % 10 == 0 else {"x": n}) for n in range(800)])
            assert [int(key) for key, _ in letters(driver)] == [n for n in range(800) if n % 10]
        assert postgres.sql(f"SELECT n FROM {table}") == [(n,) for n in range(0, 800, 10)]

    def test_a_refused_update_leaves_the_one_before_it(self, postgres, create_table, into):
        table = create_table("id text PRIMARY KEY, n int CHECK (n >= 0)")
        with sinking(into(table, mode="upsert"), dead_letter_topic="dead") as driver:
            driver.pipe_all("in", [("a", {"n": 1}), ("a", {"n": -1}), ("b", {"id": "c"}), (None, {"n": 2})])
            assert [key for key, _ in letters(driver)] == ["a", "b", None]
        assert postgres.sql(f"TABLE {table}") == [("a", 1)]


def test_names_and_values_never_become_sql(postgres, create_table, into):
    witness = create_table("n int")
    text, column = f"'); DROP TABLE {witness}; -- $1 %s \\", 'a"; $1 %s'
    table = f'"{witness} ""odd""; %s"'
    postgres.sql(f'CREATE TABLE {table} ("select" text PRIMARY KEY, "a""; $1 %s" text)')
    with sinking(into(table, mode="upsert"), dead_letter_topic="dead") as driver:
        driver.pipe_all("in", [(text, {column: text}), ("named", {text: 1}), ("' OR true --", None)])
        ((key, cause),) = letters(driver)
    assert key == "named" and "has no column" in cause
    assert postgres.sql(f"TABLE {table}") == [(text, text)]
    assert postgres.sql(f"TABLE {witness}") == []


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (None, {}, "has no table"),
        ("n int", {"mode": "upsert"}, "has no primary key"),
        ("name text", {"key": "nmae"}, "has no column 'nmae'.*name"),
        ("id text, n int", {"mode": "upsert", "key": "id"}, "no unique or exclusion constraint"),
    ],
)
def test_a_wrong_setting_is_named_and_fails_no_record(
    create_table, into, impatient, columns, options, message
):
    table = create_table(columns) if columns else "absent"
    with sinking(into(table, **options), dead_letter_topic="dead") as driver:
        driver.pipe("in", "k", {"n": 1})
        with pytest.raises(ServiceUnavailable, match=message) as raised:
            driver.commit()
        assert driver.read("dead", commit=False) == []
    assert raised.value.reason == "SinkRefused"


def test_a_column_that_is_added_is_used_at_once(postgres, create_table, into):
    with sinking(into(table := create_table("n int"))) as driver:
        driver.pipe("in", "k", {"n": 1})
        driver.commit()
        postgres.sql(f"ALTER TABLE {table} ADD note text")
        driver.pipe("in", "k", {"n": 2, "note": "new"})
        driver.commit()
    assert postgres.sql(f"TABLE {table}") == [(1, None), (2, "new")]


def test_a_database_that_is_stopped_is_waited_for(postgres, create_table, into, monkeypatch):
    with sinking(into(table := create_table("n int")), dead_letter_topic="dead") as driver:
        driver.pipe("in", "k", {"n": 1})
        driver.commit()
        postgres.stop()
        try:
            driver.pipe("in", "k", {"n": 2})
            with monkeypatch.context() as patch, pytest.raises(ServiceUnavailable) as raised:
                patch.setattr(driver._runner, "_patience_s", 0.1)
                driver.commit()
        finally:
            postgres.start()
        assert raised.value.reason == "SinkUnavailable"
        monkeypatch.setattr(driver._runner, "_patience_s", 60)
        assert letters(driver) == []
    assert postgres.sql(f"TABLE {table}") == [(1,), (2,)]


class TestPasswords:
    @pytest.fixture
    def table(self, postgres, create_table):
        """A role of the same name may write to it."""
        table = create_table("n int")
        postgres.sql(f"CREATE ROLE {table} LOGIN PASSWORD $${PASSWORD}$$ IN ROLE {postgres.user}")
        return table

    @pytest.fixture
    def secret(self, tmp_path, monkeypatch, caplog):
        caplog.set_level(logging.DEBUG)
        monkeypatch.setenv("HEADRACE_SECRETS_DIR", str(tmp_path))
        (tmp_path / "db").mkdir()
        return tmp_path / "db"

    def test_one_comes_from_a_secret(self, postgres, table, into, secret, caplog):
        (secret / "password").write_text(f"{PASSWORD}\n")
        url = postgres.url.replace(postgres.user, table)
        with sinking(into(table, url=url, password={"secret": "db"})) as driver:
            driver.pipe("in", "k", {"n": 1})
            driver.commit()
        assert postgres.sql(f"TABLE {table}") == [(1,)]
        assert "hunter2" not in caplog.text

    @pytest.mark.parametrize(
        ("url", "message"),
        [
            ("postgresql://{role}:hunter2@127.0.0.1:{port}/postgres", "password authentication failed"),
            ("postgresql://{role}:hunter2%zz@127.0.0.1:{port}/postgres", "its url"),
            ("postgresql://127.0.0.1:hunter2/x@127.0.0.1:{port}/postgres", "its url"),
            ("postgresql://{role}:x@hunter2@127.0.0.1:{port}/postgres?hostaddr=127.0.0.1", "its url"),
            ("host=127.0.0.1 port={port} password=x hunter2", "its url"),
        ],
    )
    def test_a_wrong_one_is_never_shown(self, postgres, table, into, secret, impatient, caplog, url, message):
        (secret / "uri").write_text(url.format(role=table, port=postgres.port))
        with sinking(into(table, url={"secret": "db"})) as driver:
            driver.pipe("in", "k", {"n": 1})
            with pytest.raises(ServiceUnavailable, match=message) as raised:
                driver.commit()
        assert message in caplog.text
        assert "hunter2" not in f"{raised.value} {caplog.text}"

    def test_a_manifest_may_not_hold_one(self):
        target = {"url": "postgresql://shop:hunter2@127.0.0.1/shop", "table": "t"}
        steps = [{"stream": {"topic": "in"}}, {"sink": {"store": "out", "postgres": target}}]
        with pytest.raises(HeadraceError, match="must hold no password") as raised:
            TestDriver(manifest(steps))
        assert "hunter2" not in str(raised.value)
