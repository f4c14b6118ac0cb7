"""The generator has the benchmark's shape, and repeats itself."""

import statistics
import subprocess
import sys
from collections import Counter
from itertools import accumulate

import pytest

from examples.nexmark import generate
from tests.examples.nexmark import NEXMARK, as_answer, batch_answer
from tests.unit.embedded import pairs, run_command


@pytest.fixture(scope="module")
def events():
    return list(generate.events(20_000))


def of(topic, events):
    return [value for each, value in events if each == topic]


def generated(*options):
    command = [sys.executable, NEXMARK / "generate.py", *options]
    return subprocess.run(command, capture_output=True, timeout=60, check=False)


def test_a_seed_decides_the_events(events):
    assert list(generate.events(20_000)) == events
    assert list(generate.events(100, seed=2)) != list(generate.events(100))


def test_the_proportions_are_1_to_3_to_46_and_ids_have_no_gaps(events):
    assert Counter(topic for topic, _ in events) == {"persons": 400, "auctions": 1200, "bids": 18_400}
    assert sorted(person["id"] for person in of("persons", events)) == list(range(1000, 1400))
    assert sorted(auction["id"] for auction in of("auctions", events)) == list(range(1000, 2200))


@pytest.mark.parametrize(
    ("topic", "is_hot", "share"),
    [
        ("bids", lambda bid: bid["auction"] % 100 == 0, 0.5),
        ("bids", lambda bid: bid["bidder"] % 100 == 1, 0.75),
        ("bids", lambda bid: not bid["channel"].startswith("channel-"), 0.5),
        ("auctions", lambda auction: auction["seller"] % 100 == 0, 0.75),
    ],
)
def test_hot_keys_have_their_share(events, topic, is_hot, share):
    assert statistics.mean(map(is_hot, of(topic, events))) == pytest.approx(share, abs=0.03)


def test_some_events_are_out_of_order_and_none_by_more_than_a_second(events):
    times = [value["dateTime"] for _, value in events]
    delays = [latest - time for latest, time in zip(accumulate(times, max), times, strict=True)]
    assert statistics.mean(map(bool, delays)) == pytest.approx(0.1, abs=0.02)
    assert 900 < max(delays) <= 1000


def test_the_command_writes_files_that_a_query_reads(tmp_path):
    assert generated("--events=2000", "--seed=5", "--rate=50", f"--directory={tmp_path}").returncode == 0
    inputs = [f"--input=nexmark-{topic}={tmp_path / topic}.jsonl" for topic in ("persons", "auctions")]
    output = run_command("run", NEXMARK / "q8.yaml", *inputs, "--partitions=2")
    expected = batch_answer("q8", generate.events(2000, seed=5, rate=50))
    assert as_answer("q8", pairs(output, "nexmark-q8")) == expected != []


def test_a_rate_of_zero_is_refused():
    assert b"--rate: invalid positive_number value: '0'" in generated("--rate=0").stderr
