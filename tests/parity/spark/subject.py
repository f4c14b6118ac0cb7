"""Runs a case through Headrace with its cache on, and reports it in the shape that driver.py does."""

from headrace import Windowed
from headrace.testing import TestDriver
from tests.parity.spark.scenarios import CODE
from tests.samples import manifest


def run_headrace(scenario, batches):
    outputs = []
    with TestDriver(manifest(scenario.steps, code=CODE)) as driver:
        for batch in batches:
            for record in batch:
                driver.pipe("in", **record)
            # Reading commits, which is Headrace's end of a batch.
            outputs.append([_row(scenario, written) for written in driver.read("out")])
        return {"outputs": outputs, "late": driver.counts("late")}


def _row(scenario, written):
    key, value = written.key, written.value
    if scenario.query == "deduplicate":
        return [key, value, written.timestamp]
    if scenario.query == "aggregate" and value is not None:
        value = [*value.values()]
    return [key.key, value, key.start, key.end] if isinstance(key, Windowed) else [key, value]
