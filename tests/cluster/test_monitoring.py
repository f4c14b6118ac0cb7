"""The chart's dashboards and alerts, on a real Prometheus that scrapes real pods and the operator.

The commands that reach an app by its name share that app.
"""

import contextlib
import itertools
import json
import re
import secrets
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster.apps import App
from tests.cluster.counting import CountingApp
from tests.cluster.installation import NAMESPACE
from tests.cluster.prometheus import Prometheus
from tests.harness.waiting import wait_for
from tests.monitoring import EVERY_METRIC_STEPS, assert_documented, eventful_records, promtool
from tests.samples import manifest


class Watched(App):
    def __init__(self, cluster, namespace, broker, prometheus):
        super().__init__(cluster, namespace, "watched")
        self.prometheus = prometheus
        self.token = secrets.token_hex(16)
        self.started_at = time.time()
        self._broker = broker
        self._first_ids = itertools.count(step=100)

    def feed(self):
        self._broker.produce(
            "watched-input", eventful_records(next(self._first_ids), int(time.time() * 1000))
        )

    def visit(self, users):
        now = int(time.time() * 1000)
        records = [(b"k", json.dumps({"id": user, "user": user}).encode(), now) for user in users]
        self._broker.produce("watched-input", records)


@pytest.fixture(scope="module")
def app(cluster, namespace, broker, tmp_path_factory):
    """It has had a problem, and then records of every kind that is counted."""
    with contextlib.closing(Prometheus(cluster, tmp_path_factory.mktemp("prometheus"))) as prometheus:
        app = Watched(cluster, namespace, broker, prometheus)
        app.kubectl("create", "secret", "generic", "watched", f"--from-literal=token={app.token}")
        try:
            app.apply(
                queries={"token": {"secret": "watched"}},
                kafka={"bootstrapServers": broker.bootstrap_servers},
                topology=manifest(EVERY_METRIC_STEPS.replace("$", "watched-"))["spec"]["topology"],
                onError={"deadLetterTopic": "watched-dead"},
                parallelism={"instances": 2},
                autoscale={"adviceOnly": True},
                standbys=1,
            )
            problems = 'headrace_thread_problems{app="watched", reason="MissingTopics"}'
            wait_for("the problem to be scraped", lambda: prometheus.now(problems), timeout=90)
            for topic in ("output", "dead", "input"):
                broker.create_topic(f"watched-{topic}", 2)
            app.wait_until_ready()
            yield app
        finally:
            app.delete()


def test_every_query_of_every_panel_has_data(cluster, app):
    dashboards = cluster.get("configmap/headrace-dashboards", f"--namespace={NAMESPACE}")["data"]
    dashboards = [json.loads(text) for text in dashboards.values()]
    variables = {"$namespace": app.namespace, "$app": app.name, "$__rate_interval": "10s"}

    def filled(query):
        return re.sub(r"\$\w+", lambda name: variables[name[0]], query)

    def has_data(target):
        query, legend = filled(target["expr"]), set(re.findall(r"\{\{(\w+)\}\}", target["legendFormat"]))
        if target["instant"]:
            return len(app.prometheus.now(query)) == 1
        series = app.prometheus.labels_since(query, app.started_at, time.time())
        return series and all(legend <= labels.keys() for labels in series)

    empty = {
        f"{dashboard['title']}: {panel['title']}: {target['legendFormat']}": target
        for dashboard in dashboards
        for panel in dashboard["panels"]
        for target in panel.get("targets", ())
    }
    assert len(empty) > 50

    def all_have_data():
        app.feed()
        for name in [name for name, target in empty.items() if has_data(target)]:
            del empty[name]
        assert not empty, f"no data: {list(empty)}"
        return True

    wait_for("data in every panel", all_have_data)
    for variable in (each for dashboard in dashboards for each in dashboard["templating"]["list"][1:]):
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"])).groups()
        assert variables[f"${variable['name']}"] in [
            labels[label] for labels, _ in app.prometheus.now(series)
        ]


