"""The Nexmark queries' answers, computed in one batch by SQLite, and their results in the same form."""

import contextlib
import json
import sqlite3
from pathlib import Path

from examples.nexmark import generate
from tests.samples import EXAMPLES

NEXMARK = EXAMPLES / "nexmark"
QUERIES = [f"q{number}" for number in range(23)]
# These write a key's row again whenever it changes. The others write each row once.
UPDATING = {"q3", "q4", "q6", "q15", "q16", "q17", "q18", "q19"}
_TABLES = {generate.PERSONS: "person", generate.AUCTIONS: "auction", generate.BIDS: "bid"}


def batch_answer(query, events, arrival=lambda number: None):
    """`arrival` gives the wall clock at which the event of that number was read."""
    tables = {"side_input": list(generate.side_input())}
    for number, (topic, value) in enumerate(events):
        row = value | {"arrival": arrival(number)} if topic == generate.BIDS else value
        tables.setdefault(_TABLES[topic], []).append(row)
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        for name, rows in tables.items():
            database.execute(f"create table {name} ({', '.join(rows[0])})")
            database.executemany(f"insert into {name} values (:{', :'.join(rows[0])})", rows)
        database.executescript((NEXMARK / "answers.sql").read_text())
        return _in_order(map(dict, database.execute(f"select * from {query}")))


def as_answer(query, results):
    """From (key, value) pairs, in the order of each key's updates. A row that came twice stays in twice."""
    if query in UPDATING:
        results = {repr(key): value for key, value in results}.items()
    values = [value for _, value in results if value is not None]
    return _in_order(row for value in values for row in (value if isinstance(value, list) else [value]))


def logged_bids(directory):
    """What q10 wrote, as results. A row counts only in the directory of its own day and minute."""
    return [
        (None, row)
        for file in Path(directory).glob("dt=*/hm=*/*.jsonl")
        for row in map(json.loads, file.read_text().splitlines())
        if file.parts[-3:-1] == (f"dt={row['dt']}", f"hm={row['hm'].replace(':', '%3A')}")
    ]


def _in_order(rows):
    return sorted(rows, key=lambda row: sorted(row.items()))
