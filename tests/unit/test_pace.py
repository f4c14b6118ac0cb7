import pytest

from headrace._kafka.tasks import pace
from headrace._kafka.tasks.pace import LONGEST_PASS_S, Pace, in_slices


class Queue:
    """Records that take these seconds each, on a clock of its own."""

    def __init__(self, monkeypatch, costs):
        self.costs, self.now = costs, 0.0
        monkeypatch.setattr(pace, "time", self)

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


def test_the_batch_grows_while_it_is_full_and_quick_and_shrinks_after_a_cut():
    sizes = Pace()
    sizes.note(3, 0.001)
    assert sizes.batch == 10
    for _ in range(20):
        sizes.note(sizes.batch, 0.001)
    assert sizes.batch == 5000
    sizes.note(5000, LONGEST_PASS_S)
    assert sizes.batch == 2500
