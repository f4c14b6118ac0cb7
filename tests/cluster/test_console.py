"""`headrace ui` in Chromium, and `tail` and `profile`, on examples/checkout in the cluster."""

import contextlib
import os
import re
import secrets
import sys

import pytest
import yaml
from playwright.sync_api import expect

from examples.checkout.feed import HOT_SHOP, PARTITIONS, TOPIC
from tests.browser.checkout import CHECKOUT
from tests.browser.console import Console
from tests.cluster.apps import COPY, App
from tests.cluster.installation import create_namespace
from tests.harness.browser import chromium, open_page
from tests.harness.image import PROJECT
from tests.harness.processes import Server
from tests.harness.waiting import wait_for


@pytest.fixture(scope="module")
def app(cluster, broker, operator, tmp_path_factory):
    app = App(cluster, create_namespace(cluster, "console"), "checkout")
    token = secrets.token_hex(16)
    app.kubectl("create", "secret", "generic", "checkout-queries", f"--from-literal=token={token}")
    broker.create_topic(TOPIC, PARTITIONS)
    spec = yaml.safe_load((CHECKOUT / "streamapp.yaml").read_text())["spec"]
    with contextlib.ExitStack() as stack:
        stack.callback(cluster.kubectl, "delete", "namespace", app.namespace, "--wait=false")
        stack.callback(app.delete)
        app.apply(**spec | {"kafka": {"bootstrapServers": broker.bootstrap_servers}})
        # It is refused, so it costs no pod.
        App(cluster, app.namespace, "typo").apply(topology=[COPY[0], {"filter": "value >"}, COPY[1]])
        app.wait_until_ready()
        command = [sys.executable, CHECKOUT / "feed.py", broker.bootstrap_servers, "20"]
        with cluster.network():
            stack.callback(Server(command, tmp_path_factory.mktemp("feeder") / "log").kill)
        yield app


@pytest.fixture
def documented_rights(app, tmp_path, monkeypatch):
    """kubectl has only the Role in the manual, which allows no write."""
    role = re.search(r"```yaml\n(.*?)```", (PROJECT / "docs/console.md").read_text(), re.DOTALL)[1]
    app.kubectl("apply", "--filename=-", input=role)
    app.kubectl("create", "rolebinding", "viewer", "--role=headrace-console", "--user=viewer")
    (kubectl := tmp_path / "kubectl").write_text(
        f'#!/bin/sh\nexec {app.cluster.kubectl_script} --as=viewer "$@"\n'
    )
    kubectl.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")


@pytest.mark.usefixtures("documented_rights")
def test_the_console_leads_from_the_fleet_to_the_slow_step_the_hot_key_and_a_record(app, tmp_path):
    wait_for("a rate in the status", lambda: app.status()["rate"] > 0, timeout=120)
    with (
        app.cluster.network(),
        contextlib.closing(Console([f"--namespace={app.namespace}"], tmp_path / "log")) as console,
        chromium() as browser,
        open_page(browser, console.address) as page,
    ):
        rows = page.get_by_role("row").filter(has=page.get_by_role("link"))
        expect(rows).to_have_text([re.compile("typo.*failed", re.I), re.compile(r"checkout.*\d/s")])
        page.get_by_role("link", name="console/checkout").click()

        findings = page.get_by_label("Findings")
        expect(findings).to_contain_text(re.compile("(slowest step|bottleneck) is score-fraud"))
        expect(page.get_by_role("main")).to_contain_text(f"Rollout of revision {app.status()['revision']}")
        findings.get_by_role("link", name=f'"{HOT_SHOP}"').filter(has_text="shop-totals").click()
        expect(page.get_by_label("Hot keys")).to_contain_text(HOT_SHOP)
        expect(page.get_by_label("Records", exact=True)).to_contain_text(re.compile(rf"{TOPIC}\[\d\]@\d+"))
        expect(page.get_by_label("Store", exact=True)).to_contain_text(re.compile(f'"{HOT_SHOP}".*"orders"'))

        page.get_by_role("link", name="Placement").click()
        expect(page.get_by_role("main")).to_contain_text(re.compile("checkout-0.*checkout-1"))
        expect(page.get_by_role("status").first).to_have_text("Live")


def test_tail_and_profile_find_an_apps_pods_by_its_name(app):
    tailed = app.headrace("tail", app.name, "--step=price", f"--key={HOT_SHOP}", "--count=3", "--for=60s")
    assert HOT_SHOP in tailed.stdout and '"euros"' in tailed.stdout
    profile = app.headrace("profile", app.name, "--seconds=3").stdout
    assert "score-fraud" in profile and "fraud_risk" in profile
