import pytest

from headrace._kafka.tasks import slices
from headrace._kafka.tasks.slices import in_slices


class Queue:
    """Records that take these seconds each, on a clock of its own."""

    def __init__(self, monkeypatch, costs):
        self.costs, self.now = costs, 0.0
        monkeypatch.setattr(slices, "time", self)

    def monotonic(self):
        return self.now

    def process(self, limit):
        taken, self.costs = self.costs[:limit], self.costs[limit:]
        self.now += sum(taken)
        return len(taken)


@pytest.mark.parametrize(("waiting", "result"), [(0, (0, False)), (700, (700, False)), (9000, (5000, True))])
def test_cheap_records_are_processed_up_to_the_limit(monkeypatch, waiting, result):
    assert in_slices(Queue(monkeypatch, [1e-6] * waiting).process, 5000, 0.2) == result


@pytest.mark.parametrize(("cheap", "most_seconds"), [(0, 0.5), (2000, 3)])
def test_slow_records_end_the_turn_early(monkeypatch, cheap, most_seconds):
    queue = Queue(monkeypatch, [1e-6] * cheap + [0.02] * 5000)
    done, more = in_slices(queue.process, 5000, 0.2)
    assert more and done > cheap and queue.now < most_seconds


def test_a_task_gets_one_record_even_when_the_others_used_up_the_time(monkeypatch):
    assert in_slices(Queue(monkeypatch, [1.0] * 10).process, 5000, -1) == (1, True)
