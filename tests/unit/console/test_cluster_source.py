import contextlib
import os
import signal
from pathlib import Path

import pytest

from headrace._cli.ui.cluster import fleet, pods, status
from headrace._cli.ui.cluster.api import connected
from headrace._errors import HeadraceError
from headrace_operator.plan.conditions import IN_PROGRESS
from tests.harness.processes import Server, run
from tests.harness.waiting import wait_for
from tests.samples import HEADRACE
from tests.unit.console.stand_ins import TIME, TOKEN, Visitor, stream_app, visit

SHOP = "shop/shop"


@pytest.fixture
def console(stack, kubernetes, monkeypatch):
    monkeypatch.setattr(pods, "READ_EVERY_S", 0.1)

    def start(namespace=None):
        cluster = fleet.Cluster(stack.enter_context(connected("lab")), "lab", "shop", namespace)
        return stack.enter_context(contextlib.closing(cluster)), visit(stack, cluster)

    return start


def seen(visitor, route="app", app=SHOP):
    """The view, once the pods have been read."""
    wait_for("a reading", lambda: visitor.get("app", app=app)["head"]["freshness"]["state"] != "loading")
    return visitor.get(route, app=app)


def has_ended(pid):
    try:
        return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


def test_500_apps_take_one_request_and_the_sick_come_first(kubernetes, console):
    target = {"autoscale": {"targetLag": "10s"}}
    edited = stream_app("edited")
    edited["metadata"]["generation"] = 2
    kubernetes.apps = [
        stream_app("asleep", reason="Sleeping"),
        *(stream_app(f"app-{n}", lag=n, rate=2.5, secondsBehind=11) for n in range(494)),
        stream_app("late", spec=target, secondsBehind=11),
        edited,
        stream_app("stuck", phase="Progressing", reason="MissingTopics"),
        {"metadata": {"name": "new", "namespace": "shop"}, "spec": {"autoscale": {"targetLag": "soon"}}},
        stream_app("sick", "zoo", phase="Failed", reason="MissingTopics"),
    ]
    rows = console()[1].get("fleet")["apps"]
    assert len(rows) == 500 and kubernetes.paths == ["/apis/headrace.dev/v1alpha1/streamapps"]
    assert [(row["name"], row["health"], row["reason"]) for row in (*rows[:6], rows[-1])] == [
        ("sick", "failed", "MissingTopics"),
        ("late", "degraded", "Behind"),
        ("stuck", "degraded", "MissingTopics"),
        ("edited", "progressing", "Edited"),
        ("new", "progressing", "NotSeen"),
        ("app-0", "healthy", "Running"),
        ("asleep", "resting", "Sleeping"),
    ]
    assert [(row["lag"], row["rate"]) for row in rows[4:6]] == [(None, None), (0, 2.5)]


def test_the_console_tells_progress_from_a_fault_as_the_operator_does():
    assert status._UNDER_WAY == IN_PROGRESS


def test_an_app_is_read_with_its_secret_only_while_somebody_looks(kubernetes, console, monkeypatch):
    cluster, visitor = console()
    wait_for("the rate", lambda: visitor.get("app", app=SHOP)["head"]["app"]["rate"] == 200)
    view = visitor.get("placement", app=SHOP)
    assert view["head"]["locked"] is None and TOKEN.encode() not in visitor.bodies
    assert [(each["node"], each["revision"], each["restarts"]) for each in view["instances"]] == [
        ("node-a", "r1", 3)
    ] * 2
    assert sum("secrets" in path for path in kubernetes.paths) == 1
    forwards = kubernetes.calls("port-forward")
    assert len(forwards) == 2

    monkeypatch.setattr(fleet, "_FORGET_AFTER_S", 0)
    cluster.read()
    wait_for("the forwards to end", lambda: all(has_ended(pid) for pid, _ in forwards))


def test_decisions_rollouts_and_conditions_are_put_in_words(kubernetes, console):
    decision = {"reason": "ScaledUp", "message": "Grew to 2", "time": "2026-01-01T00:02:00Z"}
    rollout = {"number": 2, "revision": "r2", "state": "Reverted", "startedAt": TIME, "message": "It crashed"}
    kubernetes.apps = [stream_app(spec={"autoscale": {}}, autoscale=decision, rollouts=[rollout])]
    limited = {"type": "ScalingLimited", "status": "True", "reason": "AtMaximum", "message": "Raise the most"}
    kubernetes.apps[0]["status"]["conditions"].append(limited)
    kubernetes.events = [
        decision | {"lastTimestamp": decision["time"]},
        {"reason": "ScaledDown", "message": "Shrank to 1", "lastTimestamp": "2026-01-01T00:01:00Z"},
        {
            "reason": "OOMKilled",
            "message": "Killed",
            "type": "Warning",
            "lastTimestamp": "2026-01-01T00:03:00Z",
        },
    ]
    _, visitor = console()
    wait_for("the Events", lambda: len(visitor.get("app", app=SHOP)["marks"]) > 2)
    view = visitor.get("app", app=SHOP)
    assert [(mark["kind"], mark["title"], mark["message"]) for mark in view["marks"]] == [
        ("warning", "OOMKilled", "Killed"),
        ("scaling", "Scaled up", "Grew to 2"),
        ("scaling", "Scaled down", "Shrank to 1"),
        (
            "rollout",
            "Rollout of revision r2",
            "The spec changed. It failed, and the app went back. It crashed",
        ),
    ]
    assert [(each["level"], each["title"]) for each in view["conditions"]] == [
        ("warning", "It cannot grow as it needs to"),
        ("ok", "Ready"),
    ]
    assert view["head"]["app"]["targetSeconds"] == 30


