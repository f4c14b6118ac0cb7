"""The Nexmark queries on a real broker, all from one set of the generator's topics."""

import json
import uuid
from collections import Counter

import pytest
import yaml

from examples.nexmark import generate
from tests.examples.nexmark import NEXMARK, QUERIES, as_answer, batch_answer, logged_bids
from tests.kafka.json_records import eventually

pytestmark = pytest.mark.long

COUNT, RATE, PARTITIONS = 20_000, 400, 3
EVENTS = {"count": COUNT, "rate": RATE, "start": generate.START - 23_000}
# The closing events' own windows stay open, so these queries write nothing for them.
FINAL_WINDOWS = {"q5", "q7", "q11"}


@pytest.fixture(scope="module")
def market(kafka):
    """The topics' prefix, the events, and the events after them that close the windows."""
    prefix = f"nexmark{uuid.uuid4().hex[:8]}-"
    events = list(generate.events(**EVENTS))
    closing = list(generate.closing_events(partitions=PARTITIONS, **EVENTS))
    generate.write_topics(kafka.bootstrap_servers, events + closing, PARTITIONS, prefix)
    return prefix, events, closing


def results(app, query):
    if query == "q10":
        return logged_bids(app.directory / "log")
    return [(message.key(), json.loads(message.value() or "null")) for message in app.read("output")]


def bids_by_bidder(rows):
    totals = Counter()
    for row in rows:
        totals[row["bidder"]] += row["bid_count"]
    return totals


@pytest.mark.parametrize("query", QUERIES)
def test_two_threads_give_the_batch_answer(app, market, query):
    prefix, events, closing = market
    text = (NEXMARK / f"{query}.yaml").read_text().replace(f"topic: nexmark-{query}", "topic: $output")
    text = text.replace("path: nexmark-q10", f"path: {app.directory / 'log'}")
    text = text.replace("rollAfter: 1m", "rollAfter: 1s").replace(generate.PREFIX, prefix)
    spec = yaml.safe_load(text)["spec"]
    app.define(spec["topology"], code=spec.get("code")).create_topics(output=PARTITIONS)
    expected = batch_answer(query, events if query in FINAL_WINDOWS else events + closing)
    # Which window of the wall clock a bid falls in differs from run to run.
    comparable = bids_by_bidder if query == "q12" else list

    def answer():
        return comparable(as_answer(query, results(app, query)))

    instance = app.start(threads=2)

    eventually(answer, comparable(expected))
    instance.wait_until_drained()
    assert answer() == comparable(expected)
    assert expected
    assert instance.metric("headrace_late_records_total") == 0
