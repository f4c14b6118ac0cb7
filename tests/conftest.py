"""Tiers: their order, and what happens to one that the machine cannot run."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from headrace._embedded.topics import EmbeddedLog
from headrace._serdes.stored.envelope import open_envelope
from tests.harness.cluster import Cluster
from tests.harness.kafka import KafkaCluster
from tests.harness.tools import why_cluster_cannot_run

_TESTS = Path(__file__).parent
_SLOW_TIERS = ("kafka", "differential", "parity", "install", "browser")
_TIERS_ON_ONE_WORKER = ("parity", "browser")


@pytest.fixture(scope="session")
def cluster() -> Iterator[Cluster]:
    """One cluster for the whole tier: give each test its own namespace."""
    with Cluster() as cluster:
        yield cluster


def _tier(item: pytest.Item) -> str:
    return item.path.relative_to(_TESTS).parts[0]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    def position(item: pytest.Item) -> tuple[bool, bool, bool]:
        tier = _tier(item)
        # Slow tiers start first. Tests that start a cluster of their own run before the shared one is up.
        return tier == "cluster", tier not in _SLOW_TIERS, "cluster" in item.fixturenames

    items.sort(key=position)
    for item in items:
        # Tests that share a server or a peer's results go to one worker.
        tier = _tier(item)
        item.add_marker(pytest.mark.xdist_group(tier if tier in _TIERS_ON_ONE_WORKER else item.path.stem))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if _tier(item) == "cluster" and (reason := why_cluster_cannot_run()):
        pytest.skip(reason)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item):
    report = yield
    if report.failed and report.when != "teardown":
        for name, fixture in item.funcargs.items():
            if isinstance(fixture, Cluster | KafkaCluster):
                report.sections.append((f"State of {name}", fixture.diagnostics()))
    return _fail_if_skipped_in_ci(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))


def _fail_if_skipped_in_ci(report: pytest.TestReport | pytest.CollectReport):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        _, _, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"With CI=true nothing may be skipped. {reason}"
    return report


@pytest.fixture
def crossing(monkeypatch):
    """What goes through repartition topics."""
    found, append = [], EmbeddedLog.append

    def spy(log, outgoing):
        if outgoing[0].endswith("-repartition"):
            found.append(open_envelope(outgoing[2])[1])
        return append(log, outgoing)

    monkeypatch.setattr(EmbeddedLog, "append", spy)
    return found
