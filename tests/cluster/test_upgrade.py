"""`helm upgrade` from the released chart and operator, on a cluster of its own that has only IPv6.

The tests are one story, and run in order.
"""

import json
import re
import secrets

import pytest

from tests.cluster.installation import QUICK_ROLLOUTS, Operator, create_namespace
from tests.cluster.word_count import BOOK, INPUT, OUTPUT, PARTITIONS, WordCount
from tests.harness.addresses import IPV6
from tests.harness.cluster import Cluster
from tests.harness.image import released_image
from tests.harness.processes import CommandFailed
from tests.harness.released import released_tree
from tests.harness.waiting import wait_for
from tests.samples import ROOT


@pytest.fixture(scope="module")
def own_cluster():
    with Cluster(IPV6) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def installed(own_cluster):
    """The released runtime cannot listen on IPv6, so only the operator is the released one."""
    operator = Operator(own_cluster)
    repository, tag = own_cluster.import_image(released_image()).split(":")
    values = (f"image.repository={repository}", f"image.tag={tag}", f"appImage={operator.image}")
    operator.install(*values, chart=released_tree() / "charts/headrace")
    return operator


@pytest.fixture(scope="module")
def app(own_cluster, installed):
    kafka = own_cluster.start_kafka()
    for topic in (INPUT, OUTPUT):
        kafka.create_topic(topic, PARTITIONS)
    app = WordCount(own_cluster, create_namespace(own_cluster, "books"), kafka)
    own_cluster.name_kafka(kafka, app.namespace)
    return app


def test_the_manifest_in_the_readme_runs_unchanged_on_ipv6(app):
    manifest = re.search(r"```yaml\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    app.kubectl("apply", "--filename=-", input=manifest)
    app.wait_until_ready()
    assert all(":" in pod["status"]["podIP"] for pod in app.children("pods"))
    app.feed(BOOK[:1000])
    app.wait_for_exact_counts()


def test_an_upgrade_brings_the_new_crd_and_restarts_no_pod(app, installed):
    before, revision = app.containers(), app.status()["revision"]
    with pytest.raises(CommandFailed, match="unknown field"):
        app.kubectl(
            "apply", "--filename=-", input=json.dumps({**app.get(app.resource), "spec": {"rollout": {}}})
        )
    app.feed(BOOK[1000:2000])
    installed.install(defaults=QUICK_ROLLOUTS)
    wait_for("the new operator's status", lambda: app.status()["phase"] == "Healthy")
    assert [(each["revision"], each["state"]) for each in app.rollouts()] == [(revision, "Complete")]
    assert app.containers() == before
    app.wait_for_exact_counts()


def test_values_that_the_operator_would_refuse_fail_the_upgrade_and_leave_it_running(installed):
    before = {pod["metadata"]["uid"] for pod in installed.pods()}
    with pytest.raises(CommandFailed, match="prepare"):
        installed.install(defaults={"rollout": {"sook": "1s"}})
    assert "soak" in installed.kubectl("logs", "job/headrace-operator-prepare")
    assert {pod["metadata"]["uid"] for pod in installed.pods()} == before


def test_a_bad_edit_goes_back_to_the_revision_that_the_released_operator_made(app):
    good, topology = app.status()["revision"], app.get(app.resource)["spec"]["topology"]
    app.edit(topology=[topology[0], {"mapValues": "value.lwoer()"}, *topology[1:]], rollout={"soak": "10m"})
    wait_for("the canary to soak", lambda: "soakingSince" in app.rollouts()[-1])
    app.feed(BOOK[2000:3000])
    assert f"gone back to {good}" in app.wait_for_reason("RolloutReverted")
    app.wait_for_exact_counts()


@pytest.mark.long
def test_pods_answer_queries_for_each_other_over_ipv6(app):
    app.kubectl("create", "secret", "generic", "queries", f"--from-literal=token={secrets.token_hex(16)}")
    topology = app.get(app.resource)["spec"]["topology"]
    app.edit(
        suspend=True,
        topology=[topology[0], *topology[2:]],
        queries={"token": {"secret": "queries"}},
        rollout=None,
    )
    app.wait_for_reason("Suspended")
    app.edit(suspend=False)
    app.wait_until_ready()
    rows = map(json.loads, app.headrace("query", app.name, "word-counts", "--prefix=li").stdout.splitlines())
    assert {row["key"]: row["value"] for row in rows} == {
        word: count for word, count in app.expected.items() if word.startswith("li")
    }
