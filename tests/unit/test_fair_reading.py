"""Which partitions are fetched under a backlog."""

from headrace._kafka.tasks.stalls import Stalls
from headrace._kafka.tasks.turns import Turns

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


def test_a_partition_is_stalled_only_if_it_stands_still_while_the_thread_has_time_for_it():
    starving = {A: 0, B: 7}
    stalls = Stalls(lambda: starving, patience_s=20)
    for now in range(100):
        stalls.note(is_behind=True, now=now)
    for now in (100, 1000):
        stalls.note(is_behind=False, now=now)
    assert stalls.stalled is None
    for now in range(1001, 1031):
        starving[A] += 1
        stalls.note(is_behind=now % 3 == 0, now=now)
    assert stalls.stalled == B
