"""`make bench-fleet`: one operator and many StreamApps, on the real API server. No node fits their pods."""

import argparse
import json
import re
import time

from tests.cluster.apps import manifest
from tests.cluster.installation import Operator, create_namespace
from tests.harness.cluster import Cluster
from tests.harness.waiting import wait_for
from tests.samples import ROOT

_QUIET_SECONDS = 60
_COUNT = [
    {"stream": {"topic": "in"}},
    {"groupBy": "value.user"},
    {"count": {"store": "visits"}},
    {"to": {"topic": "out"}},
]


def measure(cluster: Cluster, operator: Operator, apps: int) -> dict[str, float]:
    namespace = f"--namespace={create_namespace(cluster, 'fleet')}"
    nowhere = {"spec": {"nodeSelector": {"fleet": "absent"}}}
    items = [manifest(f"app-{n}", topology=_COUNT, autoscale={}, podTemplate=nowhere) for n in range(apps)]

    def wait_until_each_is_reconciled() -> None:
        def each_has_its_gauge() -> bool:
            # Parsing so many series would take a good part of the CPU that is being measured.
            return operator.metrics(leader).count("\nheadrace_operator_wanted_instances{") == apps

        # An app's gauge appears once its children and its status are written.
        leader = operator.leader()
        wait_for("every app", each_has_its_gauge, 600, longest_pause=2)

    def each_has_its_pod() -> bool:
        return cluster.kubectl("get", "streamapps", namespace).stdout.count("Unschedulable") == apps

    started = time.monotonic()
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    cluster.kubectl("create", namespace, "--validate=false", "--filename=-", input=listed)
    wait_until_each_is_reconciled()
    figures = {"apps": apps, "reconcile_all_s": time.monotonic() - started}
    wait_for("every pod to show in its app's status", each_has_its_pod, 600, longest_pause=3)
    figures["pods_in_status_s"] = time.monotonic() - started
    wait_for("the queue to empty", lambda: operator.count("queue_depth") == 0)

    writes, reconciles = operator.writes(), operator.count("reconciles_total")
    time.sleep(_QUIET_SECONDS)
    figures["writes_when_quiet"] = operator.writes() - writes
    figures["reconciles_when_quiet"] = operator.count("reconciles_total") - reconciles
    peaks = "for p in 1 $(cat /proc/1/task/*/children); do grep VmHWM /proc/$p/status; done"
    listed = operator.kubectl("exec", operator.leader()["metadata"]["name"], "--", "sh", "-c", peaks)
    own, checker = (int(kib) * 1024 / 1e6 for kib in re.findall(r"VmHWM:\s+(\d+)", listed))
    figures |= {"peak_memory_mb": own, "checker_peak_memory_mb": checker}

    with operator.stopped():
        started = time.monotonic()
    wait_until_each_is_reconciled()
    figures["restart_s"] = time.monotonic() - started
    figures["writes_after_restart"] = operator.writes()
    return {name: round(value) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--apps", type=int, default=500)
    apps = parser.parse_args().apps
    with Cluster() as cluster:
        operator = Operator(cluster)
        operator.install()
        text = json.dumps(measure(cluster, operator, apps), indent=2) + "\n"
    (ROOT / "build").mkdir(exist_ok=True)
    (ROOT / "build/fleet.json").write_text(text)
    print(text)


if __name__ == "__main__":
    main()
