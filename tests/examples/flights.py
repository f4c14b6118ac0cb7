"""The flights example's data, and its answer computed in one batch by SQLite."""

import contextlib
import csv
import sqlite3

from tests.samples import EXAMPLES

FLIGHTS = EXAMPLES / "flights"
_NUMBERS = {"delay": int, "precipitation": float, "visibility": float}
_QUERY = """
    select
        flights.origin || ' ' || case
            when hour is null then 'unknown'
            when precipitation > 0 then 'wet'
            when visibility < 3 then 'murky'
            else 'clear'
        end,
        strftime('%s', date(scheduled)) * 1000,
        count(*), avg(delay), max(delay)
    from flights left join weather
        on weather.origin = flights.origin and hour = strftime('%Y-%m-%dT%H:00:00Z', scheduled)
    group by 1, 2
    order by 1, 2
"""


def rows(name):
    with (FLIGHTS / f"{name}.csv").open(newline="") as file:
        return [
            {name: _NUMBERS.get(name, str)(cell) for name, cell in row.items()}
            for row in csv.DictReader(file)
        ]


def batch_answer():
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        for name in ("flights", "weather"):
            table = rows(name)
            database.execute(f"create table {name} ({', '.join(table[0])})")
            database.executemany(f"insert into {name} values (:{', :'.join(table[0])})", table)
        return [
            (group, day, {"flights": flights, "meanDelay": round(mean, 1), "worstDelay": worst})
            for group, day, flights, mean, worst in database.execute(_QUERY)
        ]


def as_answer(results):
    """From (windowed key, value) pairs. A window that was written twice stays in twice."""
    return sorted(((key["key"], key["start"], value) for key, value in results), key=lambda row: row[:2])
