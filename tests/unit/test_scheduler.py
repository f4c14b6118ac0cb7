import pytest

from headrace._kafka.tasks.scheduler import LONGEST_PASS_S, Scheduler


def after(records, seconds):
    size = Scheduler(interval_s=1, timeout_s=11)
    size.note_pass(records, 0, 0)
    size.note_commit(seconds, seconds)
    return size


@pytest.mark.parametrize(("records", "seconds"), [(80_000, 1.1), (80_000, 3.4), (0, 500)])
def test_nothing_limits_quick_or_empty_commits(records, seconds):
    assert after(records, seconds).room > 10**12


@pytest.mark.parametrize(
    ("records", "seconds", "room"),
    [(80_000, 6, 20_000), (80_000, 11, 10_000), (80_000, 900, 10_000), (1, 11, 1)],
)
def test_a_slow_commit_shrinks_the_next(records, seconds, room):
    assert after(records, seconds).room == room


@pytest.mark.parametrize(
    ("records", "seconds", "room"), [(1000, 0.1, 1500), (999, 0.1, 1000), (1000, 3, 1000)]
)
def test_the_limit_grows_when_it_was_reached_and_the_commit_was_quick(records, seconds, room):
    size = after(8000, 11)
    size.note_pass(records, 20, 20)
    assert size.room == 1000 - records
    size.note_commit(20, 20 + seconds)
    assert size.room == room


def test_the_batch_grows_while_it_is_full_and_quick_and_shrinks_after_a_cut():
    scheduler = Scheduler(interval_s=1, timeout_s=11)
    scheduler.note_pass(3, 0, 0.001)
    assert scheduler.batch == 10
    for _ in range(20):
        scheduler.note_pass(scheduler.batch, 0, 0.001)
    assert scheduler.batch == 2000
    scheduler.note_pass(2000, 0, LONGEST_PASS_S)
    assert scheduler.batch == 1000


def test_under_a_backlog_the_interval_starts_when_a_commit_ends():
    scheduler = Scheduler(interval_s=1, timeout_s=11)
    scheduler.note_commit(started=10, now=10.8)
    assert scheduler.is_commit_due(has_backlog=False, now=11)
    assert not scheduler.is_commit_due(has_backlog=True, now=11.7)
    assert scheduler.is_commit_due(has_backlog=True, now=11.9)
