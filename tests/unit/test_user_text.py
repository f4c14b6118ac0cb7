"""Text from records and topologies stays text wherever it is written."""

import json
import logging

import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

import headrace
from headrace._cli.explain import as_mermaid
from headrace._compile.plan.plan import Plan
from headrace._compile.plan.settings import Settings
from headrace._instance.logs import configure_logging
from headrace._instance.metrics import InstanceCollector
from headrace._instance.supervisor import Snapshot
from headrace.model.report import InstanceReport

TEXT = 'é"]\\ \x1b[2J\x9b\u202e<b>\r\n12:00:00 ERROR forged'


@pytest.fixture
def logged(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])

    def log(log_format):
        configure_logging(log_format, thread=1)
        logging.getLogger("test").error("saw %s", TEXT, exc_info=ValueError(TEXT))
        return capsys.readouterr().err.splitlines()

    return log


def test_a_text_log_has_one_unindented_line_and_no_controls(logged):
    first, *traceback = logged("text")
    assert first.endswith(
        f"ERROR thread 1: saw {TEXT[:4]} \\x1b[2J\\x9b\\u202e<b>\\r\\n12:00:00 ERROR forged"
    )
    assert traceback and all(line.startswith("    ") and line.isprintable() for line in traceback)


def test_a_json_log_is_one_object(logged):
    (line,) = logged("json")
    assert line.isascii() and line.isprintable()
    assert json.loads(line).items() >= {"message": f"saw {TEXT}", "level": "error", "thread": 1}.items()


def test_a_steps_name_cannot_end_its_mermaid_label():
    topology = headrace.Topology().add_source("source", "in").add_sink(TEXT, "out", "source")
    (line,) = (line for line in as_mermaid(Plan(topology, Settings("app"))) if "forged" in line)
    label = line.removeprefix('    n1["').removesuffix('"]')
    assert label.isprintable() and not set(label) & set('"[]<>\\')


def test_a_steps_name_is_one_label_value():
    report = InstanceReport(name="a", ready=True, wanted_threads=0, threads=[])
    registry = CollectorRegistry()
    registry.register(InstanceCollector(lambda: Snapshot(report, totals=[[("errors", TEXT, 2)]])))
    families = text_string_to_metric_families(generate_latest(registry).decode())
    samples = [sample for family in families for sample in family.samples if "forged" in str(sample)]
    assert [(sample.labels, sample.value) for sample in samples] == [({"step": TEXT}, 2)]
