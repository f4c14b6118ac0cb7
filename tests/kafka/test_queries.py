"""Two instances that answer for each other's stores."""

import contextlib
import http.client
import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from confluent_kafka import Producer, murmur2

from tests.harness.processes import run
from tests.harness.waiting import wait_for
from tests.kafka.apps import App
from tests.samples import HEADRACE

STEPS = """
    - {name: names, globalTable: {topic: $names, store: names}}
    - stream: {topic: $input}
    - {name: keys, groupBy: key}
    - count: {store: counts, outputMode: complete}
    - {from: keys, window: {type: tumbling, size: 1m}}
    - count: {store: minutes}
    - {from: keys, window: {type: session, gap: 90s}}
    - count: {store: sessions}
"""
HELD_RESTORE = """
import os, time
from headrace._kafka.tasks.restore import Restorer

step = Restorer.step

def held(self, timeout):
    reads_ledger = any(topic.endswith("-positions") for topic, _ in self._active)
    if reads_ledger or not os.path.exists(os.environ["HOLD"]):
        return step(self, timeout)
    time.sleep(timeout)
    return 0

if "HOLD" in os.environ:
    Restorer.step = held
"""
PARTITIONS = 4
KEYS = [f"key-{number:02}" for number in range(24)]
TIMES = (1000, 2000, 61_000, 600_000)
COUNTS = dict.fromkeys(KEYS, len(TIMES)) | {"stray": 1}


class Queried(App):
    def __init__(self, kafka, directory):
        super().__init__(kafka, directory)
        self.token_file = directory / "token"
        self.token_file.write_text(secrets.token_hex(16) + "\n")

    @property
    def token(self):
        return self.token_file.read_text().strip()

    def ask(self, instance, path, headers=None, body=None, **parameters):
        headers = {"Authorization": f"Bearer {self.token}"} if headers is None else headers
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", instance.port, 30)) as connection:
            connection.request(
                "POST" if body else "GET", f"{path}?{urlencode(parameters)}".rstrip("?"), body, headers
            )
            response = connection.getresponse()
            return response.status, json.loads(response.read())

    def rows(self, instance, store, **parameters):
        status, answer = self.ask(instance, f"/stores/{store}", **parameters)
        assert status == 200, answer
        rest = answer["next"] and self.rows(instance, store, **parameters | {"after": answer["next"]})
        return [(row["key"], row["value"]) for row in answer["rows"]] + (rest or [])

    def command(self, instance, *arguments):
        url, env = f"http://127.0.0.1:{instance.port}", {"HEADRACE_QUERY_TOKEN": self.token}
        return run(HEADRACE, "query", url, *arguments, env=env, check=False)


@pytest.fixture(scope="module")
def app(kafka, tmp_path_factory):
    with contextlib.closing(Queried(kafka, tmp_path_factory.mktemp("queries"))) as app:
        app.define(STEPS, code=HELD_RESTORE, queries={"token": {"file": str(app.token_file)}})
        app.create_topics(input=PARTITIONS, names=2)
        app.produce("names", [(b"ada", b'"Lovelace"'), (b"alan", b'"Turing"')])
        app.produce("input", [(key.encode(), b"1", time) for time in TIMES for key in KEYS])
        # As from a producer that does not partition as Java's does, so the source is repartitioned.
        producer = Producer({"bootstrap.servers": kafka.bootstrap_servers})
        producer.produce(app.topic("input"), b"1", b"stray", (murmur2(b"stray", PARTITIONS) + 1) % PARTITIONS)
        producer.flush()
        app.wait_until_settled([app.start("pod-0", threads=2), app.start("pod-1")], tasks=2 * PARTITIONS + 1)
        for instance in app.instances:
            for store in ("counts", "counts-complete"):
                wait_for("the counts", lambda at=instance, store=store: dict(app.rows(at, store)) == COUNTS)
        yield app


