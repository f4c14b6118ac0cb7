"""The arithmetic behind `make bench-failover`."""

import pytest

from benchmarks.failover.gaps import Gap, Tally, longest_gap

STEADY = list(range(21))


def test_one_silent_partition_is_not_hidden_by_the_others():
    assert longest_gap([STEADY, [0, 1, 6, 7, 11, 12, 13, 14, 15, 16], STEADY], 6, 15) == Gap(4, 7)


@pytest.mark.parametrize(
    ("times", "gap"),
    [([0, 2, 9, 10, 11], Gap(7, 2)), ([4, 5, 6, 7, 8, 9, 17], Gap(8, 9)), ([1, 19], Gap(18, 1))],
    ids=["over the start", "over the end", "over both"],
)
def test_a_gap_that_reaches_out_of_the_span_counts_whole(times, gap):
    assert longest_gap([STEADY, times], 5, 10) == gap


def test_gaps_outside_the_span_do_not_count():
    assert longest_gap([[0, 5, 6, 8, 9, 10, 30]], 5, 10) == Gap(2, 6)


@pytest.mark.parametrize("times", [[], [4, 5, 6], [9, 10, 11]], ids=["never", "not since", "not before"])
def test_a_silence_of_unknown_length_is_refused(times):
    with pytest.raises(ValueError, match="no output"):
        longest_gap([STEADY, times], 5, 10)


@pytest.fixture
def tally():
    tally = Tally()
    for key, checksum, time in [(b"a", 70, 1.0), (b"b", 80, 2.0), (b"a", 90, 3.0)]:
        tally.ask(key, checksum, time)
    return tally


def test_right_answers_give_the_times_of_their_questions(tally):
    answers = [(b"b", b"1:80"), (b"a", b"1:70"), (b"a", b"2:90")]
    assert [tally.answer(*answer) for answer in answers] == [2.0, 1.0, 3.0]
    assert not tally.wrong


@pytest.mark.parametrize(
    "values",
    [[b"2:90"], [b"1:70", b"1:70"], [b"1:70", b"2:70"], [b"1:70", b"1:90"], [b"1:0"], [b"1:70", b"2:90"] * 2],
    ids=["lost output", "repeated output", "repeated input", "lost count", "lost row", "replay"],
)
def test_an_inexact_answer_is_caught(tally, values):
    for value in values:
        tally.answer(b"a", value)
    assert tally.wrong


def test_a_moment_has_passed_only_when_every_key_has_its_answers(tally):
    tally.answer(b"a", b"1:70")
    assert [tally.has_answered(moment) for moment in (1.5, 2.0)] == [True, False]
    tally.answer(b"b", b"1:80")
    assert [tally.has_answered(moment) for moment in (2.0, 3.0)] == [True, False]
    tally.answer(b"a", b"2:90")
    assert tally.has_answered(3.0)
