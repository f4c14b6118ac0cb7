from datetime import datetime, timedelta

from tests.examples.flights import FLIGHTS, as_answer, batch_answer, rows
from tests.unit.embedded import pairs, run_command

INPUTS = [f"--input={topic}={FLIGHTS / topic}.csv" for topic in ("flights", "weather")]


def test_flights_come_in_order_of_departure_and_so_hours_out_of_schedule():
    scheduled = [(datetime.fromisoformat(row["scheduled"]), row["delay"]) for row in rows("flights")]
    departures = [time + timedelta(minutes=delay) for time, delay in scheduled]
    assert departures == sorted(departures)
    assert max(delay for _, delay in scheduled) > 7 * 60


def test_the_stream_gives_the_batch_answer():
    output = run_command("run", FLIGHTS / "streamapp.yaml", *INPUTS, "--partitions=3")
    answer = as_answer(pairs(output, "delays"))
    assert answer == batch_answer()
    assert sum(value["flights"] for *_, value in answer) == 6027
