"""`top`, `tail` and `profile` find the faults of an app with two instances."""

import contextlib
import itertools
import json
import re
import secrets
import subprocess
import threading
import time
from xml.etree import ElementTree

import pytest
from confluent_kafka import Producer, murmur2

from tests.harness.processes import Server, run
from tests.harness.waiting import wait_for
from tests.kafka.apps import App
from tests.samples import HEADRACE

CODE = """
import time

def score(order):
    time.sleep(0.04)
    return order | {"scored": True}
"""
STEPS = """
    - {name: orders, stream: {topic: $input, watermark: {delay: 1s}}}
    - {name: score, mapValues: score(value)}
    - {name: scored, groupBy: key}
    - {name: per-shop, count: {store: per-shop}}
    - {from: score, groupBy: value.region}
    - window: {type: tumbling, size: 1h}
    - {name: latest, reduce: {store: latest, add: value}}
    - to: {topic: $output}
"""
PARTITIONS = 2
HOT = "megamart"
FED = murmur2(HOT.encode(), PARTITIONS)
QUIET = 1 - FED
SHOPS = [f"shop-{number}" for number in range(20)]
COLD, RARE, *_ = (shop for shop in SHOPS if murmur2(shop.encode(), PARTITIONS) == FED)
CLOSED = next(shop for shop in SHOPS if murmur2(shop.encode(), PARTITIONS) == QUIET)


class Shop(App):
    token = secrets.token_hex(16)

    def command(self, name, *options):
        return [HEADRACE, name, *(f"http://127.0.0.1:{each.port}" for each in self.instances), *options]

    def headrace(self, *arguments, token=token, check=True):
        return run(*self.command(*arguments), env={"HEADRACE_QUERY_TOKEN": token}, check=check)

    def order(self, shop, **fields):
        self.producer.produce(self.topic("input"), json.dumps({"region": "north", **fields}), shop)
        self.producer.flush()

    def feed(self, stopped):
        self.order(CLOSED)
        for shop in itertools.cycle([HOT, HOT, HOT, COLD]):
            self.order(shop)
            if stopped.wait(0.06):
                return

    @contextlib.contextmanager
    def tailing(self, *options):
        log = self.directory / f"tail-{time.monotonic_ns()}"
        tail = Server(self.command("tail", *options), log, {"HEADRACE_QUERY_TOKEN": self.token})
        try:
            wait_for("it to listen", lambda: tail.ensure_running() or "Listening" in log.read_text())
            yield log
        finally:
            tail.kill()


@pytest.fixture(scope="module")
def shop(kafka, tmp_path_factory):
    with contextlib.closing(Shop(kafka, tmp_path_factory.mktemp("shop"))) as shop:
        (token := shop.directory / "token").write_text(shop.token)
        shop.define(STEPS, code=CODE, queries={"token": {"file": str(token)}})
        shop.create_topics(input=PARTITIONS, output=1)
        shop.wait_until_settled([shop.start(f"pod-{number}") for number in range(2)], 2 * PARTITIONS, 120)
        shop.producer = Producer({"bootstrap.servers": kafka.bootstrap_servers, "partitioner": "murmur2"})
        feeder = threading.Thread(target=shop.feed, args=[stopped := threading.Event()])
        feeder.start()
        try:
            wait_for("a result", shop.read)
            yield shop
        finally:
            stopped.set()
            feeder.join()
            del shop.producer


def test_top_names_the_slow_step_the_hot_key_and_the_partition_that_holds_the_window(shop):
    def names_them():
        screen = shop.headrace("top", "--interval=1").stdout
        assert re.search(r"(bottleneck|slowest step) is score\b", screen), screen
        assert re.search(rf'^"{HOT}" +per-shop +[67]\d% +\S+ +#{FED}$', screen, re.MULTILINE), screen
        assert f"held back by partition {QUIET} of {shop.topic('input')}, which has no new" in screen, screen
        return True

    wait_for("top to name them", names_them)
    for token in ("", "a-token-that-is-wrong"):
        screen = shop.headrace("top", "--interval=0.2", token=token).stdout
        assert re.search(r"^score +\d", screen, re.MULTILINE)
        assert HOT not in screen
        assert ("hot keys are left out" in screen) == bool(token)


def test_tail_follows_a_key_to_its_state_and_its_new_key_behind_the_repartition(shop):
    with shop.tailing(f"--key={RARE}") as before, shop.tailing("--key=south", "--json") as behind:

        def has_both():
            shop.order(RARE, region="south", note="\x1b[2J\x9b", time=time.time())
            return re.search(r"\d -> \d", before.read_text()) and '"before"' in behind.read_text()

        wait_for("two of its records", has_both)
    text = before.read_text()
    old, new = re.search(rf'per-shop +state +per-shop\["{RARE}"\]  (\d+) -> (\d+)', text).groups()
    assert int(new) == int(old) + 1
    assert re.search(r'score +out .*"scored": ?true', text)
    assert '"south"  {' in text
    assert HOT not in text
    assert text.replace("\n", "").isprintable()
    traces = [json.loads(line) for line in behind.read_text().splitlines() if line.startswith("{")]
    changes = [each for trace in traces for each in trace["sightings"] if each["event"] == "state"]
    assert {(each["step"], each["key"], each["value"]["note"]) for each in changes} == {
        ("latest", "south", "\x1b[2J\x9b")
    }


def test_tail_samples_a_step_and_ends_with_its_reader(shop):
    lines = shop.headrace("tail", "--step=2", "--count=3", "--json").stdout.splitlines()
    events = [[(each["step"], each["event"]) for each in json.loads(line)["sightings"]] for line in lines]
    assert events == [[("score", "in"), ("score", "out")]] * 3
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = ["env", f"HEADRACE_QUERY_TOKEN={shop.token}", *shop.command("tail", "--step=score", "--for=1m")]
    with subprocess.Popen(command, **pipes) as tail:
        assert shop.topic("input") in tail.stdout.readline()
        tail.stdout.close()
        assert "Error" not in tail.stderr.read()
    assert tail.returncode == 0


def test_tail_needs_the_right_token(shop):
    for token, complaint in (("", "set HEADRACE_QUERY_TOKEN"), ("a-token-that-is-wrong", "Unauthorized")):
        refused = shop.headrace("tail", "--step=score", token=token, check=False)
        assert (refused.returncode, refused.stdout) == (1, "")
        assert complaint in refused.stderr


def test_profile_names_the_users_line_and_shows_its_text_only_with_the_token(shop, tmp_path):
    def hottest_line():
        return shop.headrace("profile", "--seconds=1").stdout.split("Your lines\n")[1].splitlines()[0]

    wait_for(
        "the line", lambda: re.search(r"%  score  score \(.*:5\)  time\.sleep\(0\.04\)$", hottest_line())
    )
    shop.headrace("profile", "--seconds=2", f"--flame={tmp_path / 'flame.svg'}", token="")
    titles = [each.text for each in ElementTree.parse(tmp_path / "flame.svg").findall(".//{*}title")]
    assert any(re.fullmatch(r"score: [\d.]+%", title) for title in titles)
    assert any(re.fullmatch(r"score \(.*:5\): [\d.]+%", title) for title in titles)
