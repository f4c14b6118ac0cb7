import pytest

from headrace._kafka.topics.end_history import EndHistory


def history_of(samples):
    history = EndHistory()
    for time, end in samples:
        history.note(time, end)
    return history


@pytest.mark.parametrize(("offset", "age"), [(1100, 0), (1099, 0), (1049, 5), (500, 60)])
def test_age_follows_when_the_end_passed_the_offset(offset, age):
    history = history_of((second, 1000 + 10 * second) for second in range(11))
    assert history.age_of(offset, now=10) == pytest.approx(age)


def test_a_record_after_a_long_silence_is_new():
    history = history_of([*((second, 7) for second in range(1000)), (1000, 8)])
    assert history.age_of(7, now=1001) == 1


def test_a_backlog_that_does_not_grow_is_as_old_as_the_history():
    assert history_of([(0, 500), (1, 500), (9, 500)]).age_of(0, now=9) == 9


def test_a_long_history_stays_small_and_right():
    history = history_of((second, second) for second in range(100_000))
    assert history.age_of(49_999, now=100_000) == pytest.approx(50_000)
    assert len(history._ends) <= 64


def test_a_lull_in_a_short_history_does_not_make_a_backlog_look_ancient():
    assert history_of([(0, 2000), (1, 2001)]).age_of(0, now=1) == 2
