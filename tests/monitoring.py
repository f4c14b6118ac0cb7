"""What the chart and docs/monitoring.md say about metrics, for the tiers that hold them to it."""

import json
import re

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.processes import run
from tests.harness.tools import helm_program, promtool_program
from tests.samples import ROOT

PAGE = ROOT / "docs/monitoring.md"
EVERYTHING = ("monitoring.podMonitor.enabled=true", "monitoring.alerts.enabled=true")
_METRIC_ROW = re.compile(r"^\| `(headrace_\w+)` \| (\w+) \|([^|]*)\|", re.MULTILINE)

EVERY_METRIC_STEPS = """
    - stream: {topic: $input}
    - dropDuplicates: {by: value.id, store: seen, within: 1h}
    - groupBy: value.user
    - window: {type: tumbling, size: 1m, grace: 0s}
    - count: {store: visits}
    - to: {topic: $output}
"""


def eventful_records(first_id, now):
    """For those steps: ten good records, a duplicate, a late one, one with no user, and a corrupt one."""
    good = [({"id": first_id + number, "user": "ada"}, now) for number in range(10)]
    late = ({"id": first_id + 10, "user": "ada"}, now - 600_000)
    values = [*good, good[0], late, ({"id": first_id + 11}, now)]
    return [*((b"k", json.dumps(value).encode(), time) for value, time in values), (b"k", b"{", now)]


def rendered(kind, *values):
    """The chart's objects of one kind."""
    settings = (f"--set={value}" for value in ("image.repository=headrace", *values))
    chart = ROOT / "charts/headrace"
    text = run(helm_program(), "template", "headrace", chart, "--namespace=headrace-system", *settings).stdout
    return [each for each in yaml.safe_load_all(text) if each and each["kind"] == kind]


def write_rules(path):
    (rule,) = rendered("PrometheusRule", *EVERYTHING)
    path.write_text(yaml.safe_dump(rule["spec"]))
    return rule["spec"]["groups"][0]["rules"]


def promtool(*arguments, input=None):
    return run(promtool_program(), *arguments, input=input)


def documented_metrics(of_operator):
    """By name, the type and the labels."""
    return {
        name: (kind, set(re.findall(r"`(\w+)`", labels)))
        for name, kind, labels in _METRIC_ROW.findall(PAGE.read_text(encoding="utf-8"))
        if name.startswith("headrace_operator_") == of_operator
    }


def assert_documented(exposition, of_operator):
    """The page has exactly these metrics, with their types, and the labels of those that have samples."""
    documented, exposed = documented_metrics(of_operator), {}
    for family in text_string_to_metric_families(exposition):
        name = family.name + "_total" * (family.type == "counter")
        if name.startswith("headrace_") and not name.endswith("_created"):
            labels = {label for sample in family.samples for label in sample.labels} - {"le"}
            exposed[name] = (family.type, labels if family.samples else documented.get(name, (0, 0))[1])
    assert exposed == documented
