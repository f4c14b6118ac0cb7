"""/inspect, /tail and /profile on real instances: who may see what, and what outlasts a thread."""

import contextlib
import json

import pytest

from tests.kafka.test_queries import Queried

CODE = """
import os, time

def check(value):
    if value == "SECRET-BAD":
        raise ValueError(f"cannot take {value}")
    while value == "stuck" and not os.path.exists(os.environ["FREED"]):
        time.sleep(0.01)
    if value == "crash" and not os.path.exists(os.environ["CRASHED"]):
        open(os.environ["CRASHED"], "w").close()
        os.abort()
    return value
"""
STEPS = """
    - {name: in, stream: {topic: $input}}
    - {name: check, mapValues: check(value)}
    - groupBy: key
    - {name: counts, count: {store: counts}}
    - {name: out, to: {topic: $output}}
"""


def started(app, threads, **spec):
    app.define(STEPS, code=CODE, onError="skip", **spec).create_topics(input=2)
    env = {name: str(app.directory / name) for name in ("FREED", "CRASHED")}
    app.wait_until_settled([instance := app.start(threads=threads, env=env)], tasks=2, timeout=120)
    return instance


def send(app, *records):
    app.produce("input", [(key.encode(), json.dumps(value).encode()) for key, value in records])


@pytest.fixture(scope="module")
def app(kafka, tmp_path_factory):
    with contextlib.closing(Queried(kafka, tmp_path_factory.mktemp("inspection"))) as app:
        instance = started(app, 2, queries={"token": {"file": str(app.token_file)}})
        send(app, *[("SECRET-KEY", "fine")] * 7, ("a", "fine"), ("d", "fine"), ("a", "SECRET-BAD"))

        def has_all():
            seen = app.ask(instance, "/inspect")[1]
            sketched = sum(each["records"] for each in seen["hotKeys"].get("counts", ()))
            return sketched >= 9 and seen["failures"] and seen["largeRows"].get("counts")

        instance.wait_until("the records to show", has_all)
        yield app


def test_without_the_token_nothing_shows_a_record_or_code(app):
    (instance,) = app.instances
    with_token = app.ask(instance, "/inspect")[1]
    assert max((it["records"], it["key"]) for each in with_token["hotKeys"]["counts"] for it in each["keys"])[
        1
    ] == ('"SECRET-KEY"')
    (failure,) = (each for each in with_token["failures"] if each["step"] == "check")
    assert failure["cause"] == "ValueError: cannot take SECRET-BAD"
    assert "def check(value):" in with_token["steps"][1]["code"]
    for path in ("/inspect", "/metrics", "/profile?seconds=0.2"):
        status, text = instance.get(path)
        assert status == 200
        assert "SECRET" not in text
    assert "ValueError at <spec.code>:6" in instance.get("/inspect")[1]
    assert instance.get("/tail?listener=a&step=in")[0] == 401
    for path in ("/inspect", "/tail", "/profile"):
        assert app.ask(instance, path, {"Authorization": "Bearer wrong"})[0] == 401


@pytest.mark.parametrize(
    "path, parameters, status, words",
    [
        ("/tail", {"step": "in"}, 400, "listener must be"),
        ("/tail", {"listener": "a"}, 400, "give a step, a key or both"),
        ("/tail", {"listener": "a", "step": "print(1)"}, 404, "the app has in, check, counts, out"),
        ("/tail", {"listener": "a", "step": "in", "rate": "101"}, 400, "from 1 to 100"),
        ("/tail", {"listener": "a", "key": "{", "keyType": "json"}, 400, "cannot be read as json"),
        ("/tail", {"listener": "a", "step": "in", "where": "value > 1"}, 400, "no parameter 'where'"),
        ("/profile", {"seconds": "11"}, 400, "at most 10"),
        ("/profile", {"seconds": "nan"}, 400, "at most 10"),
    ],
)
def test_a_bad_request_is_told_why(app, path, parameters, status, words):
    got, answer = app.ask(app.instances[0], path, **parameters)
    assert got == status
    assert words in answer["message"]


def test_listeners_are_few_and_go_when_they_stop_asking(app):
    (instance,) = app.instances

    def listen(name, **selection):
        return app.ask(instance, "/tail", listener=name, **selection or {"step": "in"})

    def is_refused():
        return [listen(f"n{number}")[0] for number in range(5)] == [200, 200, 200, 200, 429]

    instance.wait_until("a fifth listener to be refused", is_refused)
    instance.wait_until("the leases to end", lambda: listen("next")[0] == 200)
    changes = []

    def has_seen_a_change():
        # The listener of the last wait now asks for something else.
        traces = listen("next", key="d")[1].get("traces", ())
        changes.extend(it for trace in traces for it in trace["sightings"] if it["event"] == "state")
        send(app, ("d", "fine"), ("a", "fine"))
        return changes

    change = instance.wait_until("the key's state to change", has_seen_a_change)[0]
    assert (change["key"], int(change["value"])) == ('"d"', int(change["before"]) + 1)


def test_with_queries_off_a_stuck_step_can_be_profiled_and_a_crash_is_remembered(kafka, tmp_path):
    with contextlib.closing(Queried(kafka, tmp_path)) as app:
        instance = started(app, 1)
        assert app.ask(instance, "/tail", listener="a", step="in")[1]["reason"] == "QueriesOff"
        send(app, ("a", "SECRET-BAD"), ("a", "stuck"))

        def stuck_at():
            stacks = app.ask(instance, "/profile", seconds=0.3)[1]["stacks"]
            return [stack["frames"][-1] for stack in stacks if stack["doing"] == "check"]

        waiting = ["check", "<spec.code>", 8, True, None]
        instance.wait_until("the line that waits to show", lambda: waiting in stuck_at())
        (tmp_path / "FREED").touch()

        def inspection():
            return app.ask(instance, "/inspect")[1]

        def kinds():
            return {each["kind"] for each in inspection()["failures"]}

        instance.wait_until(
            "the failure to show", lambda: kinds() and inspection()["totals"]["out"]["recordsOut"]
        )
        send(app, ("a", "crash"))
        instance.wait_until("the crash to show", lambda: "ThreadCrashed" in kinds())
        assert "ValueError at <spec.code>:6" in kinds()
        instance.wait_until(
            "the counts to go on",
            lambda: instance.metric("headrace_step_records_in_total", step="check") >= 3,
        )
        assert (inspection()["hasQueries"], inspection()["hasToken"], inspection()["hotKeys"]) == (
            False,
            False,
            {},
        )