def test_without_the_right_to_all_namespaces_it_shows_the_contexts_own(kubernetes, console):
    kubernetes.apps.append(stream_app("other", "zoo"))
    kubernetes.refused = {"v1alpha1/streamapps": 403, "zoo": 403}
    view = console()[1].get("fleet")
    assert [row["id"] for row in view["apps"]] == [SHOP]
    assert "the right to list streamapps.headrace.dev in all namespaces" in view["notices"][0]["text"]
    with pytest.raises(
        HeadraceError, match=r"the right to list streamapps\.headrace\.dev in the namespace zoo"
    ):
        console("zoo")


@pytest.mark.parametrize(
    ("refused", "state", "words"),
    [
        (["secrets"], "live", "the right to get the Secret queries in the namespace shop"),
        (["secrets", "proxy"], "unreachable", "the right to get pods/proxy in the namespace shop"),
        (["pods"], "unreachable", "the right to list pods in the namespace shop"),
        ([], "live", "the rights to get pods and to create pods/portforward"),
    ],
)
def test_a_missing_right_is_named(kubernetes, instances, console, refused, state, words):
    kubernetes.refused = dict.fromkeys([*refused, "events"], 403)
    for each in instances:
        (kubernetes.directory / each.name).write_text(f'error: pods "{each.name}" is forbidden\n')
    _, visitor = console()
    head = seen(visitor)["head"]
    assert head["freshness"]["state"] == state and words in (head["locked"] or head["freshness"]["why"])
    [notice] = wait_for("a notice", lambda: visitor.get("app", app=SHOP)["head"]["notices"])
    assert "the right to list events" in notice["text"]


def test_a_pod_that_is_not_running_says_why_and_no_pods_is_no_fault(kubernetes, console):
    kubernetes.states = {"shop-1": {"waiting": {"reason": "CrashLoopBackOff"}}}
    _, visitor = console()
    assert seen(visitor, "placement")["instances"][1]["silence"] == "it is not running (CrashLoopBackOff)"
    kubernetes.instances = []
    [notice] = wait_for("a notice", lambda: visitor.get("app", app=SHOP)["head"]["notices"])
    assert "no pods" in notice["text"]


def test_an_outage_leaves_the_fleet_stale_and_a_kubectl_that_died_is_replaced(kubernetes, console):
    kubernetes.apps = [stream_app(lag=7)]
    cluster, visitor = console()
    kubernetes.refused = {"streamapps": 500}
    cluster.read()
    view = visitor.get("fleet")
    assert (view["freshness"]["state"], view["apps"][0]["lags"]) == ("stale", [7, None])
    assert "the cluster says no" in view["freshness"]["why"]

    kubernetes.refused, kubernetes.apps = {}, []
    os.kill(pid := kubernetes.calls("proxy")[0][0], signal.SIGKILL)
    wait_for("it to end", lambda: has_ended(pid))
    cluster.read()
    assert visitor.get("fleet")["freshness"]["state"] == "live"
    assert visitor.get("app", 404, app=SHOP)["reason"] == "NoSuchApp"


def test_a_token_from_the_environment_goes_only_to_the_app_that_was_named(kubernetes, instances, console):
    kubernetes.apps += [stream_app("other"), stream_app("other", "zoo")]
    cluster, visitor = console()
    assert cluster.choose("other", "mine") == "shop/other"

    def tokens():
        return {authorization for _, _, authorization in instances[0].requests}

    seen(visitor)
    assert tokens() == {f"Bearer {TOKEN}"}
    seen(visitor, app="shop/other")
    assert "Bearer mine" in tokens()
    with pytest.raises(HeadraceError, match=r"no StreamApp shoq in all namespaces.*shop"):
        cluster.choose("shoq", None)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_command_opens_the_browser_at_an_app_and_its_kubectls_end_with_it(kubernetes, tmp_path, ending):
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    browser.chmod(0o755)
    env = {"BROWSER": str(browser), "TMPDIR": str(kubernetes.directory)}
    command = Server([HEADRACE, "ui", "shop"], tmp_path / "log", env)
    try:
        address = wait_for("the browser", lambda: (tmp_path / "opened").read_text().strip())
        assert address.endswith("#/app/shop%2Fshop") and address not in command.log.read_text()
        assert len(seen(Visitor(address))["nodes"]) == 3
        [(proxy, arguments)] = kubernetes.calls("proxy")
        assert "--context=lab" in arguments and "POST|PUT|PATCH|DELETE" in arguments[3]
        directory = Path(arguments[2].partition("=")[2]).parent
        assert directory.stat().st_mode & 0o777 == 0o700

        os.kill(command.pid, ending)
        children = [proxy, *(pid for pid, _ in kubernetes.calls("port-forward"))]
        wait_for("every kubectl to end", lambda: len(children) == 3 and all(map(has_ended, children)))
        wait_for("the socket to go", lambda: ending == signal.SIGKILL or not directory.exists())
    finally:
        command.kill()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["app.yaml"], "give --input or --records"),
        (["http://user:secret@localhost"], "with no login"),
        (["--namespace=../x"], "not the name of a namespace"),
        ([], "install Headrace's chart"),
    ],
)
def test_the_command_stops_with_the_way_forward(kubernetes, arguments, words):
    kubernetes.refused = {"streamapps": 404}
    done = run(HEADRACE, "ui", "--no-browser", *arguments, check=False)
    assert done.returncode and words in done.stderr and "Traceback" not in done.stderr
