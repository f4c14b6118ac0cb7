"""An app that its partitions hold back is given more, by the edit that its status names."""

import re

import pytest

from tests.cluster.counting import CountingApp
from tests.harness.waiting import wait_for

WAIT_MS = 10


def topology(app, partitions):
    source, wait, _, *count = app.topology(WAIT_MS)
    spread = {"name": "spread", "repartition": {"partitions": partitions}}
    return [source, {"selectKey": "value"}, spread, wait, {"groupBy": "key"}, *count]


@pytest.fixture
def app(cluster, broker, namespace):
    app = CountingApp(cluster, namespace, "resized", broker, 1)
    autoscale = {"targetLag": "10s", "instances": {"max": 1}, "threads": {"max": 4}}
    app.start(topology=topology(app, 1), autoscale=autoscale)
    app.wait_until_ready()
    yield app
    app.delete()


@pytest.mark.long
def test_the_named_edit_moves_the_store_and_lets_the_app_grow(app):
    def named_count():
        limit = app.condition("ScalingLimited")
        assert limit["reason"] == "PartitionLimit", limit
        return int(
            re.search(r"Set `partitions: (\d+)` in step 3 \(repartition spread\)", limit["message"])[1]
        )

    # A thread takes fewer than 100 a second.
    with app.fed(120):
        partitions = wait_for("the limit", named_count, 120)
        app.edit(topology=topology(app, partitions))
        app.rate = 20
        wait_for("the move to begin", lambda: app.status().get("resize"), 180)
        wait_for("the move to end", lambda: "resize" not in app.status(), 300)
        app.rate = 120
        assert app.wait_for_decision("ScaledUp", 180)["threads"] > 1
    app.wait_for_exact_counts(180)

    app.wait_until_ready()
    assert app.status()["tasks"] == 1 + partitions
    assert [each["state"] for each in app.rollouts()] == ["Complete", "Complete"]
