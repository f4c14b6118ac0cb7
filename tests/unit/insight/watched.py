"""Looks into the tasks of a test driver, as an instance's threads look into theirs."""

import json

from headrace._engine.insight.counts import step_counts
from headrace._engine.insight.listener import Listener


class Unlimited(Listener):
    def has_room(self, place):
        return True


def listen(driver, step=None, key=None, kind=Unlimited, rate=5):
    steps = driver._runner.plan.steps
    wanted = {each.id for each in steps} if step is None else {step} if key is None else steps.from_step(step)
    attach(driver, listener := kind(wanted, key, rate))
    return listener


def attach(driver, *listeners):
    for task in driver._runner.tasks:
        task.watch(listeners)


def ways(listener):
    """Each trace as tuples of step, event, key and value."""
    return [
        [
            (it.step, it.event, *(text and json.loads(text) for text in (it.key, it.value)))
            for it in trace.sightings
        ]
        for trace in listener.drain().traces
    ]


def in_and_out(driver):
    driver.commit()
    counts = step_counts(driver._runner.plan)
    return {step: (records, counts.records_out[step]) for step, records in counts.records_in.items()}


def edges(driver):
    driver.commit()
    return dict(step_counts(driver._runner.plan).edges)
