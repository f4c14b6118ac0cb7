"""Each case sets up its input and its server, and gives a trial for each system."""

import contextlib
import json
import random
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType

import msgspec
import numpy as np
import psycopg
from psycopg.conninfo import conninfo_to_dict

from benchmarks.outside.apps import forest, network
from benchmarks.outside.timing import APPS, Input, Trials, figures
from benchmarks.throughput.measurements import Figures
from benchmarks.throughput.systems import quix_python
from benchmarks.throughput.topics import Job
from benchmarks.throughput.workloads import order
from tests.harness.kafka import KafkaCluster, free_port
from tests.harness.postgres import running_postgres
from tests.harness.processes import Server, run
from tests.harness.waiting import wait_for

_DISTINCT_ROWS, _ROWS_ALONE, _LIST_SIZE = 10_000, 100_000, 1000
_WRITES_PER_KEY, _ROWS_PER_TRANSACTION = 2, 10_000
_POSTGRES_DEFAULTS = ("fsync=on", "shared_buffers=128MB", "wal_level=replica")
_TABLE = """
CREATE TABLE orders (id bigint, "user" text PRIMARY KEY, amount int, currency text, item text, status text)
"""
_ON_CONFLICT = 'ON CONFLICT ("user") DO UPDATE SET ' + ", ".join(
    f"{name} = excluded.{name}" for name in ("id", "amount", "currency", "item", "status")
)


@contextlib.contextmanager
def calls(kafka: KafkaCluster, directory: Path, count: int) -> Iterator[Trials]:
    topic = Input(kafka, "calls", ((b"%d" % n, order(n, n, n % 100)) for n in range(count)))
    port = free_port()
    env = {"SERVICE": f"http://127.0.0.1:{port}", "RECORDS": str(count)}

    def is_right(job: Job) -> bool:
        results = sorted((int(key), int(value)) for key, value in job.read_output())
        return results == [(number, 2 * number) for number in range(count)]

    def bare_loop() -> Figures:
        return figures(count, **json.loads(run(sys.executable, APPS / "calls.py", env=env).stdout))

    service = Server([sys.executable, APPS / "service.py"], directory / "service.log", {"PORT": str(port)})
    try:
        wait_for("the service", lambda: service.ensure_running() or "listening" in service.log.read_text())
        yield {
            "mapAsync": partial(topic.headrace, is_right, env, entrypoint="calls:topology"),
            "bare asyncio loop": bare_loop,
        }
    finally:
        service.kill()


