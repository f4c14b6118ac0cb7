"""A new user's app, from `headrace init` to its output, beside manifests that are meant to do harm."""

import json

from tests.cluster.apps import App, manifest
from tests.harness.image import Image, headrace_image
from tests.harness.processes import run
from tests.harness.waiting import wait_for
from tests.samples import HEADRACE, LARGE_WHEN_COMPILED

DEEP_EXPRESSION = "[" * 5000 + "]" * 5000


def test_the_starter_app_runs_beside_hostile_manifests(cluster, broker, namespace, operator, tmp_path):
    base, name = headrace_image(), "localhost/starter:dev"
    options = ("--bootstrap-servers", broker.bootstrap_servers, "--image", name, "--base-image", base.name)
    run(HEADRACE, "init", tmp_path / "starter", *options)
    cluster.import_image(
        Image(name, (tmp_path / "starter/Dockerfile").read_text(), tmp_path / "starter", base)
    )
    broker.create_topic("starter-orders", 1)
    restarts = operator.leader()["status"]["containerStatuses"][0]["restartCount"]

    starter, large, deep = apps = [App(cluster, namespace, each) for each in ("starter", "large", "deep")]
    try:
        large.apply(code=LARGE_WHEN_COMPILED)
        deep_app = json.dumps(manifest("deep", topology=[{"stream": {"topic": "in"}}, {"filter": "DEEP"}]))
        deep.kubectl("create", "--filename=-", input=deep_app.replace('"DEEP"', DEEP_EXPRESSION))
        starter.kubectl("apply", f"--filename={tmp_path / 'starter/streamapp.yaml'}")
        starter.wait_until_ready()

        orders = [{"customer": "c1", "amount": amount, "status": "paid"} for amount in (30, 12)]
        broker.produce("starter-orders", [(None, json.dumps(order).encode()) for order in orders])
        total = {"orders": 2, "spent": 42}
        wait_for("the total", lambda: json.loads(broker.read("starter-spending")[-1].value()) == total)

        for logs in (
            starter.kubectl("logs", "starter-0"),
            operator.kubectl("logs", operator.leader()["metadata"]["name"]),
        ):
            assert logs and all(json.loads(line)["message"] for line in logs.splitlines())
        assert "spec.code" in large.wait_for_reason("InvalidTopology")
        assert "levels deep" in wait_for("an Event", lambda: deep.events("InvalidSpec"))[0]["message"]
        assert operator.leader()["status"]["containerStatuses"][0]["restartCount"] == restarts
    finally:
        for app in apps:
            app.delete()
