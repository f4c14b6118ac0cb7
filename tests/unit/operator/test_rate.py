import pytest

from headrace.model.report import InputReport, TaskReport
from headrace_operator.rate import RateMeter
from headrace_operator.reconciler import is_news
from headrace_operator.status import Status
from tests.unit.operator.builders import pod


def running(*tasks, ordinal=0):
    instance = pod(ordinal, "r", total_tasks=2)
    instance.report.threads[0].tasks = list(tasks)
    return [instance]


def tasks(records, repartitioned=0):
    return (
        TaskReport("0_0", "running", inputs=[InputReport("in", 0, 0, 0)], records=records),
        TaskReport("1_0", "running", inputs=[InputReport("by-key", 9, 9, 0, True)], records=repartitioned),
    )


def test_the_rate_counts_a_record_once_and_follows_the_last_half_minute():
    meter = RateMeter()
    rates = [meter.measure(running(*tasks(10 * min(t, 60), 99 * t)), t, None) for t in range(0, 100, 5)]
    assert rates[:13] == [0] + [10] * 12
    assert rates[15] == 5
    assert rates[18:] == [0, 0]


def test_part_of_the_tasks_gives_no_rate():
    assert RateMeter().measure(running(tasks(5)[0]), 0, 7) is None


def test_the_recorded_rate_stands_for_a_new_operator_and_across_a_move():
    meter = RateMeter()
    assert meter.measure(running(*tasks(500)), 0, 7) == 7
    assert meter.measure(running(*tasks(9000), ordinal=1), 5, 7) == 7
    assert meter.measure(running(*tasks(9100), ordinal=1), 10, 7) == 20


def test_a_task_that_ends_its_restore_does_not_count_its_offset_as_records():
    inputs = [InputReport("in", 10**6, 10**6, 0), InputReport("by-key", 9, 9, 0, True)]
    meter = RateMeter()
    for now, state in ((0, "restoring"), (5, "running"), (10, "running")):
        assert meter.measure(running(tasks(0)[0], TaskReport("1_0", state, inputs=inputs)), now, 0) == 0


@pytest.mark.parametrize(
    ("change", "seconds_since_write", "is_written"),
    [
        ({"rate": 110}, 3600, False),
        ({"rate": 0}, 59, False),
        ({"rate": 0}, 60, True),
        ({"rate": 110, "lag": 1}, 4, False),
        ({"rate": 110, "lag": 1}, 5, True),
        ({"threads": 2}, 0, True),
    ],
)
def test_a_rate_alone_is_written_only_when_the_recorded_one_would_mislead(
    change, seconds_since_write, is_written
):
    previous = Status(lag=0, rate=100, threads=1)
    assert is_news(previous, previous.model_copy(update=change), seconds_since_write) is is_written
