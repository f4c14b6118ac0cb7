"""An app that installs its packages in a restricted namespace, and is then mended by its name.

The tests are one story, and run in order.
"""

import contextlib
import json

import pytest

from tests.cluster.test_features import SmallApp
from tests.harness.package_index import package_index
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.long

PASSWORD = "s3cret/of the index"
CODE = """\
import os
import moon, tide

def versions(value):
    if value == "bad" and not os.path.exists("/tmp/mended"):
        raise ValueError("the tide is out")
    return f"{value} {tide.VERSION} {moon.VERSION}"
"""


@pytest.fixture(scope="module")
def index(cluster):
    with contextlib.ExitStack() as cleanup:
        with cluster.network():
            index = cleanup.enter_context(package_index(f"app:{PASSWORD}", cluster.addresses.node))
        yield index


@pytest.fixture(scope="module")
def app(cluster, broker, namespace, index):
    app = SmallApp(cluster, namespace, "tides", broker)
    app.create_topics()
    broker.create_topic("tides-dead", 1)
    app.kubectl("create", "secret", "generic", "index", f"--from-literal=password={PASSWORD}")
    app.start(
        {"mapValues": "versions(value)"},
        code=CODE,
        requirements=["tide>=1"],
        packageIndex={"url": index.url, "username": "app", "password": {"secret": "index"}},
    )
    yield app
    app.delete()


def outputs(app):
    return [json.loads(each.value()) for each in app.broker.read("tides-out")]


def test_a_missing_package_is_a_condition_until_it_is_published(app, index):
    assert "No matching distribution found for tide>=1" in app.wait_for_reason("RequirementsFailed")
    containers = app.containers()
    index.publish("moon", "1.0")
    index.publish("tide", "1.0", "moon")
    app.wait_until_ready()
    assert (app.answer_to("first"), app.containers()) == ("first 1.0 1.0", containers)
    [event] = app.events("RequirementsPinned")
    assert '["moon==1.0", "tide==1.0"]' in event["message"]
    objects = app.kubectl("get", "streamapps,configmaps,events,statefulsets,pods", "--output=json")
    assert "s3cret" not in objects + app.kubectl("logs", "tides-0")


def test_a_later_pod_of_the_revision_gets_the_same_versions(app, index):
    index.publish("moon", "2.0")
    index.publish("tide", "2.0", "moon")
    before = app.containers()
    app.kubectl("delete", "pod/tides-0")
    wait_for("another pod", lambda: app.containers()["tides-0"] not in (None, before["tides-0"]))
    wait_for("the pod that stood in to go", lambda: [*app.containers()] == ["tides-0"], timeout=120)
    app.wait_for_reason("Running")
    assert app.answer_to("second") == "second 1.0 1.0"
    assert app.events("Repaired") == []


def test_skip_by_name_gets_a_stopped_app_past_its_record(app):
    app.broker.produce("tides-in", [(b"key", b'"bad"'), (b"key", b'"third"')])
    assert "topic tides-in, partition 0, offset 2" in app.wait_for_reason("RecordFailed")
    containers = app.containers()
    app.headrace("skip", "tides", "--topic=tides-in", "--partition=0", "--offset=2", "--reason=a test order")
    wait_for("the next record", lambda: outputs(app)[2:] == ["third 1.0 1.0"])
    app.wait_until_ready()
    assert app.containers() == containers
    assert "a test order" in app.headrace("dead-letters", "list", "tides").stdout


def test_a_new_revision_finds_new_versions(app):
    app.edit(onError={"deadLetterTopic": "tides-dead"})
    app.wait_for_reason("Running", timeout=180)
    assert app.answer_to("fourth") == "fourth 2.0 2.0"


def test_dead_letters_are_listed_and_replayed_once_by_name(app):
    app.broker.produce("tides-in", [(b"key", b'"bad"')])
    wait_for("a dead letter", lambda: app.broker.read("tides-dead"))
    listed = app.headrace("dead-letters", "list", "tides").stdout
    assert "step 2" in listed and "the tide is out" in listed

    app.kubectl("exec", "tides-0", "--", "touch", "/tmp/mended")
    for _ in range(2):
        app.headrace("dead-letters", "replay", "tides")
    wait_for("the replayed record", lambda: "bad 2.0 2.0" in outputs(app))
    assert app.answer_to("last") == "last 2.0 2.0"
    assert outputs(app)[3:] == ["fourth 2.0 2.0", "bad 2.0 2.0", "last 2.0 2.0"]
