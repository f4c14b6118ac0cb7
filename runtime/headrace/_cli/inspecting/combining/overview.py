"""Two readings of every instance, as the figures of one app."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from headrace._cli.inspecting.combining import merging
from headrace._cli.inspecting.combining.bottleneck import judge
from headrace._cli.inspecting.combining.coverage import missing_tasks, tasks_of
from headrace._cli.inspecting.combining.figures import EdgeFigures, Overview, StepFigures, Wait
from headrace._cli.inspecting.combining.intervals import Interval, ratio, total
from headrace._cli.inspecting.combining.waits import Clocks, wait_of
from headrace.model.inspection import Inspection, Step

_FEWEST_SAMPLED_S = 0.25
"""Less is only a few samples, from which the time for a record would be noise."""

Readings = Mapping[str, Inspection | str]
"""By instance, what it showed, or why it showed nothing."""


def combine(now: Readings, before: Readings) -> Overview:
    """Rates are over the time between the two, so readings some seconds apart give steadier ones."""
    answers = _answers(now)
    shown = _on_main_topology(answers)
    earlier = _answers(before)
    pairs = {name: Interval.between(earlier.get(name), each) for name, each in shown.items()}
    intervals = [each for each in pairs.values() if each]
    inspections = list(shown.values())
    steps = inspections[0].steps if inspections else []
    clocks = Clocks(inspections), Clocks([each.before for each in intervals])
    threads = total(each.threads for each in intervals)
    activities = dict.fromkeys(activity for each in intervals for activity in each.now.activities)
    gaps = list(_gaps(now, answers, shown))
    if intervals:
        gaps += [
            f"{name} is not in the rates yet: it has been read only once."
            for name in pairs
            if not pairs[name]
        ]
    gaps += [
        f"Thread {thread} of {name} has stopped reporting. `headrace profile` shows where it is stuck."
        for name, interval in pairs.items()
        for thread in (interval.silent_threads if interval else ())
    ]
    return Overview(
        steps=[_figures(step, inspections, intervals, wait_of(step.id, *clocks)) for step in steps],
        edges=[
            EdgeFigures(parent, step.id, total(each.of_edges.get((parent, step.id), 0) for each in intervals))
            for step in steps
            for parent in dict.fromkeys(step.parents)
        ],
        activities={
            a: sum(each.of_activity(a) for each in intervals) / threads for a in activities if threads
        },
        verdict=judge(steps, intervals),
        failures=merging.failures(list(answers.values())),
        gaps=gaps,
        has_queries=any(each.has_queries for each in answers.values()),
        has_token=any(each.has_token for each in answers.values()),
    )


def earliest_since_restart(history: Iterable[Readings], now: Readings) -> Readings:
    """From readings that are oldest first, the one of each instance that gives its steadiest rates."""
    earliest: dict[str, Inspection] = {}
    answers = _answers(now)
    for readings in history:
        for name, each in _answers(readings).items():
            if name in answers and Interval.between(each, answers[name]):
                earliest.setdefault(name, each)
    return earliest


def _figures(
    step: Step, inspections: list[Inspection], intervals: list[Interval], wait: Wait | None
) -> StepFigures:
    def rate(counter: str) -> float | None:
        return total(each.of_step(step.id, counter) for each in intervals)

    threads, seconds = total(each.threads for each in intervals), rate("seconds")
    sampled = sum(each.of_step(step.id, "seconds") * each.seconds for each in intervals)
    outside = ratio(rate("outside_seconds"), threads)
    return StepFigures(
        step=step,
        totals=merging.totals(step.id, inspections),
        in_rate=rate("records_in"),
        out_rate=rate("records_out"),
        error_rate=rate("errors"),
        share=ratio(seconds, threads),
        outside_share=outside and min(1, outside),
        micros_per_record=ratio(
            seconds * 1e6 if seconds and sampled >= _FEWEST_SAMPLED_S else None, rate("records_in")
        ),
        hot_keys=merging.hot_keys(step.id, inspections),
        large_rows=merging.large_rows(step.id, inspections),
        wait=wait,
    )


def _answers(readings: Readings) -> dict[str, Inspection]:
    """An instance that was reached at two addresses counts once."""
    names: dict[tuple[str, float], tuple[str, Inspection]] = {}
    for name, each in readings.items():
        if isinstance(each, Inspection):
            names.setdefault((each.report.name, each.started_at), (name, each))
    return dict(names.values())


def _on_main_topology(answers: dict[str, Inspection]) -> dict[str, Inspection]:
    """In a rollout, one label may mean two steps. The topology that runs the most tasks is shown."""
    groups: dict[object, dict[str, Inspection]] = defaultdict(dict)
    for name, each in answers.items():
        if each.steps:
            shape = tuple((step.id, step.verb, *step.parents) for step in each.steps)
            groups[each.application_id, shape][name] = each

    def weight(group: dict[str, Inspection]) -> tuple[int, float]:
        return len(tasks_of(group.values())), max(each.started_at for each in group.values())

    return max(groups.values(), key=weight, default={})


def _gaps(now: Readings, answers: dict[str, Inspection], shown: dict[str, Inspection]) -> Iterator[str]:
    for name, why in now.items():
        if isinstance(why, str):
            yield f"{name} is left out: {why.rstrip('.')}."
    apps = {each.application_id for each in shown.values()}
    for name, each in answers.items():
        if not each.steps:
            yield f"{name} is left out: none of its threads has loaded the topology."
        elif each.application_id not in apps:
            yield f"{name} is left out: it runs another app, {each.application_id}."
        elif name not in shown:
            yield f"{name} is left out: it runs another version of the topology."
    if missing := missing_tasks(shown.values()):
        yield missing
