"""A real Prometheus that finds its targets in the test cluster, as the chart's PodMonitors describe them.

The Prometheus Operator does not run here, so `scrape_config` does its translation.
"""

import json
import urllib.parse

import yaml
from pydantic.alias_generators import to_snake

from tests.harness.addresses import IPV4
from tests.harness.processes import Server
from tests.harness.tools import prometheus_program
from tests.monitoring import EVERYTHING, rendered, write_rules

# In the cluster's own network.
_ADDRESS = f"{IPV4.node}:9090"


def scrape_config(monitor, kubeconfig):
    spec, (endpoint,) = monitor["spec"], monitor["spec"]["podMetricsEndpoints"]
    selector, namespaces = spec["selector"], spec.get("namespaceSelector", {})
    assert all(each["operator"] == "Exists" for each in selector.get("matchExpressions", ()))
    labels = [f"{name}={value}" for name, value in selector.get("matchLabels", {}).items()]
    labels += [each["key"] for each in selector.get("matchExpressions", ())]
    names = [] if namespaces.get("any") else namespaces.get("matchNames", [monitor["metadata"]["namespace"]])
    discovery = {
        "role": "pod",
        "kubeconfig_file": str(kubeconfig),
        "namespaces": {"names": names},
        "selectors": [{"role": "pod", "label": ",".join(labels)}],
    }
    port = "__meta_kubernetes_pod_container_port_name"
    return {
        "job_name": monitor["metadata"]["name"],
        "honor_labels": endpoint.get("honorLabels", False),
        "kubernetes_sd_configs": [discovery],
        "relabel_configs": [
            {"action": "keep", "source_labels": [port], "regex": endpoint["port"]},
            {"source_labels": ["__meta_kubernetes_namespace"], "target_label": "namespace"},
            {"source_labels": ["__meta_kubernetes_pod_name"], "target_label": "pod"},
            *({to_snake(name): value for name, value in rule.items()} for rule in endpoint["relabelings"]),
        ],
    }


class Prometheus:
    """It scrapes, and evaluates the chart's alerts, every second."""

    def __init__(self, cluster, directory):
        self._cluster = cluster
        self.rules = write_rules(directory / "rules.yaml")
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [
                scrape_config(monitor, cluster.kubeconfig) for monitor in rendered("PodMonitor", *EVERYTHING)
            ],
        }
        (directory / "prometheus.yml").write_text(yaml.safe_dump(config))
        command = [prometheus_program(), f"--web.listen-address={_ADDRESS}"]
        with cluster.network():
            self._server = Server(command, directory / "log", {"NO_PROXY": "*", "no_proxy": "*"}, directory)

    def close(self):
        self._server.kill()

    def get(self, path, **parameters):
        self._server.ensure_running()
        url = f"http://{_ADDRESS}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        return json.loads(self._cluster.http_get(url))["data"]

    def now(self, query):
        """Each series' labels and value. NaN is no data."""
        found = self.get("query", query=query)["result"]
        return [(each["metric"], float(each["value"][1])) for each in found if each["value"][1] != "NaN"]

    def labels_since(self, query, start, end):
        found = self.get("query_range", query=query, start=start, end=end, step=1)["result"]
        return [each["metric"] for each in found if any(value != "NaN" for _, value in each["values"])]
