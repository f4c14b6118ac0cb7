"""An app goes on exactly where it stood, whatever has become of its group's offsets."""

import pytest

from tests.kafka.counting import COUNT_STEPS, Counting
from tests.kafka.mishaps import (
    COPY_STEPS,
    delete_records,
    expire_offsets,
    leave,
    leave_after_fault,
    reset,
    send_numbers,
    set_offset,
    wait_for_numbers,
    widen,
)


@pytest.mark.parametrize(
    ("start", "guarantee", "skipped"),
    [("latest", "exactly_once_v2", 5), ("2020-01-01T00:00Z", "at_least_once", 0)],
)
def test_a_stateless_app_goes_on_from_its_last_commit_in_old_and_new_partitions(
    app, start, guarantee, skipped
):
    app.define(COPY_STEPS, startFrom=start, processingGuarantee=guarantee).create_topics(input=2, output=1)
    send_numbers(app, range(5))
    instance = app.start().wait_until_ready()
    send_numbers(app, range(5, 50))
    wait_for_numbers(app, range(skipped, 50))
    leave(instance)

    expire_offsets(app)
    widen(app, "input", 4)
    send_numbers(app, range(50, 100))
    app.start()
    wait_for_numbers(app, range(skipped, 100))


def test_latest_is_where_the_app_first_started_though_it_has_never_committed(app):
    app.define(COPY_STEPS, startFrom="latest", commitInterval="5m").create_topics(input=1, output=1)
    send_numbers(app, range(5))
    app.start().wait_until_ready().kill()
    send_numbers(app, range(5, 10))
    app.define(COPY_STEPS, startFrom="latest").start()
    wait_for_numbers(app, range(5, 10))


def test_a_gap_outlasts_the_offsets_and_offsets_that_a_user_sets_count(app):
    counting = Counting(app, 1)
    counting.feed()
    instance = app.start()
    counting.check()
    leave(instance)
    assert "nothing to change" in reset(app, "--keep-state", "--yes").output

    app.produce("input", [(b"key-0", b"1")] * 5)
    delete_records(app, "input")
    counting.feed()
    expire_offsets(app)
    stopped = app.define(COUNT_STEPS, failoverTimeout="2s").start()
    assert f"offsets 20 to 24 of topic {app.topic('input')}, partition 0" in stopped.wait_for_problem(
        "InputGap"
    )
    leave_after_fault(app, stopped)
    assert "offset 25 (now none, end 45)" in reset(app, "--keep-state", "--yes").output
    instance = app.define(COUNT_STEPS).start()
    counting.check()
    leave(instance)

    set_offset(app, "input", 25)
    counting.expected.update(counting.expected.keys())
    app.start()
    counting.check()


def test_an_app_that_the_last_release_ran_goes_on_and_is_then_safe(app):
    counting = Counting(app, 2, COUNT_STEPS.replace("groupBy: key", "groupBy: key + ''"))
    for released in (True, False):
        counting.feed()
        instance = app.start(released=released)
        counting.check()
        leave(instance)
    expire_offsets(app)
    counting.feed()
    app.start()
    counting.check()


@pytest.mark.core
def test_an_app_that_the_last_release_ran_stops_if_its_offsets_are_gone(app):
    app.define(COPY_STEPS, startFrom="latest").create_topics(input=1, output=1)
    instance = app.start(released=True).wait_until_ready()
    send_numbers(app, range(5))
    wait_for_numbers(app, range(5))
    leave(instance)
    expire_offsets(app)

    instance = app.start()
    assert f"no offset for topic {app.topic('input')}, partition 0" in instance.wait_for_problem(
        "OffsetsLost"
    )
    assert "offset 5 (now none, end 5)" in reset(app, "--keep-state", "--to", "latest", "--yes").output
    send_numbers(app, range(5, 10))
    wait_for_numbers(app, range(10))