@pytest.mark.parametrize("asked", [0, 1])
def test_any_instance_answers_for_every_kind_of_store(app, asked):
    instance = app.instances[asked]
    assert [tuple(store.values()) for store in app.ask(instance, "/stores")[1]["stores"]] == [
        ("counts", "keyValue", PARTITIONS),
        ("counts-complete", "keyValue", 1),
        ("minutes", "window", PARTITIONS),
        ("names", "global", 1),
        ("sessions", "session", PARTITIONS),
    ]
    with ThreadPoolExecutor(8) as pool:
        by_key = pool.map(lambda key: app.rows(instance, "counts", key=key), COUNTS)
        assert [row for rows in by_key for row in rows] == list(COUNTS.items())
    assert app.rows(instance, "counts", key="nobody") == []
    assert app.rows(instance, "counts", limit=7) == list(COUNTS.items())
    assert [key for key, _ in app.rows(instance, "counts", **{"from": KEYS[3], "to": KEYS[15]})] == KEYS[3:16]
    assert app.rows(instance, "names", prefix="a") == [("ada", "Lovelace"), ("alan", "Turing")]

    def windows(store, **parameters):
        return [(key["start"], key["end"], count) for key, count in app.rows(instance, store, **parameters)]

    assert windows("minutes", key=KEYS[5], limit=2) == [
        (0, 60_000, 2),
        (60_000, 120_000, 1),
        (600_000, 660_000, 1),
    ]
    assert windows("minutes", since=1, until="1970-01-01T00:05Z") == [(60_000, 120_000, 1)] * len(KEYS)
    assert windows("sessions", key=KEYS[9]) == [(1000, 61_000, 3), (600_000, 600_000, 1)]


def test_only_the_token_lets_a_request_in_and_a_new_one_needs_no_restart(app):
    instance, old = app.instances[0], app.token

    def outcome(path="/stores/counts", **options):
        status, answer = app.ask(instance, path, **options)
        return status, answer.get("reason")

    for wrong in ("", "Bearer ", f"Bearer {old[:-1]}", f"Basic {old}", "Bearer é"):
        assert outcome(headers={"Authorization": wrong}) == (401, "Unauthorized")
    assert outcome("/stores", headers={}) == outcome("/peer/read", body=b"x") == (401, "Unauthorized")
    assert outcome("/stores/count") == (404, "UnknownStore")
    assert outcome(limit=5000) == (400, "BadQuery")
    for unusable in ("", "short"):
        app.token_file.write_text(unusable)
        assert outcome() == (500, "TokenUnusable")
    app.token_file.write_text(secrets.token_hex(16))
    assert outcome(headers={"Authorization": f"Bearer {old}"}) == (401, "Unauthorized")
    assert outcome() == (200, None)
    for each in app.instances:
        shown = each.log() + each.get("/status")[1] + each.get("/metrics")[1]
        assert old not in shown
        assert app.token not in shown


def test_the_command_prints_rows_or_says_why_there_are_none(app):
    instance = app.instances[1]
    printed = app.command(instance, "counts", "--prefix=key-1", "--limit=4").stdout
    assert [json.loads(line)["key"] for line in printed.splitlines()] == KEYS[10:14]
    missing = app.command(instance, "counts", "42")
    assert (missing.returncode, missing.stdout) == (1, "")
    assert "no row for the key '42'; for a key that is not text, use --key-type json" in missing.stderr


def test_a_partition_that_is_away_restoring_or_moving_is_never_taken_for_empty(app, tmp_path):
    staying, leaving = app.instances
    away = {int(task.partition("_")[2]) for task in leaving.running_tasks()}
    here, there = (
        next(key for key in KEYS if (murmur2(key.encode(), PARTITIONS) in away) == is_away)
        for is_away in (False, True)
    )

    def refusal(**parameters):
        status, answer = app.ask(staying, "/stores/counts", **parameters)
        assert status == 503
        return f"{answer['reason']}: {answer['message']}"

    leaving.kill()
    assert refusal().startswith("Unreachable: thread 0 of pod-1")
    assert app.rows(staying, "counts", key=here) == [(here, len(TIMES))]

    (hold := tmp_path / "hold").touch()
    back = app.start("pod-1", state="empty", env={"HOLD": str(hold)})
    restoring = f"Restoring: partition {murmur2(there.encode(), PARTITIONS)} of the store 'counts' is being"
    back.wait_until("the restore to show", lambda: refusal(key=there).startswith(restoring))
    assert app.ask(back, "/stores/names")[1]["reason"] == "Restoring"
    hold.unlink()
    back.wait_until_ready()
    assert app.rows(staying, "counts", key=there) == [(there, len(TIMES))]

    back.set_threads(0)

    def has_moved():
        status, answer = app.ask(staying, "/stores/counts")
        if status != 503:
            seen.append({row["key"]: row["value"] for row in answer["rows"]})
        return status == 200 and len(staying.running_tasks()) == 2 * PARTITIONS + 1

    seen = []
    wait_for("the tasks to move", has_moved, longest_pause=0.05)
    assert seen == [COUNTS] * len(seen)
    back.wait_until("its thread to end", lambda: not back.status()["threads"])
    assert app.ask(back, "/stores/counts")[1]["reason"] == "NotRunning"
    assert "ERROR" not in back.log() + staying.log()