def test_every_alert_reads_series_that_exist_and_only_the_right_one_fires(app):
    prometheus = app.prometheus
    app.feed()

    def firing():
        alerts = prometheus.get("alerts")["alerts"]
        return [
            each for each in alerts if each["state"] == "firing" and each["labels"].get("app") == app.name
        ]

    (alert,) = wait_for("an alert", firing)
    assert alert["annotations"]["summary"] == "apps/watched has sent records to its dead-letter topic"
    (group,) = prometheus.get("rules")["groups"]
    assert [rule["health"] for rule in group["rules"]] == ["ok"] * len(prometheus.rules)
    # A misspelt name would keep an alert quiet for ever.
    for name in {name for rule in prometheus.rules for name in re.findall(r"headrace_\w+", rule["expr"])} - {
        "headrace_operator_leader"
    }:
        series = f'{name}{{namespace="{app.namespace}", app="{app.name}"}}'
        assert prometheus.labels_since(series, app.started_at, time.time()), name
    assert sorted(
        value for _, value in prometheus.now('headrace_operator_leader{job="headrace-operator"}')
    ) == [0, 1]


def test_metrics_follow_the_naming_rules_and_the_operators_are_documented(operator, app):
    of_operator = operator.metrics()
    assert_documented(of_operator, of_operator=True)
    for exposition in (of_operator, app.http_get(0, "/metrics")):
        promtool("check", "metrics", input=exposition)


def test_top_finds_the_pods_of_an_app_by_its_name(app):
    screen = app.headrace("top", app.name, "--interval=0.2").stdout
    assert screen.startswith("apps/watched  2 of 2 instances ready")
    assert re.findall(r"^(watched-\d) +running", screen, re.MULTILINE) == ["watched-0", "watched-1"]
    assert "STANDBY LAG" in screen
    assert re.search(r"^step 5 \(count\) +[\d.]+ +[\d.]+ +\d+%", screen, re.MULTILINE)
    assert "left out" not in screen


def test_tail_and_profile_reach_every_pod_with_the_token_in_a_secret(app):
    with ThreadPoolExecutor() as pool:
        tail = pool.submit(app.headrace, "tail", app.name, "--key=ada", "--json", "--count=1", "--for=1m")
        wait_for("a record of that key", lambda: app.feed() or tail.done(), timeout=90)
    assert "ada" in [each.get("key") for each in json.loads(tail.result().stdout)["sightings"]]
    profile = app.headrace("profile", app.name, "--seconds=0.5").stdout
    assert re.match(r"\S+: 2 threads, sampled for [\d.]+ s\n\nTime by step", profile)


def test_query_reads_a_store_from_both_pods_with_the_token_in_a_secret(app):
    users = [f"user-{number}" for number in range(8)]
    app.visit(users)

    def rows():
        found = [
            json.loads(line)
            for line in app.headrace("query", app.name, "visits", "--prefix=user").stdout.splitlines()
        ]
        return len(found) == len(users) and found

    found = wait_for("the visits", rows)
    assert [(row["key"]["key"], row["value"]) for row in found] == [(user, 1) for user in users]
    assert {row["partition"] for row in found} == {0, 1}
    shown = app.kubectl("get", "streamapps,configmaps,statefulsets,pods,events", "--output=json")
    assert app.token not in shown + app.kubectl("logs", "--selector=headrace.dev/app=watched", "--tail=-1")


def stat(cluster, app, title):
    """The query of a panel at the top of the app's dashboard."""
    text = cluster.get("configmap/headrace-dashboards", f"--namespace={NAMESPACE}")["data"][
        "headrace-app.json"
    ]
    query = next(panel for panel in json.loads(text)["panels"] if panel["title"] == title)["targets"][0][
        "expr"
    ]
    return (
        query.replace("$namespace", app.namespace)
        .replace("$app", app.name)
        .replace("$__rate_interval", "10s")
    )


