"""Finds the step, listens, and prints until it has had enough."""

import itertools
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import replace

from headrace._cli.inspecting.sources import Source
from headrace._cli.inspecting.survey import survey, tell_of_missing_tasks
from headrace._cli.inspecting.tail.formats import as_json, as_text
from headrace._cli.inspecting.tail.notices import Notices
from headrace._cli.inspecting.tail.polling import Round, Selection, rounds
from headrace._cli.inspecting.tokens import find_token
from headrace._errors import HeadraceError
from headrace.model.inspection import Inspection, Step, Tail, Trace, find_step


def tail(
    source: Source, selection: Selection, in_json: bool, count: int | None, seconds: float | None
) -> None:
    token = find_token(source.app)
    readings = survey(source, token)
    inspections = {name: each for name, each in readings.items() if isinstance(each, Inspection)}
    steps = list({step.id: step for each in inspections.values() for step in each.steps}.values())
    selection = replace(selection, step=_chosen_step(steps, selection))
    tell_of_missing_tasks(readings)
    notices = Notices(list(readings), selection)
    show = as_json if in_json else as_text
    traces = _traces(rounds(source, list(readings), token, selection), notices, seconds)
    try:
        for name, trace in itertools.islice(traces, count):
            print(show(inspections[name].report.name if name in inspections else name, trace), flush=True)
    except BrokenPipeError:
        # A reader such as `head` has had enough. Python would flush to it once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        pass
    notices.finish()


def _chosen_step(steps: list[Step], selection: Selection) -> str | None:
    if not steps:
        raise HeadraceError("no thread has loaded the topology yet: `headrace top` shows why")
    if selection.step is None and selection.key is not None:
        return None
    if selection.step is not None and (found := find_step(steps, selection.step)):
        return found.id
    fault = "give --step, --key or both" if selection.step is None else f"there is no step {selection.step!r}"
    names = (step.id if step.id == step.label else f"{step.id} (step {step.number})" for step in steps)
    raise HeadraceError(f"{fault}. Give a step's name or number: {', '.join(names)}")


def _traces(answers: Iterator[Round], notices: Notices, seconds: float | None) -> Iterator[tuple[str, Trace]]:
    for each in answers:
        notices.note(each)
        found = [(name, trace) for name, one in each.items() if isinstance(one, Tail) for trace in one.traces]
        yield from sorted(found, key=lambda pair: pair[1].at)
        since = notices.listening_since
        if seconds is not None and since is not None and time.monotonic() >= since + seconds:
            return