@contextlib.contextmanager
def model(
    scorer: ModuleType, fewer: int, kafka: KafkaCluster, _directory: Path, count: int
) -> Iterator[Trials]:
    """The systems that score row by row get `fewer` times fewer records, so that their runs last as long."""
    name, chance = scorer.__name__.rpartition(".")[2], random.Random(1)
    rows = [[round(chance.gauss(), 3) for _ in range(scorer.FEATURES)] for _ in range(_DISTINCT_ROWS)]
    values = [msgspec.json.encode({"features": row}) for row in rows]
    answers = scorer.predict(rows)[:, 0]

    def on_kafka(verb: str, count: int) -> Callable[[], Figures]:
        topic = Input(
            kafka, f"{name}-{verb}", ((b"%d" % n, values[n % _DISTINCT_ROWS]) for n in range(count))
        )
        expected = np.resize(answers, count)

        def is_right(job: Job) -> bool:
            keys, scores = np.array(sorted((int(key), float(value)) for key, value in job.read_output())).T
            return np.array_equal(keys, np.arange(count)) and np.allclose(scores, expected, rtol=1e-9, atol=0)

        return partial(topic.headrace, is_right, {"MODEL": name}, entrypoint=f"model:{verb}")

    def alone(score: Callable[[list[dict]], Iterable[float]], count: int) -> Figures:
        """On values that are already decoded, with no Kafka: the most that batching can give."""
        decoded, scores = [{"features": row} for row in rows], []
        started, cpu = time.monotonic(), time.thread_time()
        for start in range(0, count, _LIST_SIZE):
            scores.append(score(decoded[(at := start % _DISTINCT_ROWS) : at + _LIST_SIZE]))
        spent = time.monotonic() - started, time.thread_time() - cpu
        return figures(count, *spent, np.allclose(np.ravel(scores), np.resize(answers, count)))

    yield {
        "mapBatch": on_kafka("map_batch", count),
        "mapValues": on_kafka("map_values", count // fewer),
        "the model alone, on lists": partial(alone, scorer.score_many, _ROWS_ALONE),
        "the model alone, on rows": partial(
            alone, lambda some: [*map(scorer.score_one, some)], _ROWS_ALONE // fewer
        ),
    }


@contextlib.contextmanager
def upserts(kafka: KafkaCluster, directory: Path, count: int) -> Iterator[Trials]:
    # A key comes again only after all the others, so that no system saves a write by merging two.
    keys = max(1, count // _WRITES_PER_KEY)
    records = [(b"user-%d" % (n % keys), order(n, n % keys, n % 100)) for n in range(count)]
    rows = [tuple(msgspec.json.decode(value).values()) for _, value in records]
    topic, python = Input(kafka, "upserts", records), quix_python("postgresql")
    with (
        running_postgres(directory, _POSTGRES_DEFAULTS) as postgres,
        psycopg.connect(postgres.url, autocommit=True) as database,
    ):

        def is_right(_job: Job | None = None) -> bool:
            return database.execute("SELECT * FROM orders ORDER BY id").fetchall() == rows[-keys:]

        def on_a_new_table(trial: Callable[[], Figures]) -> Figures:
            database.execute(f"DROP TABLE IF EXISTS orders; {_TABLE}; CHECKPOINT")
            return trial()

        def direct(write: Callable[[psycopg.Cursor, list[tuple]], None]) -> Figures:
            with psycopg.connect(postgres.url, autocommit=True) as connection:
                started, cpu = time.monotonic(), time.thread_time()
                for start in range(0, count, batch := min(keys, _ROWS_PER_TRANSACTION)):
                    with connection.transaction():
                        write(connection.cursor(), rows[start : start + batch])
                return figures(count, time.monotonic() - started, time.thread_time() - cpu, is_right())

        target = {"url": {"env": "DATABASE_URL"}, "table": "orders", "mode": "upsert"}
        steps = [{"stream": {"topic": "$input"}}, {"sink": {"store": "orders", "postgres": target}}]
        env = {"DATABASE_URL": postgres.url, "DATABASE": json.dumps(conninfo_to_dict(postgres.url))}
        trials = {
            "sink": partial(topic.headrace, is_right, env, topology=steps),
            "psycopg executemany": partial(direct, _execute_many),
            "psycopg COPY": partial(direct, _copy),
            "Quix Streams": partial(
                topic.measure, lambda *_: [python, "-I", APPS / "quix_sink.py"], is_right, env
            ),
        }
        yield {system: partial(on_a_new_table, trial) for system, trial in trials.items()}


def _execute_many(cursor: psycopg.Cursor, rows: list[tuple]) -> None:
    cursor.executemany(f"INSERT INTO orders VALUES (%s, %s, %s, %s, %s, %s) {_ON_CONFLICT}", rows)


def _copy(cursor: psycopg.Cursor, rows: list[tuple]) -> None:
    cursor.execute("CREATE TEMP TABLE IF NOT EXISTS staged (LIKE orders) ON COMMIT DELETE ROWS")
    with cursor.copy("COPY staged FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
    cursor.execute(f"INSERT INTO orders SELECT * FROM staged {_ON_CONFLICT}")


CASES = {
    "calls": (calls, 200_000),
    "network": (partial(model, network, 1), 400_000),
    "forest": (partial(model, forest, 50), 400_000),
    "upserts": (upserts, 300_000),
}
"""Each with its number of records."""