@pytest.fixture(scope="module")
def halved(cluster, broker, namespace, app):
    """Two pods that count behind a repartition, and stop at the word `poison`."""
    halved = CountingApp(cluster, namespace, "halved", broker, 2)
    source, *rest = halved.topology()
    topology = [source, {"peek": "value == 'poison' and not os.path.exists('/tmp/fixed') and 1 / 0"}, *rest]
    halved.start(topology=topology, code="import os, time", parallelism={"instances": 2})
    halved.wait_until_ready()
    yield halved
    halved.delete()


def test_the_dashboard_counts_each_input_record_once(cluster, app, halved):
    with halved.fed(150):
        wait_for("some input", lambda: halved.expected.total() > 300)
    halved.wait_for_exact_counts()
    total = re.sub(r"rate\((.*)\[10s\]\)", r"\1", stat(cluster, halved, "Records in"))
    wait_for("the total", lambda: app.prometheus.now(total) == [({}, halved.expected.total())])
    assert app.prometheus.now('sum(headrace_records_consumed_total{app="halved", role="repartition"}) > 0')


def alerts_of(prometheus, app):
    return {
        each["labels"]["alertname"]
        for each in prometheus.get("alerts")["alerts"]
        if each["labels"].get("app") == app.name
    }


@pytest.mark.long
def test_the_lag_of_a_task_that_is_down_is_known_or_else_shown_as_unknown(cluster, app, halved):
    prometheus, lag = app.prometheus, stat(cluster, halved, "Lag")
    words = ["poison", *["waiting"] * 2399]
    halved.kafka.produce(halved.input, [(b"one key", word.encode()) for word in words])
    halved.expected.update(words)
    halved.wait_for_reason("RecordFailed")
    wait_for("the whole lag", lambda: prometheus.now(lag) == [({}, len(words))])

    container = halved.containers()["halved-0"].removeprefix("containerd://")
    signal = ("ctr", "--namespace=k8s.io", "tasks", "kill")
    cluster.run_on_node(*signal, "--signal=SIGSTOP", container)
    try:
        wait_for("an alert", lambda: "HeadraceLagUnknown" in alerts_of(prometheus, halved))
        assert prometheus.now(lag) == []
    finally:
        cluster.run_on_node(*signal, "--signal=SIGCONT", container)
    for pod in ("halved-0", "halved-1"):
        halved.kubectl("exec", pod, "--", "touch", "/tmp/fixed")
    halved.wait_for_exact_counts()
    wait_for("no lag", lambda: prometheus.now(lag) == [({}, 0)])


@pytest.mark.long
def test_a_refused_spec_and_a_reverted_rollout_raise_alerts_and_scaling_and_rollouts_are_marked(
    cluster, app, halved
):
    prometheus = app.prometheus
    halved.edit(code="import")
    wait_for("an alert", lambda: "HeadraceSpecRefused" in alerts_of(prometheus, halved))
    halved.edit(code="import os, time, absent", parallelism={"threads": 2})
    wait_for("another", lambda: "HeadraceRolloutFailed" in alerts_of(prometheus, halved), timeout=90)
    assert "HeadraceSpecRefused" not in alerts_of(prometheus, halved)

    texts = cluster.get("configmap/headrace-dashboards", f"--namespace={NAMESPACE}")["data"].values()
    for mark in (each for text in texts for each in json.loads(text)["annotations"]["list"]):
        query = mark["expr"].replace("$namespace", halved.namespace).replace("$app", halved.name)
        # Scrapes are a second apart here, and this app is young.
        series = prometheus.labels_since(query.replace("30s", "3s"), app.started_at, time.time() + 1)
        named = set(re.findall(r"\{\{(\w+)\}\}", mark["titleFormat"]))
        assert series and all(named <= labels.keys() for labels in series), mark["name"]
