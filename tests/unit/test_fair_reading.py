"""Which partitions are fetched under a backlog, and how long a task waits for one that is not."""

from collections import deque
from types import SimpleNamespace

from headrace._engine.merging import MAX_INPUT_WAIT_MS, InputMerger
from headrace._log.kafka.turns import Turns

A, B, C = (("orders", number) for number in range(3))


def serve(turns, lagging, seconds):
    """A broker that fills every fetch from the first partition that is not paused. Returns who got each."""
    served = []
    for tick in range(seconds * 10):
        place = next((place for place in lagging if place not in turns.resting), None)
        served.append(place)
        turns.note({place} - {None}, is_behind=place is not None, now=tick / 10)
    return served


def test_every_partition_with_lag_gets_a_share_of_the_fetches():
    served = serve(Turns(lambda: {A, B, C}), [A, B, C], seconds=30)
    assert min(map(served.count, (A, B, C))) >= len(served) // 5


def test_nothing_is_paused_while_every_partition_is_served():
    turns = Turns(lambda: {A, B})
    for tick in range(100):
        turns.note({(A, B)[tick % 2]}, is_behind=True, now=tick / 10)
        assert not turns.resting


def test_a_partition_whose_broker_is_away_does_not_stop_the_others():
    served = serve(Turns(lambda: {A, B}), [A], seconds=30)
    assert served.count(A) >= len(served) // 2
    assert A in served[-20:]


def merger_with_a_silent_input():
    silent = SimpleNamespace(topic="prices", queue=deque(), caught_up=False)
    ready = SimpleNamespace(topic="sales", queue=deque([("key", "value", 1, None)]), caught_up=False)
    merger = InputMerger([silent, ready])
    assert merger.next_run(0, 1) is None
    return merger


def test_the_wait_for_an_input_with_lag_is_bounded():
    merger = merger_with_a_silent_input()
    assert merger.next_run(MAX_INPUT_WAIT_MS - 1, 1) is None
    assert merger.next_run(MAX_INPUT_WAIT_MS, 1)[0].topic == "sales"


def test_time_spent_on_other_partitions_does_not_count_as_waiting():
    merger = merger_with_a_silent_input()
    merger.wait_anew(4000)
    assert merger.next_run(3999 + MAX_INPUT_WAIT_MS, 1) is None
    assert merger.next_run(4000 + MAX_INPUT_WAIT_MS, 1)[0].topic == "sales"


def test_an_input_that_was_given_up_is_not_waited_for_again():
    merger = merger_with_a_silent_input()
    merger.next_run(MAX_INPUT_WAIT_MS, 1)
    merger.wait_anew(MAX_INPUT_WAIT_MS + 1)
    assert merger.next_run(MAX_INPUT_WAIT_MS + 2, 1)[0].topic == "sales"
