"""What signals, crashes, failures and loads mean, on a clock that the test gives."""

import pytest

from headrace._instance.container import Container
from headrace._instance.crashes import Crashes
from headrace._instance.shutdown import Shutdown
from headrace._instance.surroundings import Surroundings
from headrace._kafka.ownership.events import Intent, Rebalanced, Tick
from headrace._kafka.ownership.machine import Ownership
from headrace._kafka.ownership.records import Profile
from headrace._kafka.tasks.load_meter import LoadMeter, Usage
from headrace._kafka.tasks.parking import Parking
from headrace.model.report import Problem

PROBLEM = Problem("RecordFailed", "it is broken")


def test_sigterm_keeps_the_place_unless_there_is_time_to_hand_over():
    plain, evicted = Shutdown(None), Shutdown(60)
    for each in (plain, evicted):
        assert each.intent(0) is Intent.WORK
        each.terminate(100)
    assert plain.intent(1000) is Intent.STOP
    assert [evicted.intent(at) for at in (102, 104, 160)] == [Intent.AWAIT_HEIR, Intent.RETIRE, Intent.QUIT]
    evicted.expect_successor(155)
    assert [evicted.intent(at) for at in (159, 160)] == [Intent.AWAIT_HEIR, Intent.QUIT]


def test_a_second_interrupt_does_not_wait_for_the_hand_over():
    shutdown = Shutdown(None)
    shutdown.interrupt()
    assert shutdown.intent(10**6) is Intent.RETIRE
    shutdown.interrupt()
    assert shutdown.intent(10**6) is Intent.QUIT


def test_a_crash_on_a_record_holds_back_its_task_and_any_other_the_thread():
    crashes, waits = Crashes(), []
    for _ in range(3):
        crashes.note(PROBLEM, ("orders", 2), now=10)
        waits.append((crashes.start_at - 10, crashes.suspects["orders", 2].retry_at - 10))
    assert waits == [(0, 0), (0, 0.5), (0, 1.5)] and not crashes.is_resting(10)
    for _ in range(3):
        crashes.note(PROBLEM, None, now=10)
    assert crashes.start_at == 11.5 and crashes.is_resting(41) and not crashes.is_resting(42)
    crashes.note_health(has_tasks=False, now=50)
    assert crashes.problem == PROBLEM
    crashes.note_health(has_tasks=True, now=50)
    assert crashes.problem is None and not crashes.suspects


def test_a_slot_is_given_up_after_three_failures_but_never_for_an_outage():
    parking = Parking()
    for _ in range(3):
        assert not parking.failing_slots(0)
        parking.note("0_1", 1, PROBLEM, now=0)
        parking.note("0_2", 2, PROBLEM, now=0, is_outage=True)
    assert parking.is_waiting("0_1", 1.4) and not parking.is_waiting("0_1", 1.6)
    assert (parking.failing_slots(29), parking.failing_slots(31)) == ({1}, set())
    parking.forget_others(set(), now=59)
    assert [*parking.failures] == ["0_1"]
    parking.forget_others(set(), now=61)
    assert not parking.failures


def test_a_load_counts_the_backlog_and_is_published_when_it_changes():
    meter = LoadMeter()
    assert meter.news({0: Usage(0, 0), 1: Usage(0, 30)}, now=10) == {}
    assert meter.news({0: Usage(1, 0), 1: Usage(1, 30)}, now=15) == {0: 0.2, 1: pytest.approx(0.7)}
    assert meter.news({0: Usage(2.05, 0), 1: Usage(2, 0)}, now=20) == {1: pytest.approx(0.45)}


def test_a_commit_after_a_stall_carries_the_generation_from_before_it():
    machine = Ownership(Profile("a", 0, (1,)), "one", failover_s=30, now=0)
    machine.handle(Rebalanced(b"7", is_planner=False), now=1)
    assert machine.doubt(now=15) is None
    machine.handle(Rebalanced(b"9", is_planner=False), now=40)
    machine.handle(Tick(), now=41)
    assert machine.doubt(now=41) == b"7"
    machine.note_commit(now=42)
    assert machine.doubt(now=43) is None


@pytest.mark.parametrize(
    ("saved", "zone"), [(b"west", "west"), (b"\xef\xbb\xbfwest \r\n", "west"), (b"", "east"), (None, "east")]
)
def test_the_zone_file_counts_once_it_has_a_zone(tmp_path, saved, zone):
    if saved is not None:
        (tmp_path / "zone").write_bytes(saved)
    assert Surroundings(zone="east", zone_file=tmp_path / "zone").current_zone() == zone


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({}, (None, None, 0)),
        (
            {"memory.max": "max\n", "cpu.max": "max 100000\n", "memory.events": "oom 3\noom_kill 0\n"},
            (None, None, 0),
        ),
        (
            {
                "memory.max": "1024\n",
                "cpu.max": "150000 100000\n",
                "memory.events": "oom_kill 2\noom_group_kill 1\n",
            },
            (1024, 1.5, 2),
        ),
        (
            {
                "memory/memory.limit_in_bytes": "9223372036854771712\n",
                "memory/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 4\n",
                "cpu/cpu.cfs_quota_us": "50000\n",
                "cpu/cpu.cfs_period_us": "100000\n",
            },
            (None, 0.5, 4),
        ),
    ],
    ids=["none", "version 2, no limits", "version 2", "version 1"],
)
def test_a_containers_limits_are_read_from_either_version_of_cgroups(tmp_path, files, found):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    container = Container(tmp_path)
    assert (container.memory_limit(), container.cpu_limit(), container.memory_kills()) == found
