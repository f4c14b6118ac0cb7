"""All that must not change a final result: partitions, caches, the optimiser, order, crashes, listeners."""

import os
from contextlib import contextmanager
from dataclasses import dataclass

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from headrace import Windowed
from headrace.testing import TestDriver
from tests.properties.listening import listen_to_all
from tests.samples import manifest

_EVENTS = {
    "commit": lambda driver: driver.commit(),
    "crash": lambda driver: driver.crash(),
    "lose one disk": lambda driver: driver.crash(0, lose_state=True),
    "lose all disks": lambda driver: driver.crash(lose_state=True),
}
_NOT_OPTIONS = ("events", "listened_to")


@dataclass(frozen=True)
class Run:
    partitions: int
    cache: bool
    cache_bytes: int
    optimize: bool
    shuffle: int | None
    on_error: str
    events: list
    """Each is the number of a record, and what happens after it."""
    listened_to: bool

    @contextmanager
    def driver(self, app, code=None, **options):
        """`app` is a list of steps, or a Topology."""
        options = {it: given for it, given in vars(self).items() if it not in _NOT_OPTIONS} | options
        app = manifest(app, code=code) if isinstance(app, list) else app
        with TestDriver(app, wall_clock=0, **options) as driver:
            if self.listened_to:
                listen_to_all(driver._runner)
            yield driver

    def pipe(self, driver, records, partition_of=lambda record: None):
        for number, record in enumerate(records):
            driver.pipe(*record, partition=partition_of(record))
            for position, event in self.events:
                if position % len(records) == number:
                    _EVENTS[event](driver)


runs = st.builds(
    Run,
    partitions=st.sampled_from([1, 2, 3, 5]),
    cache=st.sampled_from([True, True, True, False]),
    cache_bytes=st.sampled_from([1 << 20, 3000, 0]),
    optimize=st.sampled_from([True, True, False]),
    shuffle=st.sampled_from([None, *range(1000)]).map(lambda seed: seed if seed and seed % 4 else None),
    on_error=st.sampled_from(["fail", "fail", "skip"]),
    events=st.lists(st.tuples(st.integers(0, 59), st.sampled_from(list(_EVENTS))), max_size=6),
    listened_to=st.sampled_from([False, False, True]),
)


def trying(examples):
    """The same examples every time, unless HEADRACE_EXAMPLES asks for that many new ones."""
    hunting = int(os.environ.get("HEADRACE_EXAMPLES", 0))
    return settings(
        max_examples=hunting or examples,
        derandomize=not hunting,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )


def for_any_run(records, examples=16, **strategies):
    return lambda test: trying(examples)(given(records=records, run=runs, **strategies)(test))


def table(rows):
    return {plain_key(key): value for key, value in rows.items()}


def plain_key(key):
    return (key.key, key.start, key.end) if isinstance(key, Windowed) else key


def unordered(items):
    return sorted(items, key=repr)


def stamped_output(driver):
    return unordered((result.key, result.value, result.timestamp) for result in driver.read("out"))
