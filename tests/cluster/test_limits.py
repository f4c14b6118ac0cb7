"""Pods whose limits come from a LimitRange. The kernel enforces that of memory."""

import contextlib
import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from headrace.model.memory import MIB, thread_budget
from tests.cluster.counting import CountingApp
from tests.cluster.installation import create_namespace
from tests.harness.memory_limits import CANNOT_LIMIT
from tests.harness.waiting import wait_for

LIMIT_MIB = 300
GREEDY = """\
import os, pathlib, time

def eat(word):
    if word == "huge" and not os.path.exists("/tmp/fixed"):
        # A kill of process 1 ends the container, as any kill for memory does under version 2 of cgroups.
        pathlib.Path("/proc/%s/oom_score_adj").write_text("1000")
        return len(b"x" * 10**9)
"""


@pytest.fixture(scope="module")
def apps(cluster, broker, operator):
    """In one the kernel kills the thread, and in the other the whole container."""
    if cluster.memory_cgroup is None:
        # A skip would fail CI, and nothing that CI could install gives a machine such a cgroup.
        pytest.xfail(CANNOT_LIMIT)
    namespace = create_namespace(cluster, "limited")
    limits = {"limits": [{"type": "Container", "default": {"memory": f"{LIMIT_MIB}Mi", "cpu": "200m"}}]}
    limit_range = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "limits"}, "spec": limits}
    cluster.kubectl("create", f"--namespace={namespace}", "--filename=-", input=json.dumps(limit_range))
    apps = {name: CountingApp(cluster, namespace, name, broker, 1) for name in ("thread", "container")}
    with contextlib.ExitStack() as cleanup:
        for app, victim in zip(apps.values(), ("self", "1"), strict=True):
            cleanup.callback(app.delete)
            source, *rest = app.topology()
            autoscale = {"instances": {"max": 1}, "threads": {"max": 4}}
            app.start(
                topology=[source, {"peek": "eat(value)"}, *rest],
                code=GREEDY % victim,
                resources={},
                autoscale=autoscale,
            )
        for app in apps.values():
            app.wait_until_ready()
        yield apps


COMPUTING = """\
import time as clock

class time:
    def sleep(seconds):
        until = clock.thread_time() + seconds
        while clock.thread_time() < until:
            pass
"""


def metric(app, name):
    families = text_string_to_metric_families(app.http_get(0, "/metrics"))
    return sum(sample.value for family in families for sample in family.samples if sample.name == name)


def test_the_budget_follows_a_limit_that_the_spec_does_not_name(apps):
    assert metric(apps["thread"], "headrace_memory_budget_bytes") == thread_budget(LIMIT_MIB * MIB, 1)


@pytest.fixture(scope="module")
def poisoned(apps):
    words = ["small", "tiny", "huge", "small"]
    for app in apps.values():
        app.kafka.produce(app.input, [(None, word.encode()) for word in words])
        app.expected.update(words)
    return apps


def wait_for_the_record(app):
    def named():
        ready = app.condition("Ready")
        assert (
            ready["reason"] == "OutOfMemory" and f"{app.input}, partition 0, offset 2" in ready["message"]
        ), ready
        return ready["message"]

    return wait_for("the record to be named", named, timeout=120)


def test_a_thread_that_is_killed_for_memory_says_so_and_names_the_record(poisoned):
    app = poisoned["thread"]
    assert f"the container's {LIMIT_MIB}Mi ran out" in wait_for_the_record(app)
    assert metric(app, "headrace_out_of_memory_kills_total") >= 2
    app.kubectl("exec", "thread-0", "--", "touch", "/tmp/fixed")
    app.wait_for_exact_counts()


@pytest.mark.long
def test_an_app_that_computes_grows_by_pods_once_it_has_the_threads_that_its_cpu_limit_allows(poisoned):
    """The container of the next test needs this time for its restarts."""
    other = poisoned["container"]
    app = CountingApp(other.cluster, other.namespace, "computing", other.kafka, 2)
    app.start(10, code=COMPUTING, resources={"limits": {"memory": "2Gi"}}, autoscale={"targetLag": "10s"})
    try:
        app.wait_until_ready()
        with app.fed(160):
            decision = app.wait_for_decision("ScaledUp")
        assert (decision["instances"], decision["threads"]) == (2, 1)
        app.wait_for_exact_counts()
    finally:
        app.delete()


@pytest.mark.long
def test_a_container_that_is_killed_for_memory_says_so_and_names_the_record(poisoned, operator):
    app = poisoned["container"]
    assert f"was OOMKilled, since its {LIMIT_MIB}Mi ran out" in wait_for_the_record(app)
    assert app.events("OOMKilled")
    assert operator.count("out_of_memory_kills_total", app=app.name) >= 1
    # The container is down between its tries, and its volumes are not.
    uid = app.get("pod/container-0")["metadata"]["uid"]
    app.cluster.run_on_node("touch", f"/var/lib/kubelet/pods/{uid}/volumes/kubernetes.io~empty-dir/tmp/fixed")
    app.wait_for_exact_counts(timeout=150)
    app.wait_until_ready()
