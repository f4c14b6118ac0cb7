"""Each input record gives the same keys, values and timestamps as in Kafka Streams, in the same order."""

import re

import pytest

from tests.parity.kafka_streams.allowances import allowance_for
from tests.parity.kafka_streams.inputs import SEEDS, is_complete
from tests.parity.kafka_streams.scenarios import OUT, SCENARIOS, source, windowed
from tests.parity.kafka_streams.subject import run_headrace


def expected_output(name, peer):
    allowance = allowance_for(SCENARIOS[name])
    return allowance.of_both(peer["records"], allowance.of_kafka_streams(peer["records"], peer["output"]))


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_record_has_the_same_output(kafka_streams, name):
    steps = SCENARIOS[name]
    for seed in SEEDS:
        peer = kafka_streams[f"{name}/{seed}"]
        records = peer["records"]
        ours = allowance_for(steps).of_both(records, run_headrace(steps, records))

        for number, expected in enumerate(expected_output(name, peer)):
            assert ours[number] == expected, f"seed {seed}, record {number}: {records[number]}"


@pytest.mark.parametrize("window", ["tumbling", "session"])
def test_the_late_topic_gets_the_records_that_kafka_streams_drops(kafka_streams, window):
    steps = [source("stream"), *windowed(window, "count", grace="6ms", lateTopic="late"), OUT]
    for seed in SEEDS:
        peer = kafka_streams[f"{window}-count-grace6-update/{seed}"]
        dropped = [
            [[record["key"], record["value"], record["timestamp"]]] if record["key"] and was_dropped else []
            for record, was_dropped in zip(peer["records"], peer["dropped"], strict=True)
        ]

        assert any(dropped)
        assert run_headrace(steps, peer["records"], topic="late") == dropped


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_input_reaches_what_the_scenario_is_about(kafka_streams, name):
    peers = [kafka_streams[f"{name}/{seed}"] for seed in SEEDS]
    output = [results for peer in peers for results in expected_output(name, peer)]
    values = [value for results in output for _, value, _ in results]
    written = sum(len(results) for peer in peers for results in peer["output"])

    assert len(values) >= 100
    assert len(values) >= 0.7 * written, "the allowance hides too much"
    if re.search(r"grace\d-(update|append)", name):
        fates = (zip(peer["records"], peer["dropped"], strict=True) for peer in peers)
        assert any(is_complete(record) and dropped for fate in fates for record, dropped in fate), "none late"
    if re.match("session.*(open|grace6)-update", name):
        assert any(len(results) >= 3 for results in output), "no record merged two sessions"
    if re.match("table|foreign-key|.*deletes", name):
        assert None in values
    if join := re.match("(?:streams?|tables|foreign).*-(inner|left|outer)", name):
        sides = {tuple(side != "None" for side in value.split("&")) for value in values if value}
        assert len(sides) == {"inner": 1, "left": 2, "outer": 3}[join[1]]
