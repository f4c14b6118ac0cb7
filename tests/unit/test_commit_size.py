import pytest

from headrace._kafka.tasks.commit_size import CommitSize


def after(records, seconds):
    size = CommitSize(interval_s=1, timeout_s=11)
    size.add(records, now=0)
    size.end(now=seconds)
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
    size.add(records, now=20)
    assert size.room == 1000 - records
    size.end(now=20 + seconds)
    assert size.room == room
