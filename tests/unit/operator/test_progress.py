from headrace.model.report import CopyReport
from headrace_operator.progress import Progress
from tests.unit.operator.builders import pod


def moments(*looks):
    """For each look at the pods, the number of the latest that showed progress."""
    progress = Progress()
    return [progress.note(pods, number) for number, pods in enumerate(looks)]


def draining(heard=True, **traits):
    instance = pod(1, "old", annotation=0, draining_for=1, **traits)
    instance.report.wanted_threads = 0 if heard else 1
    return instance


def receiver(lag, warm=False):
    return pod(0, "new", copies=[CopyReport("0_1", "incoming", warm, lag)])


def test_a_copy_makes_progress_only_when_it_is_closer_than_ever():
    assert moments(*([receiver(lag), draining()] for lag in (None, 90, 80, 95, 85, 70))) == [0, 1, 2, 2, 2, 5]


def test_a_warm_copy_that_is_never_handed_its_task_makes_none():
    assert moments(*([receiver(lag, warm=True), draining()] for lag in (3, 2, 1))) == [0, 0, 0]


def test_hearing_of_the_drain_and_giving_up_a_task_are_progress():
    looks = [draining(heard=False)], [draining()], [draining()], [draining(idle=True)]
    assert moments(*looks) == [None, 1, 1, 3]


def test_a_drain_is_not_measured_against_an_earlier_one():
    looks = [receiver(5), draining()], [receiver(5)], [receiver(90), draining()], [receiver(80), draining()]
    assert moments(*looks) == [0, None, 2, 3]
