"""SQLite's answers from answers.sql, as digests that are kept beside the events."""

import contextlib
import functools
import json
import sqlite3
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from benchmarks.nexmark import digests
from benchmarks.nexmark.digests import CHOSEN_BID_TIME, Digest, Tie, digest
from benchmarks.nexmark.outputs import Row
from examples.nexmark import generate
from tests.examples.nexmark import NEXMARK
from tests.harness.cache import fingerprint

_TABLES = dict(zip(generate.TOPICS, ("person", "auction", "bid", "side_input"), strict=True))
_TIES = "select auction, price, dateTime from bid group by 1, 2, 3 having count(*) > 1"


@dataclass(frozen=True)
class Answer:
    query: str
    digest: Digest
    ties: frozenset[Tie]

    def matches(self, rows: Iterable[Row]) -> bool:
        try:
            return digest(self.query, rows, self.ties) == self.digest
        except (KeyError, TypeError, msgspec.DecodeError):
            return False


def answers(events: Path, queries: Iterable[str]) -> dict[str, Answer]:
    """`events` is a directory of the generator's files."""
    sources = (NEXMARK / "answers.sql", Path(digests.__file__), Path(__file__))
    kept = events / f"answers-{fingerprint(source.read_text() for source in sources)}"
    kept.mkdir(exist_ok=True)
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        database = functools.cache(lambda: _loaded(connection, events))
        return {query: _kept_answer(kept / f"{query}.json", query, database) for query in queries}


def _kept_answer(file: Path, query: str, database: Callable[[], sqlite3.Connection]) -> Answer:
    if not file.exists():
        print(f"Asking SQLite for the answer to {query}", flush=True)
        # Another run may be reading the same directory.
        draft = file.with_suffix(f".{uuid.uuid4().hex}")
        draft.write_text(json.dumps(msgspec.to_builtins(_answer(query, database()))))
        draft.replace(file)
    return msgspec.json.decode(file.read_bytes(), type=Answer)


def _answer(query: str, database: sqlite3.Connection) -> Answer:
    ties = frozenset(database.execute(_TIES) if query in CHOSEN_BID_TIME else ())
    cursor = database.execute(f"select * from {query}")
    names = [name for name, *_ in cursor.description]
    return Answer(query, digest(query, (dict(zip(names, row, strict=True)) for row in cursor), ties), ties)


def _loaded(database: sqlite3.Connection, events: Path) -> sqlite3.Connection:
    database.execute("pragma temp_store = memory")
    for topic, table in _TABLES.items():
        with (events / f"{topic}.jsonl").open("rb") as lines:
            names = list(msgspec.json.decode(lines.readline()))
            lines.seek(0)
            database.execute(f"create table {table} ({', '.join(names)})")
            rows = (tuple(msgspec.json.decode(line).values()) for line in lines)
            database.executemany(f"insert into {table} values ({', '.join('?' * len(names))})", rows)
    database.execute("alter table bid add column arrival")
    database.executescript((NEXMARK / "answers.sql").read_text())
    return database
