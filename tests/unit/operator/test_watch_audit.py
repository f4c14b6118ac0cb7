import pytest

from headrace_operator.kinds import APP_LABEL, POD, AppKey
from headrace_operator.watch_audit import STALL_SECONDS, WatchAudit

CHANGE = (POD, AppKey("shop", "app"))


def pod(version):
    metadata = {"namespace": "shop", "name": "app-0", "uid": "pod-uid", "labels": {APP_LABEL: "app"}}
    return {"metadata": {**metadata, "resourceVersion": str(version)}}


@pytest.fixture
def changes():
    return []


@pytest.fixture
def audit(changes):
    audit = WatchAudit(lambda kind, key: changes.append((kind, key)))
    audit.hear(POD, pod(1), deleted=False, now=0)
    assert changes.pop() == CHANGE
    return audit


def test_a_quiet_watch_is_healthy(audit, changes):
    for now in (1, 10 * STALL_SECONDS):
        audit.compare(POD, [pod(1)], now)
    assert (changes, audit.unhealthy) == ([], None)


def test_a_watch_that_stays_behind_is_covered_for_and_then_fails_the_probe(audit, changes):
    audit.compare(POD, [pod(2)], 1)
    assert (changes, audit.unhealthy) == ([CHANGE], None)
    audit.compare(POD, [pod(3)], 1 + STALL_SECONDS)
    assert audit.unhealthy == "the watch of pods has stalled"


def test_a_busy_watch_that_is_always_one_change_behind_is_healthy(audit):
    for version in range(2, 6):
        audit.compare(POD, [pod(version)], version * STALL_SECONDS)
        audit.hear(POD, pod(version), deleted=False, now=version * STALL_SECONDS + 1)
    assert audit.unhealthy is None


def test_a_missed_deletion_is_reconciled_once(audit, changes):
    for now in (1, 2 * STALL_SECONDS):
        audit.compare(POD, [], now)
    assert (changes, audit.unhealthy) == ([CHANGE], None)


def test_an_object_newer_than_the_list_is_not_taken_for_deleted(audit, changes):
    audit.compare(POD, [], -1)
    audit.compare(POD, [pod(1)], 1)
    assert changes == []
